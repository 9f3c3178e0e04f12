"""Turn a job into a request to measure, which builds on an earlier run where it can."""

import numpy as np

from qnm_hw.experiment.dataset import Dataset
from qnm_hw.hashing import digest, positions
from qnm_hw.kernel.pairs import Design, check_pairs, sample_landmarks
from qnm_hw.kernel.stored import KERNEL, KernelRun
from qnm_hw.measure.planning import Request, Work
from qnm_hw.physics.channel_states import channel_landmarks
from qnm_hw.spec import Job
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import pieces_of_run
from qnm_hw.store.runs import RunRecord, runs_with_setup_key
from qnm_hw.work import to_qpy

EARLIER_RUNS = 50  # the newest ones that are looked at


def kernel_request(db: Database | None, job: Job, dataset: Dataset) -> Request:
    measure = job.measure

    def work(setup_key: str | None) -> Work:
        parent = _parent(db, setup_key, job, dataset) if db and setup_key else None
        design = _extended_design(parent.design, dataset) if parent else _first_design(job, dataset)
        arrays = {
            "parameter": dataset.parameter,
            "label": dataset.labels,
            "values": design.values,
            "landmarks": design.landmarks,
            "checks": design.checks,
            "circuit": np.frombuffer(to_qpy(dataset.family.circuit), dtype=np.uint8),
            "system_qubits": np.array(dataset.family.system_qubits),
        }
        if dataset.names:
            arrays["parameter_names"] = np.array(dataset.names)
        record = RunRecord(
            KERNEL, job.name, job.seed, job.as_json(), arrays, parent.info.id if parent else None
        )
        if parent is None:
            return Work(design.rows(), record, design.weights())
        earlier = pieces_of_run(parent.db, parent.info.id)
        return Work(design.rows(), record, design.weights(), parent.info.setup_id, earlier)

    return Request(
        measure.test.circuit(dataset.family),
        measure,
        job.seed,
        # Other labels make another run, but it inherits every count.
        digest(dataset.values, dataset.parameter, dataset.labels),
        work,
        variant=f"{KERNEL} {measure.design} {measure.landmarks} {dataset.values.shape[1]}",
        span=measure.test.span,
    )


def _first_design(job: Job, dataset: Dataset) -> Design:
    measure, values = job.measure, dataset.values
    if measure.design == "full":
        return Design(values, values[:0], np.empty((0, 2), dtype=int), job.seed)
    if dataset.channel:
        landmarks = channel_landmarks(dataset.channel, measure.test, values, measure.landmarks)
    else:
        landmarks = sample_landmarks(values, measure.landmarks)
    return Design(values, landmarks, check_pairs(len(values), job.seed), job.seed)


def _extended_design(earlier: Design, dataset: Dataset) -> Design:
    checks = positions(earlier.values, dataset.values)[earlier.checks]
    checks = np.unique(np.sort(checks[(checks >= 0).all(axis=1)], axis=1), axis=0)
    return Design(dataset.values, earlier.landmarks, checks, earlier.seed)


def _parent(db: Database, setup_key: str, job: Job, dataset: Dataset) -> KernelRun | None:
    """The earlier run that this job extends: most samples are the same, and its budget was no larger."""
    best, best_score = None, (0, 0.0)
    for info in runs_with_setup_key(db, setup_key, KERNEL, EARLIER_RUNS):
        earlier = KernelRun.load(db, info)
        values = earlier.design.values
        shared = int((positions(values, dataset.values) >= 0).sum())
        affordable = (earlier.job.measure.qpu_seconds or 0) <= (job.measure.qpu_seconds or 0)
        score = (shared, info.qpu_seconds)
        if affordable and 2 * shared > min(len(values), len(dataset.values)) and score > best_score:
            best, best_score = earlier, score
    return best
