"""Counts and runs that were measured elsewhere."""
