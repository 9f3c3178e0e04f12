"""The circuit-centric classifier as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from qnm_hw.classifier.encoding import RowError
from qnm_hw.classifier.model import Model
from qnm_hw.classifier.results import Accuracies, Prediction
from qnm_hw.classifier.settings import Reading, TrainingSettings
from qnm_hw.classifier.training import Training
from qnm_hw.errors import InputError
from qnm_hw.measure.controls import Budget, Controls
from qnm_hw.mitigation.methods import MITIGATIONS, RAW
from qnm_hw.reading import match_columns
from qnm_hw.reading.names import rows_as_frame
from qnm_hw.spec import Measure, T, validated
from qnm_hw.store.database import DEFAULT_PATH

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qnm_hw.classifier.measuring import Measurer
    from qnm_hw.measure.summary import PlanSummary

# A saved model keeps these. It never keeps a backend, a cap or a permission to spend.
_SAVED = (*TrainingSettings.model_fields, "zne_scales", "mitigation", "extrapolation", "random_state")


class CircuitCentricClassifier(ClassifierMixin, BaseEstimator):
    """Encodes a row as a state, applies trained rotations, and reads the class off the first qubits.

    The circuit:
        encoding: "amplitude" for tables. With "amplitude_damping" or "phase_damping", X is the angle θ of
            that channel's circuit, and `environment` says whether the gates may touch its environment.
        standardize: centre and scale each feature and add a constant pad. Off, rows are only normalised.
        copies: of the encoded state; the model is a polynomial of degree 2 * copies in its amplitudes.
        structure: "entangling" (3n + 1 gates), "chain" (neighbours only), or gates such as "ry 0; crx 1 0".
        blocks: repeats of the structure; by default enough for the features and classes.
    Training:
        objective: "logistic" or "likelihood".
        training: "statevector", "counts" (on `backend`), or "refine" (the first, then the second).
        starts, max_iter, random_state: seeded starts, and L-BFGS steps for each on the statevector.
        measured_steps, step_shots, batch_size, learning_rate: Adam on counts.
    Measuring, as in a job file:
        backend, shots, tiles, rounds, qubits, noise, zne_scales, extrapolation, seed, account, instance, db.
        mitigation: "raw", "readout" or "zne"; by default the fullest that was measured.
        yes, confirm: a device is used only with `yes`, or after `confirm` has accepted the plan.
        max_qpu_seconds: one cap on all that this estimator and its clones send.
    """

    def __init__(
        self,
        *,
        encoding: str = "amplitude",
        standardize: bool = True,
        environment: bool = True,
        copies: int = 1,
        structure: str | Sequence[Any] = "entangling",
        blocks: int | None = None,
        objective: str = "logistic",
        training: str = "statevector",
        starts: int = 4,
        max_iter: int = 200,
        measured_steps: int | None = None,
        step_shots: int = 64,
        batch_size: int = 16,
        learning_rate: float | None = None,
        random_state: Any = 0,
        backend: str = "exact",
        shots: int = 8192,
        tiles: int | str = 1,
        rounds: int | str = 1,
        qubits: Sequence[int] | None = None,
        noise: str = "published",
        zne_scales: Sequence[float] | None = None,
        mitigation: str | None = None,
        extrapolation: str = "linear",
        seed: int = 7,
        account: str | None = None,
        instance: str | None = None,
        db: str | Path = DEFAULT_PATH,
        max_qpu_seconds: float = 600.0,
        yes: bool = False,
        confirm: Callable[[PlanSummary], bool] | None = None,
        require_hardware: bool = False,
        verbose: bool = False,
    ) -> None:
        self.encoding = encoding
        self.standardize = standardize
        self.environment = environment
        self.copies = copies
        self.structure = structure
        self.blocks = blocks
        self.objective = objective
        self.training = training
        self.starts = starts
        self.max_iter = max_iter
        self.measured_steps = measured_steps
        self.step_shots = step_shots
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.backend = backend
        self.shots = shots
        self.tiles = tiles
        self.rounds = rounds
        self.qubits = qubits
        self.noise = noise
        self.zne_scales = zne_scales
        self.mitigation = mitigation
        self.extrapolation = extrapolation
        self.seed = seed
        self.account = account
        self.instance = instance
        self.db = db
        self.max_qpu_seconds = max_qpu_seconds
        self.yes = yes
        self.confirm = confirm
        self.require_hardware = require_hardware
        self.verbose = verbose
        self._budget = Budget()
        self._folder = Path.cwd()  # joblib's workers may have started in another one

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the rows of `X` and their classes `y`.

        Raises:
            InputError: A setting is not allowed, a value is missing, or there is only one class.
            QnmError: Training on a device was not approved, or would pass the cap.
        """
        training, classes = self._training(X, y)
        saved = {name: _plain(getattr(self, name)) for name in _SAVED}
        if not isinstance(self.structure, str):
            saved["structure"] = training.model.gates[: len(self.structure)]
        if not isinstance(saved["random_state"], int):
            saved["random_state"] = None
        names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        self._adopt(training.run().model_copy(update={"features": names, "settings": saved}), classes)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row. A data frame's columns are found by name."""
        indices = self.measure(X).indices()
        return self.classes_[indices]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Calibrated chances of each class, which agree with `predict`. `measure` gives the circuit's own."""
        return self.measure(X).confidence()

    def measure(self, X: ArrayLike) -> Prediction:
        """The chance that one shot gives each class, raw and mitigated, with standard errors."""
        rows = self._rows(X)
        if self._measuring()[0].backend == "exact" and not self.require_hardware:
            exact = self.model_.probabilities(rows)
            found = Prediction(
                self.model_.without_noise(), {RAW.name: exact}, {RAW.name: np.zeros_like(exact)}, RAW.name
            )
        else:
            found = self._measurer(self.model_)(rows, self.weights_[None])
        return replace(found, notes=[*found.notes, *self.model_.range_notes(rows)])

    def evaluate(self, X: ArrayLike, y: ArrayLike) -> Accuracies:
        """Raw against mitigated accuracy, from one measurement."""
        rows, given = self._rows(X), column_or_1d(y).tolist()
        if len(given) != len(rows):
            raise InputError(f"X has {len(rows):,} rows and y {len(given):,}. Give one label for each row.")
        places = {label: place for place, label in enumerate(self.model_.classes)}
        labels = np.array([places.get(label, -1) for label in given])
        if labels[row := int(labels.argmin())] < 0:
            raise RowError(row, f"the model has no class {given[row]!r}. It knows {list(places)[:10]}.")
        return Accuracies(self.measure(X), labels)

    def plan(self, X: ArrayLike) -> PlanSummary:
        """What predicting these rows would cost. Nothing is submitted or stored."""
        rows = self._rows(X)
        return self._measurer(self.model_).plan(rows, self.weights_[None]).summary()

    def plan_fit(self, X: ArrayLike, y: ArrayLike) -> PlanSummary:
        """The most that training from counts would cost. Nothing is submitted or stored."""
        if self.training == "statevector":
            raise InputError(
                'Training on the statevector costs no QPU time. Set training to "counts" or "refine".'
            )
        return clone(self)._training(X, y)[0].plan()

    def to_circuit(self, x: ArrayLike | None = None, measure: bool = True) -> QuantumCircuit:
        """The trained circuit for one row. Without a row, its parameters take a row of `encode(X)`."""
        check_is_fitted(self)
        values = None if x is None else self.encode(x if np.ndim(x) == 2 else np.reshape(x, (1, -1)))
        if values is not None and len(values) != 1:
            raise InputError(
                f"A circuit holds one row, not {len(values)}. Bind `encode(X)` to `to_circuit()`."
            )
        return self.model_.circuit(None if values is None else values[0], self.weights_, measure)

    def to_qasm(self, x: ArrayLike | None = None) -> str:
        """`to_circuit` as OpenQASM 3."""
        from qiskit import qasm3

        return qasm3.dumps(self.to_circuit(x))

    def encode(self, X: ArrayLike) -> np.ndarray:
        """The angles that prepare each row's state."""
        rows = self._rows(X)
        return self.model_.encoding.values(rows)

    def save(self, path: str | Path) -> None:
        """Write the trained model as JSON, which `load` reads."""
        check_is_fitted(self)
        self.model_.save(path, [self._db_path])

    @classmethod
    def load(cls, path: str | Path, **measuring: Any) -> Self:
        """A saved model, ready to predict. Keywords such as `backend` and `shots` say where."""
        model = Model.load(path)
        loaded = cls(**{name: model.settings[name] for name in _SAVED if name in model.settings} | measuring)
        loaded._adopt(model, np.array(model.classes))
        loaded.n_features_in_ = model.encoding.features
        if model.features:
            loaded.feature_names_in_ = np.array(model.features, dtype=object)
        return loaded

    def __sklearn_clone__(self) -> Self:
        """Give a clone the same cap and database, so that a grid search multiplies neither."""
        copy = super().__sklearn_clone__()
        copy._budget, copy._folder = self._budget, self._folder
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def _db_path(self) -> Path:
        return self._folder / Path(self.db).expanduser()

    def _adopt(self, model: Model, classes: np.ndarray) -> None:
        self.model_, self.classes_ = model, classes
        self.weights_, self.loss_curve_ = np.array(model.weights), np.array(model.losses)
        self.bias_ = model.offsets[1] if len(classes) == 2 else np.array(model.offsets)
        self.n_iter_ = len(model.losses)

    def _training(self, X: ArrayLike, y: ArrayLike) -> tuple[Training, np.ndarray]:
        settings = self._validated(TrainingSettings)
        self._measuring()
        if settings.training != "statevector" and not isinstance(_plain(self.random_state), int):
            raise InputError(
                f"random_state is {self.random_state!r}. Training from counts needs a whole number, "
                "so that an interrupted training asks for the same circuits and is not paid for twice."
            )
        _refuse_missing_labels(y)
        try:
            rows, targets = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
            check_classification_targets(targets)
            random = check_random_state(self.random_state)
        except ValueError as error:
            raise InputError(str(error)) from error
        _refuse_missing_values(rows)
        classes, labels = np.unique(targets, return_inverse=True)
        model = settings.untrained_model(rows, list(map(_plain, classes)))
        return Training(model, settings, rows, labels, random, self.verbose, self._measurer), classes

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = rows_as_frame(X, self.model_.features or ())
        if (names := self.model_.features) and hasattr(X, "iloc") and X.ndim == 2:
            with suppress(InputError):  # scikit-learn then says which names differ
                X = X.iloc[:, match_columns(X.columns, names, "X")].set_axis(names, axis=1)
        try:
            rows = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)
        except ValueError as error:
            raise InputError(str(error)) from error
        _refuse_missing_values(rows)
        self.model_.encoding.check(rows)
        return rows

    def _validated(self, table: type[T], **fixed: Any) -> T:
        given = {name: getattr(self, name) for name in table.model_fields if name in vars(self)}
        return validated(table, {name: _plain(value) for name, value in (given | fixed).items()})

    def _measuring(self) -> tuple[Measure, Reading]:
        reading = self._validated(Reading)
        extrapolates = reading.mitigation is not None and MITIGATIONS[reading.mitigation].extrapolates
        # A model trained from counts has learned the noise, so extrapolating would only triple its cost.
        usual = [1, 3, 5] if self.training == "statevector" or extrapolates else [1]
        measure = self._validated(Measure, zne_scales=usual if self.zne_scales is None else self.zne_scales)
        if extrapolates and len(measure.zne_scales) < 2:
            raise InputError(
                f'mitigation "{reading.mitigation}" needs several zne_scales, such as [1, 3, 5].'
            )
        return measure, reading

    def _measurer(self, model: Model) -> Measurer:
        from qnm_hw.classifier.measuring import Measurer

        measure, reading = self._measuring()
        controls = Controls(
            yes=reading.yes,
            confirm=self.confirm,
            require_hardware=self.require_hardware,
            budget=self._budget,
        )
        return Measurer(model, measure, reading, self._db_path, controls)


def _plain(value: Any) -> Any:
    """Grid searches pass NumPy's numbers."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _refuse_missing_values(rows: np.ndarray) -> None:
    if not (finite := np.isfinite(rows)).all():
        row, column = np.argwhere(~finite)[0].tolist()
        fault = "missing (NaN)" if np.isnan(rows[row, column]) else "infinite"
        raise RowError(row, f"the value in column {column} is {fault}. Fill it in or remove the row.")


def _refuse_missing_labels(y: ArrayLike) -> None:
    from pandas import isna

    if np.ndim(missing := isna(y)) == 1 and missing.any():
        raise RowError(int(missing.argmax()), "its label is missing (NaN). Fill it in or remove the row.")
