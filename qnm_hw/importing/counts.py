"""Store overlap counts that were measured elsewhere as a run, and analyse it like any other."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.experiment.prediction.result import Predictions
from qnm_hw.experiment.results.analysis import analyse
from qnm_hw.experiment.results.result import RunResult
from qnm_hw.hashing import digest
from qnm_hw.importing.dataset import ImportedData, Reading
from qnm_hw.importing.exported import IMPORTED, Export
from qnm_hw.importing.outcomes import COUNT_COLUMNS, MOST_QUBITS
from qnm_hw.importing.pairs import PAIR_COLUMNS
from qnm_hw.kernel.entries import setup_without_circuits
from qnm_hw.kernel.stored import KERNEL, KernelRun
from qnm_hw.measure.measuring import create_run
from qnm_hw.measure.request import Compiled
from qnm_hw.progress import log
from qnm_hw.reading import read_table
from qnm_hw.report.table import TextTable
from qnm_hw.spec import Job, validated
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import pieces_of_setup
from qnm_hw.store.runs import RunInfo, RunRecord, list_runs
from qnm_hw.store.setups import latest_setup_id
from qnm_hw.work import Counts, Piece, Pub, Setup

DEFAULT_OVERLAP = "inversion"


@dataclass(frozen=True, eq=False, repr=False)
class ImportResult(RunResult):
    """An imported run's result, with predictions for the samples that have no label."""

    unlabelled: Predictions | None = None

    def as_json(self) -> dict[str, Any]:
        document = dict(super().as_json())
        if self.unlabelled:
            document["unlabelled"] = self.unlabelled.as_json()
        return document

    def tables(self) -> list[TextTable]:
        return [*super().tables(), *(self.unlabelled.tables() if self.unlabelled else [])]


def import_counts(
    counts: str | Path,
    db: str | Path = DEFAULT_PATH,
    *,
    labels: str | Path | None = None,
    classes: bool | None = None,
    overlap: str | None = None,
    qubits: int | None = None,
    flips: str | int = "auto",
    ignore: Collection[str] = (),
    device: str | None = None,
    simulated: bool = False,
    name: str | None = None,
    learn: bool = True,
) -> ImportResult:
    """Store a CSV table of overlap counts, then denoise it and, if it has labels, train on it.

    Counts that are stored already are not stored again.

    Args:
        counts: A table in one of the forms of docs/importing.md, or one that `export` wrote.
        db: The database to store it in.
        labels: A table with the columns sample and label. Samples without a label get predictions.
        classes: Whether the labels are classes. By default text is, and so are a few whole numbers.
        overlap: The test that gave the counts. The default is the inversion test, or an export's own.
        qubits: How many qubits the test measured.
        flips: Bit-flip tolerance: "auto", "on", "off", or the flipped bits that a success may have.
        ignore: Columns in which rows may differ and still be added up, such as a job's id.
        device: The device that the counts came from.
        simulated: Whether they came from a simulation. With neither, the run claims no origin.
        name: The run's name; by default the file's.
        learn: Whether to train models.

    Returns:
        The run's result, as from `run`, and in `unlabelled` any predictions.

    Raises:
        InputError: If a file or an option is wrong. Nothing is stored then.
    """
    if qubits is not None and not 1 <= qubits <= MOST_QUBITS:
        raise InputError(
            f"--qubits: {qubits} is not allowed. Give from 1 to {MOST_QUBITS:,} measured qubits."
        )
    path = Path(counts)
    table = read_table(path, [*chain(*PAIR_COLUMNS), *COUNT_COLUMNS])
    backend = f"{IMPORTED} from {device}" if device else IMPORTED
    origin = simulated if simulated or device else None
    if export := Export.of(table):
        if device or simulated or overlap not in (None, export.overlap):
            raise InputError(
                f"{path} is an export, which states its own test and origin. "
                "Leave out --overlap, --device and --simulated."
            )
        overlap, qubits = export.overlap, export.qubits or qubits
        backend, origin = export.backend, export.simulated

    settings = {
        "name": name or path.stem[: limits.NAME_CHARACTERS],
        "data": {"imported": path.name},
        "measure": {"overlap": overlap or DEFAULT_OVERLAP},
        "learn": {"flips": flips},
    }
    job = validated(Job, settings)
    test = job.measure.test
    ignored = [ignore] if isinstance(ignore, str) else ignore
    data = ImportedData.read(table, export, Reading(test, qubits, job.learn.flips, labels, classes, ignored))
    if len(data.landmarks):
        job = job.measuring(design="landmarks", landmarks=len(data.landmarks))
    inputs = [Path(file) for file in (counts, labels) if file is not None]
    record = RunRecord(KERNEL, job.name, job.seed, job.as_json(), data.arrays(job.seed), inputs=inputs)
    data.describe(test)

    store = Database(db)
    run = KernelRun.load(store, _store(store, setup_without_circuits(backend, origin), data, record))
    result = analyse(run, learn)
    found = {field.name: getattr(result, field.name) for field in fields(result)}
    if not (result.results and np.isnan(run.labels).any()):
        return ImportResult(**found)
    from qnm_hw.experiment.prediction.predicting import predict_unlabelled  # loads Qiskit

    return ImportResult(**found, unlabelled=predict_unlabelled(run))


def _store(db: Database, setup: Setup, data: ImportedData, record: RunRecord) -> RunInfo:
    """Store the run. The same counts under other labels make another run, which shares their pieces."""
    measurements = data.measurements()
    counts_key = digest(setup.backend, setup.simulated, *chain(*measurements))
    key = data.key(counts_key, record.job["measure"])
    with db.lock("importing"):
        if stored := list_runs(db, limit=1, key=key):
            log.info("These counts are stored already, as run %s.", stored[0].id)
            return stored[0]
        if known := latest_setup_id(db, counts_key):
            reused = {piece.id: 1.0 for piece in pieces_of_setup(db, known)}
            return create_run(db, key, Compiled(counts_key, setup, id=known), record, [], reused=reused)
        pieces, results = [], []
        for seed, (rows, counts) in enumerate(measurements):
            result = Counts(counts[:, None])
            shots = 0 if result.exact else round(counts.sum() / len(rows))
            pieces.append(Piece((Pub(setup.templates[0], rows),), shots, seed, 0.0))
            results.append([result])
        return create_run(db, key, Compiled(counts_key, setup), record, pieces, counts=results)
