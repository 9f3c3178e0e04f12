"""Baths, their labels, and the circuits that prepare their states."""
