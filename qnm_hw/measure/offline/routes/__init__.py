"""The ways in which Aer simulates a noisy part at many rows of values."""
