"""Channels and the non-Markovianity measure. No Qiskit."""
