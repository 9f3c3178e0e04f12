"""The job manager and its two executors."""
