"""A run's model applied to new states."""
