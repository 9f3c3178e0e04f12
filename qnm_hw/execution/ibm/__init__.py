"""The executor for IBM Quantum devices."""
