"""Measure quantum kernels on IBM Quantum devices and learn how non-Markovian a process is."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: Qiskit, Mitiq and scikit-learn take seconds to load.
_PUBLIC = {
    "CircuitCentricClassifier": "workflows.classifier",
    "InputError": "errors",
    "Job": "spec",
    "QKRR": "workflows.estimators",
    "QSVC": "workflows.estimators",
    "QSVR": "workflows.estimators",
    "QnmError": "errors",
    "QuantumKernel": "workflows.quantum_kernel",
    "cancel": "workflows.bookkeeping",
    "classify_markovianity": "workflows.classifier_study",
    "compare": "workflows.comparison",
    "export": "workflows.exporting",
    "export_classifier": "workflows.classifier_files",
    "figures": "workflows.reporting",
    "fit_classifier": "workflows.classifier_files",
    "import_counts": "workflows.importing",
    "init": "workflows.examples",
    "load_job": "spec",
    "paper": "workflows.paper",
    "plan": "workflows.jobs",
    "plan_sweep": "workflows.sweeping",
    "predict": "workflows.prediction",
    "predict_classes": "workflows.classifier_files",
    "replay": "workflows.replaying",
    "resume": "workflows.bookkeeping",
    "run": "workflows.jobs",
    "runs": "workflows.listing",
    "score_classifier": "workflows.classifier_files",
    "status": "workflows.bookkeeping",
    "sweep": "workflows.sweeping",
    "write_report": "workflows.reporting",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'qnm_hw' has no attribute {name!r}")
    return getattr(import_module(f"qnm_hw.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
