"""The baths that a channel can couple to."""
