"""Shots, jobs, and the QPU time that they take."""
