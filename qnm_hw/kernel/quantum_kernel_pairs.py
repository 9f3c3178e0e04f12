"""The pairs of one setup: each is measured once, and looked up from then on."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit

from qnm_hw.errors import InputError, QnmError
from qnm_hw.hashing import RowIndex, digest
from qnm_hw.kernel.pairs import Design
from qnm_hw.measure.backends import Backend
from qnm_hw.measure.controls import Budget, Controls
from qnm_hw.measure.planning import Request, Work, make_plan, measure_request, setup_key
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.mitigation.estimates import Estimate, Estimates, estimate
from qnm_hw.mitigation.tiles import rejected_tiles
from qnm_hw.progress import log
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database, existing_database
from qnm_hw.store.pieces import PieceInfo, load_measured, load_pieces, pieces_of_run, pieces_of_setup
from qnm_hw.store.runs import RunInfo, RunRecord, list_runs, load_record
from qnm_hw.store.setups import latest_setup_id, load_setup
from qnm_hw.text import duration

OVERLAPS = "overlaps"  # the kind of its runs. Each holds only the pairs that were new.


@dataclass(frozen=True)
class Cap:
    """The QPU time that a kernel and its clones may use together. Without `seconds` they use none."""

    seconds: float | None = None
    budget: Budget = field(default_factory=Budget)


class RowCache:
    """Numbers for each row of values. Chunks merge as they grow, so adding never sorts everything again."""

    def __init__(self) -> None:
        self._chunks: list[tuple[RowIndex, np.ndarray]] = []

    def add(self, rows: np.ndarray, numbers: np.ndarray) -> None:
        chunks = list(self._chunks)  # other threads may be reading
        while chunks and len(chunks[-1][0]) <= 2 * len(rows):
            index, earlier = chunks.pop()
            rows, numbers = np.concatenate([index.rows, rows]), np.concatenate([earlier, numbers])
        index = RowIndex(rows)
        ordered = np.empty((len(index), *numbers.shape[1:]))
        ordered[index.inverse] = numbers
        self._chunks = [*chunks, (index, ordered)]

    def find(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's numbers, and the places of the rows that have none."""
        chunks = self._chunks
        missing: np.ndarray = np.arange(len(rows))
        found = np.empty((len(rows), *(chunks[0][1].shape[1:] if chunks else ())))
        for index, numbers in chunks:
            places = index.find(rows[missing])
            found[missing[places >= 0]] = numbers[places[places >= 0]]
            missing = missing[places < 0]
        return found, missing


