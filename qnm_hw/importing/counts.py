"""Store overlap counts that were measured elsewhere as a run, and analyse it like any other."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import digest
from qnm_hw.importing.dataset import CountsOptions, ImportedData
from qnm_hw.importing.exported import IMPORTED, Export
from qnm_hw.importing.histograms import MOST_SHOTS
from qnm_hw.importing.outcomes import MOST_QUBITS
from qnm_hw.importing.result import ImportResult
from qnm_hw.importing.sources import CountsSource
from qnm_hw.kernel.entries import setup_without_circuits
from qnm_hw.kernel.stored import KERNEL, KernelRun
from qnm_hw.measure.measuring import create_run
from qnm_hw.measure.request import Compiled
from qnm_hw.progress import log
from qnm_hw.reading import TableSource, file_of
from qnm_hw.spec import Job, validated
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import pieces_of_setup
from qnm_hw.store.runs import RunInfo, RunRecord, list_runs
from qnm_hw.store.setups import latest_setup_id
from qnm_hw.work import Counts, Piece, Pub, Setup

DEFAULT_OVERLAP = "inversion"


def import_counts(
    counts: TableSource | np.ndarray | None = None,
    db: str | Path = DEFAULT_PATH,
    *,
    labels: TableSource | np.ndarray | None = None,
    classes: bool | None = None,
    overlap: str | None = None,
    qubits: int | None = None,
    flips: str | int = "auto",
    ignore: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
    shots: int | None = None,
    test: TableSource | np.ndarray | None = None,
    job: str | Sequence[str] = (),
    pairs: TableSource | None = None,
    order: str | None = None,
    register: str | None = None,
    account: str | None = None,
    instance: str | None = None,
    device: str | None = None,
    simulated: bool = False,
    name: str | None = None,
    learn: bool = True,
) -> ImportResult:
    """Store overlap counts from elsewhere, then denoise them and, if they have labels, train on them.

    Counts that are stored already are not stored again. A data frame may stand for any table.

    Args:
        counts: A table of counts, a kernel matrix (also as an array), or a Runtime result's JSON or ZIP
            file; see docs/importing.md.
        db: The database to store them in.
        labels: A table with the columns sample and label, or an array in the samples' order. Samples
            without a label get predictions.
        classes: Whether the labels are classes. By default text is, and so are a few whole numbers.
        overlap: The test that gave the counts. The default is the inversion test, or an export's own.
        qubits: How many qubits the test measured.
        flips: Bit-flip tolerance: "auto", "on", "off", or the flipped bits that a success may have.
        ignore: Columns in which rows may differ and still be added up, such as a job's id.
        columns: Headers to read under other names, as in `{"successes": "Zero counts"}`.
        shots: The shots behind each entry of a matrix, or behind each row's probabilities.
        test: A matrix with a row for each test sample and a column for each training sample.
        job: In place of `counts`, the id of a Sampler or Executor job, or several.
        pairs: For a Runtime result, a table with the columns circuit, i and j; and job, if there are several.
        order: In place of `pairs`, "upper" or "strict": the upper triangle with or without its diagonal.
        register: The classical register to read, if the circuits have several.
        account: The saved IBM account that `job` belongs to.
        instance: The instance that ran it.
        device: The device that the counts came from.
        simulated: Whether they came from a simulation. With neither, the run claims no origin.
        name: The run's name; by default the file's.
        learn: Whether to train models.

    Returns:
        The run's result, as from `run`, with `test` for any test samples and `unlabelled` for predictions.

    Raises:
        InputError: If a file or an option is wrong. Nothing is stored then.
        QnmError: If a job cannot be fetched.
    """
    for option, value, most in (("qubits", qubits, MOST_QUBITS), ("shots", shots, MOST_SHOTS)):
        if value is not None and not 1 <= value <= most:
            raise InputError(f"--{option}: {value} is not allowed. Give from 1 to {most:,}.")
    login = {"account": account, "instance": instance}
    found = CountsSource(counts, columns, shots, test, pairs, order, register, _several(job), login).read()
    path = found.source
    if export := Export.of(found.table):
        if device or simulated or overlap not in (None, export.overlap):
            raise InputError(
                f"{path} is an export, which states its own test and origin. "
                "Leave out --overlap, --device and --simulated."
            )
        overlap, qubits = export.overlap, export.qubits or qubits
        setup = setup_without_circuits(export.backend, export.simulated)
    else:
        device, origin = found.origin(device, simulated)
        setup = setup_without_circuits(f"{IMPORTED} from {device}" if device else IMPORTED, origin)

    settings = {
        "name": name or path.stem[: limits.NAME_CHARACTERS],
        "data": {"imported": path.name},
        "measure": {"overlap": overlap or DEFAULT_OVERLAP},
        "learn": {"flips": flips},
    }
    spec = validated(Job, settings)
    if not spec.measure.test.pairwise:
        raise InputError("--overlap: a projected kernel has no pairs. Name the test that gave these counts.")
    ignored = [*_several(ignore), *found.ignore]
    options = CountsOptions(spec.measure.test, qubits, spec.learn.flips, labels, classes, ignored)
    data = ImportedData.read(found.table, export, options)
    if len(data.landmarks):
        spec = spec.measuring(design="landmarks", landmarks=len(data.landmarks))
    inputs = [file for source in (counts, labels, test, pairs) if (file := file_of(source))]
    record = RunRecord(KERNEL, spec.name, spec.seed, spec.as_json(), data.arrays(spec.seed), inputs=inputs)
    data.describe(spec.measure.test)

    store = Database(db)
    return ImportResult.of(KernelRun.load(store, _store(store, setup, data, record)), learn)


def _several(names: str | Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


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
