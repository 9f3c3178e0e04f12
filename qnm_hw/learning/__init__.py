"""Kernel functions, models and their evaluation."""
