"""The overlap kernel of any parameterised circuit, with stored counts."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from sklearn.base import BaseEstimator

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.pairs import Design
from qnm_hw.kernel.quantum_kernel_pairs import Cap, StoredPairs
from qnm_hw.kernel.quantum_kernel_source import Source
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.controls import Budget
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Measure, validated
from qnm_hw.store.database import DEFAULT_PATH
from qnm_hw.text import origin


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays, which parameter grids are full of, as Python's own."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple | range) else value


@dataclass(eq=False)
class _Shared:
    """What a kernel and its clones have in common. Another process reads the pairs from the database."""

    budget: Budget = field(default_factory=Budget)
    built: dict[tuple[Callable, int], QuantumCircuit] = field(default_factory=dict)
    sources: list[tuple[dict[str, Any], QuantumCircuit, Source]] = field(default_factory=list)
    pairs: dict[Hashable, StoredPairs] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[Budget]]:
        return _Shared, (self.budget,)


class QuantumKernel(BaseEstimator):
    """Tr[ρσ] between the states that a circuit prepares on its system qubits. A pair is measured once.

    `circuit` is a parameterised circuit, or a function that builds one for a number of features.
    `mitigation` is "raw", "readout" or "zne", and `landmarks` a number or an array of states.
    A device is used only under `max_qpu_seconds`, which covers this kernel and all its clones together.
    The other arguments are those of a job's `[measure]` table.
    """

    def __init__(
        self,
        circuit: QuantumCircuit | Callable[[int], QuantumCircuit],
        system_qubits: Sequence[int] | None = None,
        *,
        overlap: str = "inversion",
        backend: str = "fake_fez",
        shots: int = 8192,
        db: str | Path = DEFAULT_PATH,
        mitigation: str = "readout",
        zne_scales: Sequence[float] | None = None,
        extrapolation: str = "linear",
        design: str = "full",
        landmarks: int | ArrayLike | None = None,
        tiles: int | str = 1,
        tile_gap: int = 1,
        seed: int = 7,
        max_qpu_seconds: float | None = None,
        require_hardware: bool = False,
        engine: str = "auto",
        mode: str = "auto",
        account: str | None = None,
        instance: str | None = None,
        twirling: bool | None = None,
        dynamical_decoupling: bool = False,
    ) -> None:
        self.circuit = circuit
        self.system_qubits = system_qubits
        self.overlap = overlap
        self.backend = backend
        self.shots = shots
        self.db = db
        self.mitigation = mitigation
        self.zne_scales = zne_scales
        self.extrapolation = extrapolation
        self.design = design
        self.landmarks = landmarks
        self.tiles = tiles
        self.tile_gap = tile_gap
        self.seed = seed
        self.max_qpu_seconds = max_qpu_seconds
        self.require_hardware = require_hardware
        self.engine = engine
        self.mode = mode
        self.account = account
        self.instance = instance
        self.twirling = twirling
        self.dynamical_decoupling = dynamical_decoupling
        self._shared = _Shared()

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)

    @property
    def simulated(self) -> bool:
        """True for every simulator, and for a device that is simulated because there is no account."""
        return self._backend().simulated

    @property
    def origin(self) -> str:
        """The backend that the overlaps really come from, such as "fake_fez (simulated)"."""
        backend = self._backend()
        return origin(backend.name, backend.simulated)

    def evaluate(
        self, X: ArrayLike, Y: ArrayLike | None = None, *, denoise: bool = False, return_stderr: bool = False
    ) -> Any:
        """The overlaps of the rows of `X` with those of `Y`, or with each other.

        Columns follow `circuit.parameters`. With `denoise`, the overlaps among `Y` are denoised and
        `X` is projected onto them. With `return_stderr`, the standard errors come second.
        """
        source, left, right = self._inputs(X, Y)
        self._warn_of_fallback(source)
        if not denoise and source.measure.design == "full":
            overlaps, errors = source.measured(left, right)
            return (overlaps, errors) if return_stderr else overlaps
        if return_stderr:
            raise InputError('return_stderr is for pairs as they were measured: design="full", no denoise.')
        return source.projected(self._design(source, right), left, denoise, right)

    def plan(self, X: ArrayLike, Y: ArrayLike | None = None) -> PlanSummary:
        """What `evaluate` would measure now, and its cost. Nothing is submitted or stored."""
        source, left, right = self._inputs(X, Y)
        return source.plan(
            left, right, self._design(source, right) if source.measure.design != "full" else None
        )

    def trained_on(self, X: np.ndarray, columns: Sequence[str] | None, denoise: bool) -> TrainingKernel:
        """For estimators: the overlaps with these rows, on the backend and in the database of this moment."""
        source = self._source(X.shape[1])
        self._warn_of_fallback(source)
        pinned = copy.copy(self).set_params(
            circuit=self._circuit(X.shape[1]).copy(),
            backend=source.backend.name,
            require_hardware=not source.backend.simulated,
            db=self._path,
        )
        rows = pinned._rows(X, columns)
        return TrainingKernel(pinned, self._design(source, rows), rows, columns, denoise)

    @property
    def _path(self) -> Path:
        if not isinstance(self.db, str | Path) or self.db in ("", ":memory:"):
            raise InputError(f'db: {self.db!r} is not allowed. Name a file for the counts, such as "qnm.db".')
        return Path(self.db).expanduser().resolve()

    def _circuit(self, features: int) -> QuantumCircuit:
        circuit, built = self.circuit, self._shared.built
        if callable(circuit):
            if (circuit, features) not in built:
                built[circuit, features] = circuit(features)
            circuit = built[circuit, features]
        if not isinstance(circuit, QuantumCircuit):
            raise InputError(f"circuit: expected a Qiskit QuantumCircuit, not {type(circuit).__name__}.")
        return circuit

    def _backend(self) -> Backend:
        if callable(self.circuit):
            measure = validated(Measure, {"backend": self.backend, "account": self.account})
            return choose_backend(measure, self.require_hardware)
        return self._source().backend

    def _source(self, features: int = 0) -> Source:
        """Checking and fingerprinting a circuit takes longer than a look-up, so clones share the result."""
        circuit, shared, count = self._circuit(features), self._shared, plain(self.landmarks)
        settings = {key: plain(value) for key, value in self.get_params(deep=False).items()}
        del settings["circuit"], settings["max_qpu_seconds"]
        settings |= {"db": self._path, "landmarks": len(count) if isinstance(count, list) else count}
        source = next((s for known, c, s in shared.sources if known == settings and c == circuit), None)
        if source is None:
            source = Source.of(circuit, self.system_qubits, settings, self._path)
            source = replace(source, pairs=shared.pairs.setdefault(source.pairs.identity, source.pairs))
            if not source.backend.stands_in_for:  # or it would outlast the saving of an account
                shared.sources.append((settings, circuit.copy(), source))
        return replace(source, cap=Cap(plain(self.max_qpu_seconds), self._shared.budget))

    def _warn_of_fallback(self, source: Source) -> None:
        if device := source.backend.stands_in_for:
            warnings.warn(
                f"No IBM Quantum account is set up, so {device} is simulated on {source.backend.name}. "
                "require_hardware=True refuses that.",
                stacklevel=3,
            )

    def _inputs(self, X: ArrayLike, Y: ArrayLike | None) -> tuple[Source, np.ndarray, np.ndarray]:
        left = self._rows(X)
        return self._source(left.shape[1]), left, left if Y is None else self._rows(Y, width=left.shape[1])

    def _design(self, source: Source, training: np.ndarray) -> Design:
        given = self.landmarks if np.ndim(self.landmarks) else None  # type: ignore[arg-type]
        return source.design(training, None if given is None else self._rows(given, width=training.shape[1]))

    def _rows(self, X: Any, columns: Sequence[str] | None = None, width: int | None = None) -> np.ndarray:
        """Finite values, one column for each parameter. Columns named after the parameters go by name."""
        try:
            rows = np.asarray(X).astype(float, casting="unsafe" if np.isrealobj(X) else "safe")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Expected a table of real numbers, one row for each sample: {error}."
            ) from error
        circuit = self._circuit(width or (rows.shape[-1] if rows.ndim else 1))
        names = [parameter.name for parameter in circuit.parameters]
        shape, rows = (
            rows.shape,
            rows.reshape(-1, 1) if rows.ndim < 2 and len(names) == 1 else np.atleast_2d(rows),
        )
        if rows.shape[1:] != (len(names),) or not 0 < len(rows) <= limits.SAMPLES:
            raise InputError(
                f"The values have the shape {shape}. Give from 1 to {limits.SAMPLES:,} rows, with a "
                f"column for each of the circuit's {len(names)} parameters: {', '.join(names)[:200]}."
            )
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            raise InputError(f"Row {finite.argmin()} has NaN or an infinite value. Correct it or remove it.")
        given = list(map(str, getattr(X, "columns", ()) if columns is None else columns))
        return rows[:, [given.index(name) for name in names]] if sorted(given) == sorted(names) else rows


@dataclass(frozen=True, eq=False)
class TrainingKernel:
    """The overlaps of any rows with a model's training rows."""

    kernel: QuantumKernel  # a clone that keeps its backend, so a model never mixes simulation and device
    design: Design
    rows: np.ndarray
    columns: Sequence[str] | None
    denoise: bool

    def __call__(self, X: np.ndarray) -> np.ndarray:
        rows = self.kernel._rows(X, self.columns)
        return self.kernel._source().projected(self.design, rows, self.denoise, self.rows)
