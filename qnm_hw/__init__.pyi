# The public names. `__init__.py` imports each on first use.

from .checking.experiment import check, plan_check
from .classifier.estimator import CircuitCentricClassifier
from .classifier.files import export_classifier, fit_classifier, predict_classes, score_classifier
from .classifier.study import classify_markovianity
from .diagnosis.probing import plan_probe, probe
from .errors import InputError, QnmError
from .experiments.bookkeeping import cancel, resume, status
from .experiments.comparing import compare
from .experiments.exporting import export
from .experiments.listing import note, remove, rename, runs
from .experiments.replaying import replay
from .experiments.reporting import figures, write_report
from .experiments.sharing import merge_database
from .importing.counts import import_counts
from .kernel.completion import CompletionError
from .kernel.quantum_kernel import QuantumKernel
from .learning.estimators import QKRR, QSVC, QSVR
from .physics.revivals import non_markovianity
from .process.estimating import estimate
from .reproduction.reproduce import paper, plan_paper
from .spec import Job, load_job
from .study.data.dataset import suggest_times
from .study.examples import init
from .study.jobs import plan, run
from .study.prediction.predicting import plan_prediction, predict, predict_states
from .study.sweeps.sweeping import plan_sweep, sweep

__version__: str
__all__ = [
    "CircuitCentricClassifier",
    "CompletionError",
    "InputError",
    "Job",
    "QKRR",
    "QSVC",
    "QSVR",
    "QnmError",
    "QuantumKernel",
    "cancel",
    "check",
    "classify_markovianity",
    "compare",
    "estimate",
    "export",
    "export_classifier",
    "figures",
    "fit_classifier",
    "import_counts",
    "init",
    "load_job",
    "merge_database",
    "non_markovianity",
    "note",
    "paper",
    "plan_paper",
    "plan",
    "plan_check",
    "plan_prediction",
    "plan_probe",
    "plan_sweep",
    "predict",
    "predict_classes",
    "predict_states",
    "probe",
    "remove",
    "rename",
    "replay",
    "resume",
    "run",
    "runs",
    "score_classifier",
    "status",
    "suggest_times",
    "sweep",
    "write_report",
]
