"""The probe: what a device's idle qubits lose, why, and what changed since the last probe."""
