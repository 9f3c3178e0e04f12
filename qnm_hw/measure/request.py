"""What callers ask the job manager for: rows of values on a measured circuit."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.hashing import RowIndex, digest
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.keys import run_key, setup_key
from qnm_hw.measure.noise_models import unpacked_model
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.holdings import hashed_rows, key_of_setup, load_noise_model, setups_with_keys, written_shots
from qnm_hw.store.pieces import PieceInfo
from qnm_hw.store.runs import RunRecord
from qnm_hw.store.setups import load_circuit, load_device, load_setup
from qnm_hw.work import Piece, Setup

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

# From the circuit, the settings, the backend's name, whether it is simulated, and its device, to a setup.
Compiler = Callable[["QuantumCircuit", Measure, str, bool, Device | None], Setup]


@dataclass(frozen=True, eq=False)
class Compiled:
    """A compiled setup: a stored one with its id, or a new one with everything needed to store it."""

    key: str
    setup: Setup
    device: Device | None = None
    circuit: bytes | None = None  # the logical one, as QPY
    noise_model: bytes | None = None  # a user's own, packed
    id: int | None = None

    @classmethod
    def stored(cls, db: Database, setup_id: int) -> Self:
        """Refer to a stored setup."""
        return cls(key_of_setup(db, setup_id), load_setup(db, setup_id), id=setup_id)

    @classmethod
    def portable(cls, db: Database, setup_id: int) -> Self:
        """Copy a stored setup, so that it can enter another database."""
        device, circuit = load_device(db, setup_id), load_circuit(db, setup_id)
        return replace(
            cls.stored(db, setup_id),
            device=device,
            circuit=circuit,
            noise_model=load_noise_model(db, setup_id),
            id=None,
        )

    def simulation_seconds(self, measure: Measure, pieces: Iterable[Piece], count: int) -> float:
        """Estimate how long `count` such pieces take to simulate, or raise `InputError` if they cannot be."""
        # Aer takes half a second to load, and a plan for a device never needs it.
        from qnm_hw.measure.offline.executor import simulation_seconds
        from qnm_hw.measure.offline.noise import Noise

        noise = Noise.of(measure, self.device, unpacked_model(self.noise_model))
        return simulation_seconds(noise, measure, pieces, count)


@dataclass(frozen=True, eq=False)
class MeasuredCircuit:
    """One circuit under one set of conditions. All requests for it share its counts, whoever makes them."""

    db: Database
    circuit: QuantumCircuit  # ends in measurements; its parameters are named after columns
    measure: Measure
    seed: int
    backend: Backend
    controls: Controls
    variant: object = None  # what a compiler of the caller's own adds to the key, as JSON
    compiler: Compiler | None = None  # by default, the circuit is routed, tiled and folded
    pinned: Compiled | None = None  # the only setup that will do, because a model was trained on it
    _hashes: dict[tuple[str, int], np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def open(
        cls,
        db: Database,
        circuit: QuantumCircuit,
        measure: Measure,
        seed: int,
        controls: Controls,
        *,
        backend: Backend | None = None,
        variant: object = None,
        compiler: Compiler | None = None,
    ) -> Self:
        """Choose the backend that `measure` names, unless one is given. Nothing is compiled or stored."""
        if backend is None or (controls.require_hardware and backend.simulated):
            backend = choose_backend(measure, controls.require_hardware)
        source = cls(db, circuit, measure, seed, backend, controls, variant, compiler)
        if backend.stands_in_for:
            # Without an account, counts that the device gave earlier still beat a simulation.
            on_device = replace(source, backend=Backend(backend.stands_in_for, simulated=False))
            if on_device.setup_ids():
                return on_device
        return source

    @cached_property
    def key(self) -> str:
        """The name of this circuit under these conditions. A setup that is compiled for it gets this key."""
        return self._key(self.measure)

    def setup_ids(self) -> list[int]:
        """Find the stored setups that a request may use, the newest first.

        Those that began with other shots count too, so that more shots buy only the difference. An
        experiment with a compiler of its own is measured in one piece, and is never topped up.
        """
        if self.pinned:
            return setups_with_keys(self.db, [self.pinned.key], self.pinned.setup.templates[0].qpy)
        if self.controls.new:
            return []
        keys = [self.key]
        if self.measure.qpu_seconds is None and self.compiler is None:
            others = (written_shots(self.db) | {Measure().shots}) - {self.measure.shots}
            keys += [self._key(self.measure.model_copy(update={"shots": shots})) for shots in others]
        return setups_with_keys(self.db, keys)

    def _key(self, measure: Measure) -> str:
        backend = self.backend
        variant = [self.variant, backend.variant] if backend.variant else self.variant
        return setup_key(self._fingerprint, measure, backend.name, backend.simulated, self.seed, variant)

    @cached_property
    def _fingerprint(self) -> list[object]:
        from qnm_hw.physics.states import fingerprint  # it loads Qiskit

        return fingerprint(self.circuit)

    def rows_of(self, piece: PieceInfo) -> np.ndarray:
        """Give the hashes of a piece's rows. They are cached, since a training asks at every step."""
        known = piece.run_id, piece.id  # the database may have been replaced
        if known not in self._hashes:
            self._hashes[known] = hashed_rows(self.db, piece.id)
        return self._hashes[known]


@dataclass(frozen=True, eq=False)
class Request:
    """Rows of values whose counts are wanted, and what their run should keep."""

    source: MeasuredCircuit
    rows: np.ndarray
    record: RunRecord
    identity: str | None = None  # tells this run from others of its kind; by default its rows and parent do
    weights: np.ndarray | None = None  # relative shots. A row of weight 0 is used if stored, never measured
    are_pairs: bool = False  # a row holds two states, and its counts serve for either order
    references: np.ndarray | None = None  # rows that are measured again whenever anything is, to show drift
    shots: int | None = None  # for each row at noise scale 1, in place of the source's shots or budget
    span: float | None = 2.0  # of the values that one shot can give; None if a row is no single entry
    from_one_run: bool = False  # take all rows from a run that bought them together, or buy them all
    # Called with the shots of a row of weight 1. It raises if they would be useless, or may return a warning.
    before_buying: Callable[[int], str | None] | None = None

    def __post_init__(self) -> None:
        if self.rows.ndim != 2 or not self.rows.size or not np.isfinite(self.rows).all():
            raise InputError(f"Expected a table of finite values, and got one of shape {self.rows.shape}.")

    @cached_property
    def key(self) -> str:
        """The key of the run that answers this request."""
        identity = self.identity or digest(RowIndex(self.rows).rows, self.record.parent_id)
        if self.shots:  # the source's own shots are in its key
            identity = digest(identity, self.shots)
        return run_key(self.source.key, self.record.kind, identity, self.source.measure.qpu_seconds)
