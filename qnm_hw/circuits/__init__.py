"""State preparation, overlap tests and classifier circuits. No device."""