class StoredPairs:
    """Overlaps under one mitigation. The database is opened only for rows that are not in memory."""

    def __init__(
        self,
        circuit: QuantumCircuit,
        measure: Measure,
        backend: Backend,
        seed: int,
        path: Path,
        mitigation: str,
        extrapolation: str,
    ) -> None:
        self._backend = backend
        measure = measure.changed(backend=backend.name)
        self._request = Request(circuit, measure, seed, "", _no_work, OVERLAPS, measure.test.span)
        self._key = setup_key(self._request, backend)
        self._path, self._mitigation, self._extrapolation = path, mitigation, extrapolation
        self._cache = RowCache()
        self._read: set[int] = set()  # the pieces that are in the cache
        self._rejected: dict[int, str] | None = None
        self._zne_weights = np.ones(1)
        self._landmarks: dict[int, np.ndarray] = {}

    @property
    def identity(self) -> Hashable:
        access = self._request.measure.model_dump_json(include={"account", "instance", "mode"})
        return self._path, self._key, self._mitigation, self._extrapolation, access

    def has_runs(self) -> bool:
        db = existing_database(self._path)
        return bool(db and latest_setup_id(db, self._key))

    def estimates(self, rows: np.ndarray, cap: Cap, design: Design | None = None) -> Estimates:
        """Measure the rows that were never measured. No run is stored if there are none.

        The `design` that gave the rows has their relative shots, and the landmarks to remember.
        """
        found, missing = self._cache.find(rows)
        if len(missing):
            db = Database(self._path)
            # Clones in other processes wait here, and then find these pairs stored.
            with db.lock(f"{OVERLAPS}-{self._key[:16]}"):
                missing, request = self._for_missing(db, rows, design, cap)
                if len(missing):
                    run = self._measure(db, request, cap)
                    pieces = pieces_of_run(db, run.id)
                    self._add(db, run.setup_id, pieces, RowIndex(rows[missing]).rows)
                    self._read.update(piece.id for piece in pieces if piece.run_id == run.id)
            found, _ = self._cache.find(rows)
        wanted, *by_scale = (
            Estimate(value, noise, shared, shots.astype(np.int64))
            for value, noise, shared, shots in found.transpose(1, 2, 0)
        )
        return Estimates({self._mitigation: wanted}, {}, [], by_scale, self._zne_weights, None, {}, [])

    def plan(self, rows: np.ndarray, cap: Cap, design: Design | None = None) -> PlanSummary:
        db = existing_database(self._path)
        missing, request = self._for_missing(db, rows, design, cap)
        if len(missing):
            return make_plan(db, request, self._controls(cap)).summary()
        assert db
        setup = load_setup(db, latest_setup_id(db, self._key) or 0)
        return PlanSummary.of(setup, request.measure.max_qpu_seconds, None, [])

    def landmarks(self, count: int) -> np.ndarray | None:
        """The landmarks that earlier runs used. Keeping them lets every fold share its pairs."""
        if count not in self._landmarks:
            db = existing_database(self._path)
            setup_id = db and latest_setup_id(db, self._key)
            if db and setup_id and (runs := list_runs(db, 1, setup_id=setup_id, name=_run_name(count))):
                self._landmarks[count] = load_record(db, runs[0].id).arrays["landmarks"]
        return self._landmarks.get(count)

    def _controls(self, cap: Cap) -> Controls:
        return Controls(yes=True, require_hardware=not self._backend.simulated, budget=cap.budget)

    def _measure(self, db: Database, request: Request, cap: Cap) -> RunInfo:
        if cap.seconds is None and not self._backend.simulated:
            plan = make_plan(db, request, self._controls(cap)).summary()
            raise InputError(
                f"Not sent: these pairs need about {duration(plan.qpu_seconds)} of QPU time on "
                f"{plan.backend} (${plan.price_usd:,.2f}). Allow it with "
                f"max_qpu_seconds={ceil(plan.least_cap)} or more, which covers the kernel and all its clones."
            )
        return measure_request(db, request, self._controls(cap))

    def _for_missing(
        self, db: Database | None, rows: np.ndarray, design: Design | None, cap: Cap
    ) -> tuple[np.ndarray, Request]:
        """The places of the rows that no finished run holds, and the request for them."""
        setup_id = latest_setup_id(db, self._key) if db else None
        interrupted = self._read_finished_runs(db, setup_id) if db and setup_id else []
        _, missing = self._cache.find(rows)
        landmarks = design.landmarks if design else np.empty(0)
        shares = design.weights()[missing] if design and len(landmarks) else None
        measure = self._request.measure
        if cap.seconds is not None:
            measure = measure.changed(max_qpu_seconds=cap.seconds)
        job = {"measure": measure.as_json()}
        record = RunRecord(
            OVERLAPS, _run_name(len(landmarks)), self._request.seed, job, {"landmarks": landmarks}
        )
        work = Work(rows[missing], record, shares, setup_id, interrupted)
        identity = digest(RowIndex(work.rows).rows)
        return missing, replace(self._request, measure=measure, identity=identity, work=lambda _: work)

    def _read_finished_runs(self, db: Database, setup_id: int) -> list[PieceInfo]:
        """Returns the pieces of the other runs, which may have been paid for already."""
        pieces = [piece for piece in pieces_of_setup(db, setup_id) if piece.id not in self._read]
        unfinished = {piece.run_id for piece in pieces if not piece.done}
        if finished := [piece for piece in pieces if piece.run_id not in unfinished]:
            setup = load_setup(db, setup_id)
            pubs = (pub for piece in load_pieces(db, setup, finished) for pub in piece.pubs)
            rows = np.concatenate([pub.values for pub in pubs if pub.template is setup.templates[0]])
            self._add(db, setup_id, finished, RowIndex(rows).rows)
            self._read.update(piece.id for piece in finished)
        return [piece for piece in pieces if piece.run_id in unfinished]

    def _add(self, db: Database, setup_id: int, pieces: Sequence[PieceInfo], rows: np.ndarray) -> None:
        setup = load_setup(db, setup_id)
        first_time = self._rejected is None
        if self._rejected is None:  # the first run decides, so that all pairs leave out the same tiles
            first_run = [piece for piece in pieces if piece.run_id == pieces[0].run_id]
            self._rejected = rejected_tiles(setup, load_measured(db, setup, first_run))
        observable = self._request.measure.test.observable(setup.templates[0].bits)
        found = estimate(
            setup,
            lambda: load_measured(db, setup, pieces),
            rows,
            observable,
            self._extrapolation,
            self._rejected,
        )
        mitigation = self._mitigation if setup.calibration else "raw"  # aer has nothing to mitigate
        if mitigation not in found.by_mitigation:
            raise QnmError(f'{found.notes[-1]} The counts are stored: mitigation="raw" reads them.')
        for note in found.notes if first_time else ():
            log.warning("%s", note)
        terms = [found[mitigation], *(found.by_scale if self._mitigation == "zne" else ())]
        fields = [np.broadcast_arrays(term.value, term.noise, term.shared, term.shots) for term in terms]
        self._zne_weights = found.zne_weights
        self._cache.add(rows, np.array(fields).transpose(2, 0, 1))


def _run_name(landmarks: int) -> str:
    return "QuantumKernel" + f", {landmarks} landmarks" * bool(landmarks)


def _no_work(key: str | None) -> Work:
    raise AssertionError("Each request names its own rows.")
