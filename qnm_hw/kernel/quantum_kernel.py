"""The overlap kernel of any parameterised circuit, in scikit-learn's manner."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from sklearn.base import BaseEstimator

from qnm_hw import limits
from qnm_hw.errors import InputError, QnmError
from qnm_hw.hashing import RowIndex
from qnm_hw.kernel.features import TrainableParameters, as_numbers, parameter_rows
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.kernel.memory import KernelMemory
from qnm_hw.kernel.noiseless import noiseless_overlaps
from qnm_hw.kernel.pairs import Design, sample_landmarks
from qnm_hw.kernel.trained import TrainingKernel
from qnm_hw.measure.backend_objects import described
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.controls import Budget, Controls
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.mitigation.methods import MITIGATIONS, RAW
from qnm_hw.physics.states import AMPLITUDE_INSTRUCTION, StateFamily
from qnm_hw.spec import Flag, Learn, Measure, Seed, Table, validated
from qnm_hw.spec.base import one_of
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.text import origin

Circuit = QuantumCircuit | Callable[[int], QuantumCircuit]

EXACT_DIGITS = 13  # so that a state's overlap with itself is 1, and not just below the kernel's cusp


def plain(value: Any) -> Any:
    """Turn NumPy's numbers and arrays, which parameter grids are full of, into Python's own."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple | range) else value


class _Options(Table):
    """A kernel's arguments that are not keys of `[measure]`."""

    mitigation: Annotated[str, one_of(MITIGATIONS)]
    seed: Seed
    require_hardware: Flag
    enforce_psd: Flag


@dataclass(eq=False)
class _Shared:
    """What a kernel and its clones have in common. Another process reads the pairs from the database."""

    budget: Budget = field(default_factory=Budget)
    built: dict[tuple[Callable, int], QuantumCircuit] = field(default_factory=dict)
    opened: list[tuple[dict[str, Any], MeasuredKernel]] = field(default_factory=list)
    memories: dict[tuple[Path, str, Learn], KernelMemory] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[Budget]]:
        return _Shared, (self.budget,)


