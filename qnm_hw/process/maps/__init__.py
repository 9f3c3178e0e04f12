"""The fit of a qubit's whole map to tomography, and what it shows."""
