"""Grids of jobs, as one table and one plot."""