class QuantumKernel(TrainableParameters, BaseEstimator):
    """Tr[ρσ] between the states that a circuit prepares on its system qubits. A pair is measured once.

    Args:
        circuit: A parameterised circuit, or a function that builds one for a number of features.
        system_qubits: The qubits whose states are compared; by default all.
        backend: A name as in a job file, a fake backend, an `AerSimulator` or an `IBMBackend`.
        db: The database of counts. A relative name belongs to the folder in which the kernel is made.
        mitigation: "raw", "readout" or "zne".
        zne_scales: The noise scales to measure; by default [1], or [1, 3, 5] for "zne".
        extrapolation: "linear" or "richardson".
        landmarks: With `design="landmarks"`, how many, or an array of states.
        seed: Of the measurement. Another seed measures afresh.
        max_qpu_seconds: The cap on this kernel and all its clones together. Without it no device is used.
        require_hardware: Fail rather than simulate.
        flips: Bit-flip tolerance: "auto", "on", "off", or how many flipped bits a success may have.
        feature_map: Another name for `circuit`, as in qiskit-machine-learning.
        training_parameters: The circuit's parameters that are no features. See `assign_training_parameters`.
        enforce_psd: Remove the negative eigenvalues from the matrix of `evaluate(X)`.

    The other arguments are the keys of a job's `[measure]` table.
    """

    def __init__(
        self,
        circuit: Circuit | None = None,
        system_qubits: Sequence[int] | None = None,
        *,
        overlap: str = "inversion",
        backend: Any = "fake_fez",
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
        flips: int | str = "auto",
        feature_map: Circuit | None = None,
        training_parameters: Sequence[Parameter] | None = None,
        enforce_psd: bool = False,
    ) -> None:
        if circuit is not None and feature_map is not None and circuit is not feature_map:
            raise InputError("circuit and feature_map are two names for one argument. Give one of them.")
        self.circuit = feature_map if circuit is None else circuit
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
        self.flips = flips
        self.training_parameters = training_parameters
        self.enforce_psd = enforce_psd
        self._folder = Path.cwd()  # joblib's workers may have started in another one
        self._shared = _Shared()

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)

    def __getstate__(self) -> dict[str, Any]:
        """An `IBMBackend` holds the user's token, so a copy names the device instead."""
        state = dict(super().__getstate__())
        if type(self.backend).__name__ == "IBMBackend":
            state |= {**described(self.backend)[0], "require_hardware": True}
        return state

    @property
    def feature_map(self) -> Circuit | None:
        return self.circuit

    @feature_map.setter
    def feature_map(self, circuit: Circuit) -> None:
        self.circuit = circuit

    @property
    def num_features(self) -> int:
        """How many columns a table of samples has."""
        return self._circuit.num_parameters - self.num_training_parameters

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
        self,
        X: ArrayLike | None = None,
        Y: ArrayLike | None = None,
        *,
        denoise: bool = False,
        return_stderr: bool = False,
        x_vec: ArrayLike | None = None,
        y_vec: ArrayLike | None = None,
    ) -> Any:
        """Give the overlaps of the rows of `X` with those of `Y`, measuring the pairs that are not stored.

        Args:
            X: A row for each state. Columns follow `circuit.parameters`, or a data frame's names.
            Y: More rows; by default `X` again.
            denoise: Denoise the overlaps among `Y`, and project `X` onto them.
            return_stderr: Also return the standard errors.
            x_vec: Another name for `X`, as in qiskit-machine-learning; `y_vec` likewise.

        Returns:
            An array shaped (rows of X, rows of Y), or that and its standard errors.

        Raises:
            InputError: A setting or a value is not allowed, or a device has no cap.
            QnmError: The cap would be passed, the device failed, or the landmarks are too few.
        """
        X, Y = x_vec if X is None else X, y_vec if Y is None else Y
        kernel = self._built_for(X)
        left = kernel.as_rows(X)
        if Y is not None and np.size(Y) == 0:
            overlaps = errors = np.empty((len(left), 0))
            return (overlaps, errors) if return_stderr else overlaps
        right = left if Y is None else kernel.as_rows(Y)
        source = kernel.measured().source
        _warn_of_fallback(source.backend)
        if not denoise and source.measure.design == "full":
            overlaps, errors = kernel._as_measured(left, right)
        elif return_stderr:
            raise InputError('return_stderr is for pairs as they were measured: design="full", no denoise.')
        else:
            overlaps = kernel._with_training(right, None).block(left, denoise)
        if self.enforce_psd and np.array_equal(left, right):
            overlaps = _semidefinite(overlaps)
        return (overlaps, errors) if return_stderr else overlaps

    def plan(self, X: ArrayLike, Y: ArrayLike | None = None) -> PlanSummary:
        """Give the cost of what `evaluate(X, Y)` would measure now. Nothing is submitted or stored."""
        kernel = self._built_for(X)
        left, measured = kernel.as_rows(X), kernel.measured()
        right = left if Y is None else kernel.as_rows(Y)
        if measured.source.measure.design == "full":
            design = Design.between(left, right, measured.source.seed)
        else:
            design = kernel._with_training(right, None).with_states(left)
        return kernel._memory(measured).plan(measured, design)

    def trained_on(self, X: np.ndarray, columns: Sequence[str] | None) -> TrainingKernel:
        """Fix a model's training rows, whose `columns` may have names, and the backend of this moment."""
        kernel = self._built_for(X)
        _warn_of_fallback(kernel.measured().source.backend)
        return kernel._with_training(kernel.as_rows(X, columns), columns)

    def measured(self) -> MeasuredKernel:
        """Check the settings and open the measured kernel. Clones share it, since that takes a while."""
        circuit, count = self._circuit, plain(self.landmarks)
        named, backend = described(self.backend)
        keys = ("system_qubits", *_Options.model_fields, *Measure.model_fields)
        settings = {key: plain(getattr(self, key, None)) for key in keys} | named
        settings["landmarks"] = len(count) if isinstance(count, list) else count
        settings |= {"db": self._path, "variant": backend and backend.variant}
        settings["circuit"] = _outline(circuit)
        for known, kernel in self._shared.opened:
            if known == settings:
                return kernel
        kernel = self._open(settings, backend)
        if not kernel.source.backend.stands_in_for:  # or it would outlast the saving of an account
            self._shared.opened.append((settings, kernel))
        return kernel

    def gram(self, design: Design, memory: KernelMemory) -> tuple[Gram, str]:
        """Measure what the design lacks. Returns its Gram matrix, and the mitigation to read it under."""
        gram = memory.gram(self.measured(), design)
        for warning in gram.warnings:
            warnings.warn(warning, stacklevel=4)
        has_noise = memory.compiled is not None and memory.compiled.setup.calibration is not None
        mitigation = self.mitigation if has_noise else RAW.name
        if mitigation not in gram.mitigations:
            raise QnmError(
                f'A qubit\'s readout failed, so there are no "{mitigation}" overlaps. '
                'The counts are stored: mitigation="raw" reads them.'
            )
        return gram, mitigation

    def exact(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Give noiseless overlaps. N states give all N² of them, sooner than a database could."""
        if len(left) * len(right) > limits.ENTRY_VALUES:
            raise InputError(
                f"{len(left):,} by {len(right):,} overlaps are over the limit of {limits.ENTRY_VALUES:,}. "
                "Use fewer samples."
            )
        others = None if np.array_equal(left, right) else right
        return noiseless_overlaps(self.measured().family, left, others).round(EXACT_DIGITS)

    def as_rows(self, X: Any, columns: Sequence[str] | None = None) -> np.ndarray:
        """Turn a table of features, whose `columns` may have names, into rows of the circuit's values."""
        names = list(getattr(X, "columns", ()) if columns is None else columns)
        rows = parameter_rows(X, names, self._circuit, self._trained_values(self._circuit))
        return self.measured().family.encoded(rows)

    @property
    def _path(self) -> Path:
        if not isinstance(self.db, str | Path) or self.db in ("", ":memory:"):
            raise InputError(f'db: {self.db!r} is not allowed. Name a file for the counts, such as "qnm.db".')
        return (self._folder / Path(self.db).expanduser()).resolve()

    @property
    def _circuit(self) -> QuantumCircuit:
        if not isinstance(self.circuit, QuantumCircuit):
            raise InputError(f"circuit: expected a Qiskit QuantumCircuit, not {type(self.circuit).__name__}.")
        return self.circuit

    def _built_for(self, X: Any) -> Self:
        """Give this kernel or, if a function makes its circuit, a clone built for these features."""
        if not callable(self.circuit):
            return self
        recipe, built = (self.circuit, np.atleast_1d(as_numbers(X)).shape[-1]), self._shared.built
        if recipe not in built:
            built[recipe] = self.circuit(recipe[1])
        return self._changed(circuit=built[recipe])

    def _changed(self, **arguments: Any) -> Self:
        clone = copy.copy(self)
        vars(clone).update(arguments)
        return clone

    def _backend(self) -> Backend:
        if not callable(self.circuit):
            return self.measured().source.backend
        named, backend = described(self.backend)
        return backend or choose_backend(
            validated(Measure, {**named, "account": self.account}), self.require_hardware
        )

    def _open(self, settings: dict[str, Any], backend: Backend | None) -> MeasuredKernel:
        options = validated(_Options, {key: settings[key] for key in _Options.model_fields})
        table = {key: settings[key] for key in Measure.model_fields if settings[key] is not None}
        extrapolates = MITIGATIONS[options.mitigation].extrapolates
        measure = validated(Measure, table if extrapolates else {"zne_scales": [1], **table})
        if extrapolates and len(measure.zne_scales) == 1:
            raise InputError(
                f'mitigation="{options.mitigation}" needs several zne_scales, such as [1, 3, 5].'
            )
        controls = Controls(
            yes=self.max_qpu_seconds is not None,
            confirm=_ask_for_a_cap,
            require_hardware=options.require_hardware,
            budget=self._shared.budget,
        )
        family = StateFamily.of(self._circuit, self.system_qubits)
        return MeasuredKernel.open(Database(self._path), family, measure, options.seed, controls, backend)

    def _memory(self, kernel: MeasuredKernel) -> KernelMemory:
        learn = validated(Learn, {"extrapolation": self.extrapolation, "flips": plain(self.flips)})
        key = (kernel.source.db.path, kernel.source.key, learn)
        return self._shared.memories.setdefault(key, KernelMemory(learn))

    def _as_measured(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kernel, shape = self.measured(), (len(left), len(right))
        if kernel.is_exact:
            return self.exact(left, right), np.zeros(shape)
        design = Design.between(left, right, kernel.source.seed)
        gram, mitigation = self.gram(design, self._memory(kernel))
        if not design.is_listed:
            return gram.measured(mitigation)
        entries = gram.estimates[mitigation]
        return entries.value.reshape(shape), entries.stderr.reshape(shape)

    def _with_training(self, rows: np.ndarray, columns: Sequence[str] | None) -> TrainingKernel:
        kernel = self.measured()
        backend, measure = kernel.source.backend, kernel.source.measure
        # The states keep the order in which they first occur, as an export then shows them.
        _, first, inverse = np.unique(RowIndex(rows).inverse, return_index=True, return_inverse=True)
        values, places = rows[np.sort(first), None], first.argsort().argsort()[inverse]
        if measure.design == "full" or kernel.is_exact:
            design = kernel.design(values, None)
        elif np.ndim(self.landmarks):  # type: ignore[arg-type]
            design = kernel.design(values, self.as_rows(self.landmarks)[:, None], fixed=True)
        else:
            design = kernel.design(values, sample_landmarks(values, measure.landmarks))
        pinned = self._changed(
            circuit=self._circuit.copy(),
            backend=backend if backend.noise else backend.name,
            instance=measure.instance,
            require_hardware=not backend.simulated,
            db=self._path,
        )
        return TrainingKernel(pinned, self._memory(kernel), design, places, columns)


def _outline(circuit: QuantumCircuit) -> object:
    """Copy a circuit so that it can be compared later. Qiskit cannot compare an amplitude encoding."""
    steps = [
        (step.qubits, list(step.params)) if step.name == AMPLITUDE_INSTRUCTION else step
        for step in circuit.copy().data
    ]
    return circuit.qubits[:], circuit.layout, steps


def _semidefinite(matrix: np.ndarray) -> np.ndarray:
    spectrum, vectors = np.linalg.eigh(matrix)
    factor = vectors * np.sqrt(spectrum.clip(0))
    return factor @ factor.T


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
