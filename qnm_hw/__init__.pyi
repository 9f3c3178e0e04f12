# The public names. `__init__.py` imports each on first use.

from .errors import InputError, QnmError
from .spec import Job, load_job
from .workflows.bookkeeping import cancel, resume, status
from .workflows.classifier import CircuitCentricClassifier
from .workflows.classifier_files import export_classifier, fit_classifier, predict_classes, score_classifier
from .workflows.classifier_study import classify_markovianity
from .workflows.comparison import compare
from .workflows.estimators import QKRR, QSVC, QSVR
from .workflows.examples import init
from .workflows.exporting import export
from .workflows.importing import import_counts
from .workflows.jobs import plan, run
from .workflows.listing import runs
from .workflows.paper import paper
from .workflows.prediction import predict
from .workflows.quantum_kernel import QuantumKernel
from .workflows.replaying import replay
from .workflows.reporting import figures, write_report
from .workflows.sweeping import plan_sweep, sweep

__version__: str
__all__ = [
    "CircuitCentricClassifier",
    "InputError",
    "Job",
    "QKRR",
    "QSVC",
    "QSVR",
    "QnmError",
    "QuantumKernel",
    "cancel",
    "classify_markovianity",
    "compare",
    "export",
    "export_classifier",
    "figures",
    "fit_classifier",
    "import_counts",
    "init",
    "load_job",
    "paper",
    "plan",
    "plan_sweep",
    "predict",
    "predict_classes",
    "replay",
    "resume",
    "run",
    "runs",
    "score_classifier",
    "status",
    "sweep",
    "write_report",
]
