"""Every experiment, by the kind of its runs."""

from pkgutil import resolve_name

from qnm_hw.errors import InputError
from qnm_hw.experiments.base import Experiment
from qnm_hw.store.runs import RunInfo

# Named, not imported: a command loads only the experiment that it needs, which saves seconds at start-up.
EXPERIMENTS = {
    "kernel": "qnm_hw.study.kernels:OVERLAPS",
    "overlaps": "qnm_hw.study.kernels:OVERLAPS",
    "prediction": "qnm_hw.study.prediction.queries:PREDICTION",
    "projected": "qnm_hw.study.kernels:BLOCH_VECTORS",
    "baseline": "qnm_hw.study.kernels:BLOCH_VECTORS",
    "classifier": "qnm_hw.classifier.measuring:CLASSIFICATION",
    "training": "qnm_hw.classifier.measuring:TRAINING_STEP",
    "check": "qnm_hw.checking.experiment:CHECK",
    "probe": "qnm_hw.diagnosis.probing:PROBE",
}


def experiment_of(run: RunInfo) -> Experiment:
    """Give the experiment that made a stored run."""
    if run.kind not in EXPERIMENTS:
        raise InputError(f"Run {run.id} is a {run.kind} run, which this release lacks. Upgrade qnm-hw.")
    return resolve_name(EXPERIMENTS[run.kind])
