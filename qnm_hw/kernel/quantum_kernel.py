"""The overlap kernel of any parameterised circuit, in scikit-learn's manner."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from sklearn.base import BaseEstimator

from qnm_hw import limits
from qnm_hw.errors import InputError, QnmError
from qnm_hw.hashing import RowIndex
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.kernel.memory import KernelMemory
from qnm_hw.kernel.noiseless import noiseless_overlaps
from qnm_hw.kernel.pairs import Design, sample_landmarks
from qnm_hw.kernel.trained import TrainingKernel
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.controls import Budget, Controls
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.mitigation.methods import MITIGATIONS, RAW
from qnm_hw.physics.states import StateFamily
from qnm_hw.reading.names import match_columns, spelling
from qnm_hw.spec import Flag, Measure, Seed, Table, validated
from qnm_hw.spec.base import one_of
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.text import origin

EXACT_DIGITS = 13  # so that a state's overlap with itself is 1, and not just below the kernel's cusp


def plain(value: Any) -> Any:
    """Turn NumPy's numbers and arrays, which parameter grids are full of, into Python's own."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple | range) else value


class _Options(Table):
    """A kernel's arguments that are not keys of `[measure]`."""

    mitigation: Annotated[str, one_of(MITIGATIONS)]
    extrapolation: Literal["linear", "richardson"]
    seed: Seed
    require_hardware: Flag


@dataclass(eq=False)
class _Shared:
    """What a kernel and its clones have in common. Another process reads the pairs from the database."""

    budget: Budget = field(default_factory=Budget)
    built: dict[tuple[Callable, int], QuantumCircuit] = field(default_factory=dict)
    opened: list[tuple[dict[str, Any], QuantumCircuit, MeasuredKernel]] = field(default_factory=list)
    memories: dict[tuple[Path, str, str], KernelMemory] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[Budget]]:
        return _Shared, (self.budget,)


