"""Measure quantum kernels on IBM Quantum devices and learn how non-Markovian a process is."""

import lazy_loader

__version__ = "0.3.0"

# __init__.pyi lists the public names. Qiskit, Mitiq and scikit-learn take seconds to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
