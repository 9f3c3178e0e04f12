"""The non-Markovianity of unknown processes: curves from files, and a device's idle qubits."""