class QuantumKernel(BaseEstimator):
    """Tr[ρσ] between the states that a circuit prepares on its system qubits. A pair is measured once.

    Args:
        circuit: A parameterised circuit, or a function that builds one for a number of features.
        system_qubits: The qubits whose states are compared; by default all.
        db: The database of counts. A relative name belongs to the folder in which the kernel is made.
        mitigation: "raw", "readout" or "zne".
        zne_scales: The noise scales to measure; by default [1], or [1, 3, 5] for "zne".
        extrapolation: "linear" or "richardson".
        landmarks: With `design="landmarks"`, how many, or an array of states.
        seed: Of the measurement. Another seed measures afresh.
        max_qpu_seconds: The cap on this kernel and all its clones together. Without it no device is used.
        require_hardware: Fail rather than simulate.

    The other arguments are the keys of a job's `[measure]` table.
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
        qubits: Sequence[int] | None = None,
        rounds: int | str = 1,
        rep_delay_us: float | None = None,
        noise: str = "published",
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
        self.qubits = qubits
        self.rounds = rounds
        self.rep_delay_us = rep_delay_us
        self.noise = noise
        self.seed = seed
        self.max_qpu_seconds = max_qpu_seconds
        self.require_hardware = require_hardware
        self.engine = engine
        self.mode = mode
        self.account = account
        self.instance = instance
        self.twirling = twirling
        self.dynamical_decoupling = dynamical_decoupling
        self._folder = Path.cwd()  # joblib's workers may have started in another one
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
        """Give the overlaps of the rows of `X` with those of `Y`, measuring the pairs that are not stored.

        Args:
            X: A row for each state. Columns follow `circuit.parameters`, or a data frame's names.
            Y: More rows; by default `X` again.
            denoise: Denoise the overlaps among `Y`, and project `X` onto them.
            return_stderr: Also return the standard errors.

        Returns:
            An array shaped (rows of X, rows of Y), or that and its standard errors.

        Raises:
            InputError: A setting or a value is not allowed, or a device has no cap.
            QnmError: The cap would be passed, the device failed, or the landmarks are too few.
        """
        left, right = self._both_sides(X, Y)
        kernel = self.measured(left.shape[1])
        _warn_of_fallback(kernel.source.backend)
        if denoise or kernel.source.measure.design != "full":
            if return_stderr:
                raise InputError(
                    'return_stderr is for pairs as they were measured: design="full", no denoise.'
                )
            return self._with_training(right, None).block(left, denoise)
        if kernel.is_exact:
            overlaps = self.exact(left, right)
            errors = np.zeros_like(overlaps)
        else:
            overlaps, errors = self._as_measured(kernel, left, right)
        return (overlaps, errors) if return_stderr else overlaps

    def plan(self, X: ArrayLike, Y: ArrayLike | None = None) -> PlanSummary:
        """Give the cost of what `evaluate(X, Y)` would measure now. Nothing is submitted or stored."""
        left, right = self._both_sides(X, Y)
        kernel = self.measured(left.shape[1])
        if kernel.source.measure.design == "full":
            design = Design.between(left, right, kernel.source.seed)
        else:
            design = self._with_training(right, None).with_states(left)
        return self._memory(kernel).plan(kernel, design)

    def trained_on(self, X: np.ndarray, columns: Sequence[str] | None) -> TrainingKernel:
        """Fix a model's training rows, whose `columns` may have names, and the backend of this moment."""
        _warn_of_fallback(self.measured(X.shape[1]).source.backend)
        return self._with_training(self.as_rows(X, columns), columns)

    def measured(self, features: int = 0) -> MeasuredKernel:
        """Check the settings and open the measured kernel. Clones share it, since that takes a while."""
        circuit, count = self._circuit(features), plain(self.landmarks)
        settings = {key: plain(value) for key, value in self.get_params(deep=False).items()}
        del settings["circuit"]
        settings |= {"db": self._path, "landmarks": len(count) if isinstance(count, list) else count}
        for known, known_circuit, kernel in self._shared.opened:
            if known == settings and known_circuit == circuit:
                return kernel
        kernel = self._open(circuit, settings)
        if not kernel.source.backend.stands_in_for:  # or it would outlast the saving of an account
            self._shared.opened.append((settings, circuit.copy(), kernel))
        return kernel

    def gram(self, design: Design, memory: KernelMemory) -> tuple[Gram, str]:
        """Measure what the design lacks. Returns its Gram matrix, and the mitigation to read it under."""
        kernel = self.measured(design.values.shape[2])
        estimates = memory.estimates(kernel, design)
        has_noise = memory.compiled is not None and memory.compiled.setup.calibration is not None
        mitigation = self.mitigation if has_noise else RAW.name
        if mitigation not in estimates.by_mitigation:
            raise QnmError(
                f'A qubit\'s readout failed, so there are no "{mitigation}" overlaps. '
                'The counts are stored: mitigation="raw" reads them.'
            )
        whole_register = kernel.source.measure.test.whole_register
        return design.gram(
            estimates, 2**kernel.family.circuit.num_qubits if whole_register else None
        ), mitigation

    def exact(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Give noiseless overlaps. N states give all N² of them, sooner than a database could."""
        if len(left) * len(right) > limits.ENTRY_VALUES:
            raise InputError(
                f"{len(left):,} by {len(right):,} overlaps are over the limit of {limits.ENTRY_VALUES:,}. "
                "Use fewer samples."
            )
        others = None if np.array_equal(left, right) else right
        return noiseless_overlaps(self.measured(left.shape[1]).family, left, others).round(EXACT_DIGITS)

    def as_rows(self, X: Any, columns: Sequence[str] | None = None, width: int | None = None) -> np.ndarray:
        """Check a table of values, and put its columns in the order of the circuit's parameters."""
        try:
            rows = np.asarray(X).astype(float, casting="unsafe" if np.isrealobj(X) else "safe")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Expected a table of real numbers, one row for each sample: {error}."
            ) from error
        shape = rows.shape
        circuit = self._circuit(width or (shape[-1] if shape else 1))
        names = [parameter.name for parameter in circuit.parameters]
        rows = rows.reshape(-1, 1) if rows.ndim < 2 and len(names) == 1 else np.atleast_2d(rows)
        columns = getattr(X, "columns", ()) if columns is None else columns
        if _is_named(columns, names):
            rows = rows[:, match_columns(list(columns), names, "The data frame")]
        if rows.shape[1:] != (len(names),) or not 0 < len(rows) <= limits.SAMPLES:
            raise InputError(
                f"The values have the shape {shape}. Give from 1 to {limits.SAMPLES:,} rows, with a "
                f"column for each of the circuit's {len(names)} parameters: {', '.join(names)[:200]}."
            )
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            raise InputError(f"Row {finite.argmin()} has NaN or an infinite value. Correct it or remove it.")
        return rows

    @property
    def _path(self) -> Path:
        if not isinstance(self.db, str | Path) or self.db in ("", ":memory:"):
            raise InputError(f'db: {self.db!r} is not allowed. Name a file for the counts, such as "qnm.db".')
        return (self._folder / Path(self.db).expanduser()).resolve()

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
        return self.measured().source.backend

    def _open(self, circuit: QuantumCircuit, settings: dict[str, Any]) -> MeasuredKernel:
        options = validated(_Options, {key: settings[key] for key in _Options.model_fields})
        table = {
            key: value for key, value in settings.items() if key in Measure.model_fields and value is not None
        }
        extrapolates = MITIGATIONS[options.mitigation].extrapolates
        measure = validated(Measure, table if extrapolates else {"zne_scales": [1], **table})
        if extrapolates and len(measure.zne_scales) == 1:
            raise InputError(
                f'mitigation="{options.mitigation}" needs several zne_scales, such as [1, 3, 5].'
            )
        has_cap = "max_qpu_seconds" in table
        controls = Controls(
            yes=has_cap,
            confirm=_ask_for_a_cap,
            require_hardware=options.require_hardware,
            budget=self._shared.budget,
        )
        if not has_cap:  # so that the refusal names the cap that is needed, however large
            measure = measure.changed(max_qpu_seconds=1e300)
        family = StateFamily.of(circuit, self.system_qubits)
        return MeasuredKernel.open(Database(self._path), family, measure, options.seed, controls)

    def _memory(self, kernel: MeasuredKernel) -> KernelMemory:
        key = (kernel.source.db.path, kernel.source.key, self.extrapolation)
        return self._shared.memories.setdefault(key, KernelMemory(self.extrapolation))

    def _both_sides(self, X: ArrayLike, Y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        left = self.as_rows(X)
        return left, left if Y is None else self.as_rows(Y, width=left.shape[1])

    def _as_measured(
        self, kernel: MeasuredKernel, left: np.ndarray, right: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        design = Design.between(left, right, kernel.source.seed)
        gram, mitigation = self.gram(design, self._memory(kernel))
        for warning in gram.warnings:
            warnings.warn(warning, stacklevel=3)
        if len(design.checks):
            entries, shape = gram.estimates[mitigation], (len(left), len(right))
            return entries.value.reshape(shape), entries.stderr.reshape(shape)
        return gram.measured(mitigation)

    def _with_training(self, rows: np.ndarray, columns: Sequence[str] | None) -> TrainingKernel:
        kernel = self.measured(rows.shape[1])
        backend, measure = kernel.source.backend, kernel.source.measure
        # The states keep the order in which they first occur, as an export then shows them.
        _, first, inverse = np.unique(RowIndex(rows).inverse, return_index=True, return_inverse=True)
        values, places = rows[np.sort(first), None], first.argsort().argsort()[inverse]
        if measure.design == "full" or kernel.is_exact:
            design = kernel.design(values, None)
        elif np.ndim(self.landmarks):  # type: ignore[arg-type]
            design = kernel.design(
                values, self.as_rows(self.landmarks, width=rows.shape[1])[:, None], fixed=True
            )
        else:
            design = kernel.design(values, sample_landmarks(values, measure.landmarks))
        pinned = copy.copy(self).set_params(
            circuit=self._circuit(rows.shape[1]).copy(),
            backend=backend.name,
            require_hardware=not backend.simulated,
            db=self._path,
        )
        return TrainingKernel(pinned, self._memory(kernel), design, places, columns)


def _is_named(columns: Sequence[object], names: Sequence[str]) -> bool:
    """Tell whether a data frame's columns are meant to be matched by name.

    They are not if none has a parameter's name, or if they are x1, x2, ... for x[0], x[1], ...
    """
    given, wanted = [spelling(str(column)) for column in columns], [spelling(name) for name in names]
    counts_from_one = given[:-1] == wanted[1:] and all(
        word[-1:] == (str(k),) for k, word in enumerate(given, 1)
    )
    return not counts_from_one and not set(given).isdisjoint(wanted)


def _ask_for_a_cap(plan: PlanSummary) -> bool:
    raise InputError(
        f"Not sent: these pairs need {plan.cost_text}. Allow it with max_qpu_seconds={ceil(plan.least_cap)} "
        "or more, which covers the kernel and all its clones."
    )


def _warn_of_fallback(backend: Backend) -> None:
    if backend.stands_in_for:
        warnings.warn(
            f"No IBM Quantum account is set up, so {backend.stands_in_for} is simulated on {backend.name}. "
            "require_hardware=True refuses that.",
            stacklevel=3,
        )
