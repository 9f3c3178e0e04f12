"""A stored run's scores, and how rows and runs compare."""
