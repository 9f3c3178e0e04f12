"""The overlap kernel of any parameterised circuit, in scikit-learn's manner."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from sklearn.base import BaseEstimator

from qnm_hw.errors import InputError
from qnm_hw.hashing import RowIndex, positions
from qnm_hw.kernel.advice import affordable, cheaper_plan
from qnm_hw.kernel.features import TrainableParameters, as_numbers, column_names, parameter_rows
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.kernel.memory import KernelMemory
from qnm_hw.kernel.opening import SharedByClones
from qnm_hw.kernel.pairs import sample_landmarks
from qnm_hw.kernel.projected import ProjectedGram
from qnm_hw.kernel.trained import TrainingKernel
from qnm_hw.measure.arguments import Reading, without_login
from qnm_hw.measure.backend_objects import described
from qnm_hw.measure.backends import Backend, choose_backend
from qnm_hw.measure.planning import make_plan
from qnm_hw.measure.request import Request
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.pickling import PlainPickle, to_plain
from qnm_hw.reading.names import rows_as_frame
from qnm_hw.spec import Learn, Measure, validated
from qnm_hw.spec.arguments import keep_settings, table_from, takes_settings
from qnm_hw.store.database import DEFAULT_PATH
from qnm_hw.text import origin

Circuit: TypeAlias = QuantumCircuit | Callable[[int], QuantumCircuit]
_LEARN = ("extrapolation", "flips", "gamma")  # the keys of `[learn]` that turn counts into a kernel


@takes_settings(Learn, without=Learn.model_fields.keys() - _LEARN)
@takes_settings(Reading)
@takes_settings(Measure, without=["qpu_seconds"])
class QuantumKernel(TrainableParameters, PlainPickle, BaseEstimator):
    """Tr[ρσ] between the states that a circuit prepares on its system qubits. A pair is measured once.

    With `overlap="projected"` it is exp(-gamma Σ |r - r′|²) over those qubits' Bloch vectors, which take
    three circuits for each state and none for a pair.

    Args:
        circuit: A parameterised circuit, or a function that builds one for a number of features.
        system_qubits: The qubits whose states are compared; by default all.
        backend: A name as in a job file, a fake backend, an `AerSimulator` or an `IBMBackend`.
        db: The database of counts. A relative name belongs to the folder in which the kernel is made.
        mitigation: "raw", "readout", "zne", or "mitiq" for Mitiq's ZNE without this package's corrections.
        zne_scales: The noise scales to measure; by default [1], or [1, 3, 5] for "zne".
        gamma: The projected kernel's constant. Changing it measures nothing.
        landmarks: With `design="landmarks"`, how many, or an array of states.
        max_qpu_seconds: The cap on this kernel and all its clones together. Without it no device is used.
        feature_map: Another name for `circuit`, as in qiskit-machine-learning.
        training_parameters: The circuit's parameters that are no features. See `assign_training_parameters`.
        enforce_psd: Remove the negative eigenvalues from the matrix of `evaluate(X)`.
    """

    def __init__(
        self,
        circuit: Circuit | None = None,
        system_qubits: Sequence[int] | None = None,
        *,
        backend: Any = Measure.model_fields["backend"].default,
        db: str | Path = DEFAULT_PATH,
        mitigation: str = "readout",
        zne_scales: Sequence[float] | None = None,
        gamma: float = 1.0,
        landmarks: int | ArrayLike | None = None,
        max_qpu_seconds: float | None = None,
        feature_map: Circuit | None = None,
        training_parameters: Sequence[Parameter] | None = None,
        enforce_psd: bool = False,
        **settings: Any,
    ) -> None:
        if circuit is not None and feature_map is not None and circuit is not feature_map:
            raise InputError("circuit and feature_map are two names for one argument. Give one of them.")
        self.circuit = feature_map if circuit is None else circuit
        self.system_qubits = system_qubits
        self.backend = backend
        self.db = db
        self.mitigation = mitigation
        self.zne_scales = zne_scales
        self.gamma = gamma
        self.landmarks = landmarks
        self.max_qpu_seconds = max_qpu_seconds
        self.training_parameters = training_parameters
        self.enforce_psd = enforce_psd
        keep_settings(self, QuantumKernel, settings)
        self._folder = Path.cwd()  # joblib's workers may have started in another one
        self._shared = SharedByClones()

    def __sklearn_clone__(self) -> Self:
        """Give a clone that shares the cap and the stored entries, and holds no token."""
        return self._changed(**without_login(vars(self)))

    def __getstate__(self) -> dict[str, Any]:
        return to_plain(without_login(vars(self)))

    @property
    def feature_map(self) -> Circuit | None:
        return self.circuit

    @feature_map.setter
    def feature_map(self, circuit: Circuit) -> None:
        self.circuit = circuit

    @property
    def feature_parameters(self) -> list[Parameter]:
        """The parameters that a table of samples gives values to, in the order of its columns."""
        if callable(self.circuit):
            raise InputError("A function builds this kernel's circuit, so it takes any number of features.")
        return [p for p in self._circuit.parameters if p.name not in self._training_names]

    @property
    def num_features(self) -> int:
        """How many columns a table of samples has."""
        return len(self.feature_parameters)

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
        X = x_vec if X is None else X
        Y = y_vec if Y is None else Y
        kernel = self._built_for(X)
        measured = kernel.measured()
        left, right = kernel._both_sides(measured, X, Y)
        if not len(right):
            nothing = np.empty((len(left), 0))
            return (nothing, nothing) if return_stderr else nothing
        _warn_of_fallback(measured.source.backend)
        if not denoise and not measured.uses_landmarks:
            overlaps, errors = kernel._as_measured(measured, left, right)
        elif return_stderr:
            raise InputError('return_stderr is for pairs as they were measured: design="full", no denoise.')
        else:
            overlaps = kernel._with_training(measured, right, None).block(left, denoise)
        if self.enforce_psd and np.array_equal(left, right):
            overlaps = _semidefinite(overlaps)
        return (overlaps, errors) if return_stderr else overlaps

    def features(self, X: ArrayLike, *, return_stderr: bool = False) -> Any:
        """Give each system qubit's Bloch vector, measuring the states that are not stored.

        Returns:
            An array shaped (rows of X, qubits, 3) with x, y and z, or that and its standard errors.

        Raises:
            InputError: The kernel is not projected. Otherwise as `evaluate`.
        """
        kernel = self._built_for(X)
        measured = kernel.measured()
        if measured.source.measure.test.pairwise:
            raise InputError('features gives Bloch vectors, which only overlap="projected" measures.')
        design = measured.design(kernel.rows_of(measured, X)[:, None], None)
        _warn_of_fallback(measured.source.backend)
        gram, mitigation = kernel._memory(measured).mitigated(measured, design, self.mitigation)
        assert isinstance(gram, ProjectedGram)
        vectors, errors = (array[:, 0].swapaxes(1, 2) for array in gram.vectors(mitigation))
        return (vectors, errors) if return_stderr else vectors

    def plan(
        self, X: ArrayLike, Y: ArrayLike | None = None, *, qpu_seconds: float | None = None
    ) -> PlanSummary:
        """Give the cost of what `evaluate(X, Y)` would measure now. Nothing is submitted or stored.

        Args:
            X, Y: As for `evaluate`.
            qpu_seconds: A budget to find the shots for; by default `max_qpu_seconds`, with its margin.

        Returns:
            The cost. Its `saving` has settings that cost several times less, and `affordable` the shots.
        """
        kernel = self._built_for(X)
        measured = kernel.measured()
        left, right = kernel._both_sides(measured, X, Y)
        if not len(right):
            raise InputError("Y has no rows, so nothing would be measured. Leave it out to plan X alone.")
        budget = table_from(Measure, {"qpu_seconds": qpu_seconds}).qpu_seconds or self.max_qpu_seconds

        def request_of(other: MeasuredKernel) -> Request:
            memory = kernel._memory(other)
            if other is not measured:  # settings that are only costed share nothing that has been read
                memory = KernelMemory(memory.learn)
            if not other.uses_landmarks:
                return memory.request(other, other.between(left, right))
            return memory.request(other, kernel._with_training(other, right, None).with_states(left))

        plan = make_plan(request_of(measured))
        saving, cheaper = cheaper_plan(measured, request_of, plan) or (None, None)
        options = [(plan, {}), *([(cheaper, saving.settings)] if saving and cheaper else [])]
        fits = [
            affordable(measured, request_of, option, settings, budget, is_cap=not qpu_seconds)
            for option, settings in options
            if budget and option.purchase
        ]
        return replace(plan.summary(), saving=saving, affordable=fits)

    def trained_on(self, X: np.ndarray, columns: Sequence[str] | None) -> TrainingKernel:
        """Bind the kernel to its present backend and to training rows, whose `columns` may be named."""
        kernel = self._built_for(X)
        measured = kernel.measured()
        _warn_of_fallback(measured.source.backend)
        return kernel._with_training(measured, kernel.rows_of(measured, X, columns), columns)

    def measured(self) -> MeasuredKernel:
        """Check the arguments as they are now, and give the measured kernel that they describe."""
        return self._shared.kernel(self._circuit, self._path, vars(self))

    def rows_of(self, measured: MeasuredKernel, X: Any, columns: Sequence[str] | None = None) -> np.ndarray:
        """Turn a table of features, whose `columns` may have names, into rows of the circuit's values."""
        X = rows_as_frame(X)
        names = column_names(X) if columns is None else list(columns)
        rows = parameter_rows(X, names, self._circuit, self._trained_values(self._circuit))
        return measured.family.encoded(rows)

    def _both_sides(self, measured: MeasuredKernel, X: Any, Y: Any) -> tuple[np.ndarray, np.ndarray]:
        left = self.rows_of(measured, X)
        if Y is None:
            return left, left
        if not np.asarray(Y, dtype=object).size:
            return left, left[:0]
        Y = rows_as_frame(Y)
        first, second = column_names(rows_as_frame(X)), column_names(Y)
        if first != second and set(first) == set(second) and len(first) == self.num_features:
            Y = Y[first]  # even if they are not the parameters' names, they say which columns belong together
        return left, self.rows_of(measured, Y)

    @property
    def _path(self) -> Path:
        if not isinstance(self.db, str | Path) or self.db in ("", ":memory:"):
            raise InputError(f'db: {self.db!r} is not allowed. Name a file for the counts, such as "qnm.db".')
        return (self._folder / Path(self.db).expanduser()).resolve()

    @property
    def _circuit(self) -> QuantumCircuit:
        if not isinstance(self.circuit, QuantumCircuit):
            raise InputError(
                f"circuit: expected a Qiskit QuantumCircuit, not {type(self.circuit).__name__}. "
                "Give one with parameters, such as zz_feature_map(2)."
            )
        return self.circuit

    def _built_for(self, X: Any) -> Self:
        """Give this kernel or, if a function makes its circuit, a clone built for these features."""
        if not callable(self.circuit):
            return self
        features = np.atleast_1d(as_numbers(X)).shape[-1]
        return self._changed(circuit=self._shared.circuit(self.circuit, features))

    def _changed(self, **arguments: Any) -> Self:
        clone = copy.copy(self)
        for name, value in arguments.items():
            setattr(clone, name, value)
        return clone

    def _backend(self) -> Backend:
        if not callable(self.circuit):
            return self.measured().source.backend
        named, backend = described(self.backend)
        measure = validated(Measure, {**named, "account": vars(self)["account"]})
        return backend or choose_backend(measure, table_from(Reading, vars(self)).require_hardware)

    def _memory(self, measured: MeasuredKernel) -> KernelMemory:
        return self._shared.memory(measured, table_from(Learn, {key: vars(self)[key] for key in _LEARN}))

    def _as_measured(
        self, measured: MeasuredKernel, left: np.ndarray, right: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        shape = len(left), len(right)
        if measured.has_exact_overlaps:
            return measured.exact(left, right), np.zeros(shape)
        design = measured.between(left, right)
        gram, mitigation = self._memory(measured).mitigated(measured, design, self.mitigation)
        if isinstance(gram, ProjectedGram):
            return gram.measured(mitigation, slice(len(left)), slice(-len(right), None))
        if not design.is_listed:
            return gram.measured(mitigation)
        entries = gram.estimates[mitigation]
        return entries.value.reshape(shape), entries.stderr.reshape(shape)

    def _with_training(
        self, measured: MeasuredKernel, rows: np.ndarray, columns: Sequence[str] | None
    ) -> TrainingKernel:
        backend, measure = measured.source.backend, measured.source.measure
        # The states keep the order in which they first occur, as an export then shows them.
        _, first = np.unique(RowIndex(rows).inverse, return_index=True)
        values = rows[np.sort(first), None]
        if not measured.uses_landmarks or measured.is_exact:
            design = measured.design(values, None)
        elif np.ndim(self.landmarks):  # type: ignore[arg-type]
            design = measured.design(values, self.rows_of(measured, self.landmarks)[:, None], fixed=True)
        else:
            design = measured.design(values, sample_landmarks(values, measure.landmarks))
        pinned = self._changed(
            circuit=self._circuit.copy(),
            backend=backend if backend.noise else backend.name,
            instance=measure.instance,
            require_hardware=not backend.simulated,
            db=self._path,
        )
        return TrainingKernel(pinned, self._memory(measured), design, positions(rows, values), columns)


def _semidefinite(matrix: np.ndarray) -> np.ndarray:
    spectrum, vectors = np.linalg.eigh(matrix)
    factor = vectors * np.sqrt(spectrum.clip(0))
    return factor @ factor.T


def _warn_of_fallback(backend: Backend) -> None:
    if backend.stands_in_for:
        warnings.warn(
            f"No IBM Quantum account is set up, so {backend.stands_in_for} is simulated on {backend.name}. "
            "require_hardware=True refuses that.",
            stacklevel=3,
        )
