"""Markovian or not? The classifier on a channel's own states, with a kernel SVM beside it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from qnm_hw.classifier.estimator import CircuitCentricClassifier
from qnm_hw.classifier.results import MarkovianityStudy, StudyRow
from qnm_hw.errors import InputError
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.examples import Examples
from qnm_hw.learning.training import Trainer, many_small_fits
from qnm_hw.measure.backends import choose_backend
from qnm_hw.measure.controls import Controls
from qnm_hw.progress import progress_bar
from qnm_hw.spec import Job, load_job
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.study.data.dataset import load_dataset
from qnm_hw.study.prepared import PreparedJob

MAX_SPLITS = 100
# A model, its mitigation, its accuracy on one split, and the QPU time that it took.
_SplitScore = tuple[str, str, float, float]


def classify_markovianity(
    channel: str,
    db: str | Path = DEFAULT_PATH,
    *,
    backend: str = "fake_fez",
    shots: int = 32_768,
    splits: int = 10,
    seed: int = 7,
    **settings: Any,
) -> MarkovianityStudy:
    """Compare the classifier and a kernel SVM at telling Markovian from non-Markovian states.

    Args:
        channel: Its standard data set is split at random, with a fifth held out.
        db, backend, shots, seed: As in a job. The backend must be simulated.
        splits: How many splits are averaged.
        settings: Arguments of `CircuitCentricClassifier`.

    Returns:
        The accuracy of each model and mitigation, with and without access to the environment qubit.

    Raises:
        InputError: A setting is not allowed, or the backend is a device.
    """
    if not 1 <= splits <= MAX_SPLITS:
        raise InputError(f"splits is {splits}. Use 1 to {MAX_SPLITS}.")
    measure = {"backend": backend, "shots": shots, "design": "landmarks"}
    job = load_job({"name": "markovianity", "seed": seed, "data": {"channel": channel}, "measure": measure})
    if not (chosen := choose_backend(job.measure)).simulated:
        raise InputError(
            f"This comparison trains {2 * splits} classifiers, so it runs on simulators only, not {backend}. "
            f"To train one on a device, use `qnm classifier fit --encoding {job.data.channel}`."
        )
    name = job.data.channel or ""
    samples = load_dataset(job)
    angles, labels = samples.values[:, 0], samples.arrays["non_markovian"]
    folds = list(StratifiedShuffleSplit(splits, test_size=0.2, random_state=seed).split(angles, labels))
    settings |= {"encoding": name, "backend": backend, "shots": shots, "seed": seed, "db": db}

    found: dict[tuple[str, bool, str], list[tuple[float, float]]] = defaultdict(list)
    with progress_bar("Splits", 2 * splits) as advance:
        for environment, overlap in ((True, "inversion"), (False, "bell")):
            kernel = _measured_kernel(Database(db), job.measuring(overlap=overlap))
            classifier = CircuitCentricClassifier(environment=environment, **settings)
            for train, test in folds:
                for model, mitigation, accuracy, seconds in (
                    *_circuit_scores(classifier, angles, labels, train, test),
                    *_svm_scores(kernel, labels, train, test),
                ):
                    found[model, environment, mitigation].append((accuracy, seconds))
                advance()
    results = [
        StudyRow(*key, [accuracy for accuracy, _ in rows], float(np.mean([seconds for _, seconds in rows])))
        for key, rows in found.items()
    ]
    return MarkovianityStudy(name, chosen.name, shots, results)


def _measured_kernel(store: Database, job: Job) -> KernelRun:
    info = PreparedJob(job, Controls()).measure(store)[0]
    return KernelRun.load(store, info, job.learn)


def _circuit_scores(
    classifier: CircuitCentricClassifier, X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray
) -> Iterator[_SplitScore]:
    score = classifier.fit(X[train], y[train]).evaluate(X[test], y[test])
    seconds = classifier.model_.qpu_seconds + score.prediction.provenance()["qpu_seconds"]
    for mitigation, accuracy in score.accuracy.items():
        yield "circuit", mitigation, accuracy, seconds


def _svm_scores(run: KernelRun, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> Iterator[_SplitScore]:
    trainer, examples = Trainer.of(run.learn, classes=True), Examples.of(train, y[train].astype(float))
    for mitigation in run.gram.mitigations:
        with many_small_fits():
            model = trainer.fit("qsvc", run.gram.overlaps(mitigation, denoised=True).candidates, examples)
        yield "kernel SVM", mitigation, float(np.mean(model.predict(test) == y[test])), run.info.qpu_seconds
