"""Overlap tests, pairs of states, Gram matrices, and the kernel that measures them."""
