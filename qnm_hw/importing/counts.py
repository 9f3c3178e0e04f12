"""Store overlap counts that were measured elsewhere as a run, and analyse it like any other."""

from pathlib import Path

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.experiment.analysis import analyse, why_untrainable
from qnm_hw.experiment.result import RunResult
from qnm_hw.hashing import digest
from qnm_hw.importing.labels import read_labels
from qnm_hw.importing.outcomes import read_outcomes
from qnm_hw.importing.pairs import Pairs, as_text
from qnm_hw.kernel.pairs import Design
from qnm_hw.kernel.stored import KERNEL, KernelRun
from qnm_hw.progress import log
from qnm_hw.reading import read_table
from qnm_hw.spec import Job, validated
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import add_counts, add_pieces, link_pieces, pieces_of_setup
from qnm_hw.store.runs import RunInfo, RunRecord, add_run, find_run, list_runs
from qnm_hw.store.setups import add_setup, latest_setup_id
from qnm_hw.work import Counts, Piece, Pub, Setup, Template

# Denoising spreads what the inversion test lost over all outcomes. With this many it takes off nothing.
UNKNOWN_QUBITS = 40
MOST_QUBITS = 1_000


def import_counts(
    counts: str | Path,
    db: str | Path = DEFAULT_PATH,
    *,
    labels: str | Path | None = None,
    overlap: str = "inversion",
    qubits: int | None = None,
    device: str | None = None,
    simulated: bool = False,
    name: str | None = None,
    learn: bool = True,
) -> RunResult:
    """Store a CSV table of overlap counts, then denoise it and, if it has labels, train on it.

    `overlap` is the test that gave the counts, and `qubits` the number that it measured. `device`
    names the real device that they came from, and `simulated` says that none did; with neither,
    the run claims no origin. Counts that are stored already are not stored again.
    """
    if qubits is not None and not 1 <= qubits <= MOST_QUBITS:
        raise InputError(
            f"--qubits: {qubits} is not allowed. Give from 1 to {MOST_QUBITS:,} measured qubits."
        )
    path = Path(counts)
    job = validated(
        Job,
        {"name": name or path.stem[:200], "data": {"imported": path.name}, "measure": {"overlap": overlap}},
    )
    test = job.measure.overlap
    pairs = Pairs.of(read_table(path))
    outcomes = read_outcomes(pairs.table, pairs.inverse, test, qubits)
    landmarks = pairs.landmarks()
    assumed = pairs.unmeasured_diagonal(landmarks, test)
    pairs.check_both_orders(outcomes.counts, len(landmarks) > 0)
    summed = pairs.summed(outcomes.counts)
    arrays = _arrays(pairs, landmarks, read_labels(pairs, labels, landmarks), job.seed)
    arrays["outcomes"] = np.array(2 ** min(outcomes.qubits or UNKNOWN_QUBITS, UNKNOWN_QUBITS))
    if len(landmarks):
        job = job.measuring(design="landmarks", landmarks=len(landmarks))
    _describe(pairs, summed, arrays, test, len(assumed) > 0)
    if learn and (reason := why_untrainable(arrays["label"])):
        log.info("Nothing is trained: %s.", reason)

    backend = f"imported from {device}" if device else "imported"
    origin = True if simulated else False if device else None
    # No circuit is known. Each outcome is one bit: a success or a failure.
    setup = Setup(backend, origin, [[]], [[0]], (Template(b"", 1.0, 1, 1, 0.0),), None)
    measured = [(pairs.distinct, summed), (np.column_stack([assumed] * 2), np.eye(2)[[0] * len(assumed)])]
    store = Database(db)
    info = _store(store, setup, measured, RunRecord(KERNEL, job.name, job.seed, job.as_json(), arrays))
    return analyse(KernelRun.load(store, info), learn)


def _arrays(pairs: Pairs, landmarks: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """A state's one value is its number. A landmark is a sample too, unless it alone has no label."""
    is_landmark = np.isin(np.arange(len(labels)), landmarks)
    samples = np.flatnonzero(~(is_landmark & np.isnan(labels) & np.isfinite(labels).any()))
    checks = np.searchsorted(samples, pairs.distinct[~is_landmark[pairs.distinct].any(axis=1)])
    design = Design(
        samples[:, None, None] + 0.0,
        landmarks[:, None, None] + 0.0,
        checks if len(landmarks) else checks[:0],
        seed,
    )
    return {
        "parameter": samples + 0.0 if pairs.names.dtype == object else pairs.names[samples],
        "label": labels[samples],
        "values": design.values,
        "landmarks": design.landmarks,
        "checks": design.checks,
        "sample": np.array(as_text(pairs.names[[*samples, *landmarks]])),
    }


def _describe(
    pairs: Pairs, counts: np.ndarray, arrays: dict[str, np.ndarray], test: str, unit_diagonal: bool
) -> None:
    landmarks = len(arrays["landmarks"])
    log.info(
        "Read %s pairs of %s samples%s. For the %s test, an overlap is %s.",
        f"{len(counts):,}",
        f"{len(arrays['label']):,}",
        f" and {landmarks} landmarks" * bool(landmarks),
        test,
        "successes/shots" if test == "inversion" else "2 successes/shots - 1",
    )
    if unit_diagonal:
        log.warning(
            "Each state's overlap with itself is taken as 1. Denoising works better if it is measured."
        )
    if landmarks and not len(arrays["checks"]):
        log.warning(
            "The matrix is completed from %d landmarks, which is right only if its rank is no higher. "
            "Add a few pairs of other samples, and they will test that.",
            landmarks,
        )
    share, diagonal = counts[:, 0] / counts.sum(axis=1), pairs.distinct[:, 0] == pairs.distinct[:, 1]
    if not landmarks and diagonal.any() and share[diagonal].mean() < share.mean() - 0.05:
        log.warning(
            "States overlap less with themselves than with others. Are successes and failures swapped?"
        )


def _store(
    db: Database, setup: Setup, measured: list[tuple[np.ndarray, np.ndarray]], record: RunRecord
) -> RunInfo:
    """The same counts under other labels make another run, which shares the stored pieces."""
    measured = [(rows, counts) for rows, counts in measured if len(rows)]
    setup_key = digest(setup.backend, setup.simulated, *(array for part in measured for array in part))
    numbers = (record.arrays[name] for name in ("label", "outcomes"))
    key = digest(setup_key, record.job["measure"], record.arrays["sample"].tolist(), *numbers)
    with db.lock("importing"):
        if stored := list_runs(db, limit=1, key=key):
            log.info("These counts are stored already, as run %s.", stored[0].id)
            return stored[0]
        known = latest_setup_id(db, setup_key)
        piece_ids = [piece.id for piece in pieces_of_setup(db, known)] if known else []
        with db.writing() as connection:
            run_id = add_run(
                connection, key, known or add_setup(connection, setup_key, setup, None, None), record
            )
            for seed, (rows, counts) in enumerate([] if known else measured):
                result = Counts(counts[:, None])
                shots = 0 if result.exact else round(counts.sum() / len(rows))
                piece = Piece((Pub(setup.templates[0], rows + 0.0),), shots, seed, 0.0)
                piece_ids += add_pieces(connection, run_id, setup, [piece])
                add_counts(connection, piece_ids[-1], [result])
            link_pieces(connection, run_id, piece_ids)
    return find_run(db, run_id)
