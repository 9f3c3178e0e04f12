"""A run's page and its figures."""
