"""From a logical circuit to templates on a device's qubits."""
