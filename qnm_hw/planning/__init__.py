"""Which pairs, which qubits, folding, shots and cost."""
