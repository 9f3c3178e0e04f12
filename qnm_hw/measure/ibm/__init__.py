"""Jobs on IBM Quantum devices: sending, following and collecting them."""
