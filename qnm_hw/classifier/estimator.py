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
from qnm_hw.classifier.measuring import Measurer, Measuring
from qnm_hw.classifier.model import Model
from qnm_hw.classifier.results import Accuracies, ClassProbabilities
from qnm_hw.classifier.settings import TrainingSettings
from qnm_hw.classifier.training import Training
from qnm_hw.errors import InputError
from qnm_hw.measure.arguments import Reading, measure_from, without_login
from qnm_hw.measure.backend_objects import described
from qnm_hw.measure.backends import EXACT
from qnm_hw.measure.controls import Budget, Controls
from qnm_hw.mitigation.methods import RAW
from qnm_hw.pickling import PlainPickle, to_plain
from qnm_hw.reading import match_columns
from qnm_hw.reading.names import rows_as_frame
from qnm_hw.spec import Learn, Measure
from qnm_hw.spec.arguments import keep_settings, plain, table_from, takes_settings
from qnm_hw.store.database import DEFAULT_PATH

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from qnm_hw.measure.summary import PlanSummary

# A saved model keeps these. It never keeps a backend, a cap or a permission to spend.
_SAVED = (*TrainingSettings.model_fields, "zne_scales", "mitigation", "extrapolation", "random_state")


@takes_settings(Learn, without=Learn.model_fields.keys() - {"extrapolation"})
@takes_settings(Reading)
@takes_settings(Measure, without=["overlap", "design", "landmarks", "qpu_seconds"])
@takes_settings(TrainingSettings)
class CircuitCentricClassifier(ClassifierMixin, PlainPickle, BaseEstimator):
    """Encodes a row as a state, applies trained rotations, and reads the class off the first qubits.

    Args:
        random_state: The seed of the starts and the batches.
        backend: A name as in a job file, or a Qiskit backend as for `QuantumKernel`.
        zne_scales: By default [1, 3, 5], or [1] for a model that is trained from counts.
        db: The database of counts.
        yes, confirm: A device is used only with `yes`, or after `confirm` has accepted the plan. One
            `max_qpu_seconds` covers this estimator and its clones.
        verbose: Show the training's progress.
    """

    def __init__(
        self,
        *,
        random_state: Any = 0,
        backend: Any = "exact",
        zne_scales: Sequence[float] | None = None,
        db: str | Path = DEFAULT_PATH,
        yes: bool = False,
        confirm: Callable[[PlanSummary], bool] | None = None,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.random_state = random_state
        self.backend = backend
        self.zne_scales = zne_scales
        self.db = db
        self.yes = yes
        self.confirm = confirm
        self.verbose = verbose
        keep_settings(self, CircuitCentricClassifier, settings)
        self._budget = Budget()
        self._folder = Path.cwd()  # joblib's workers may have started in another one

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the rows of `X` and their classes `y`.

        Raises:
            InputError: A setting is not allowed, a value is missing, or there is only one class.
            QnmError: Training on a device was not approved, or would pass the cap.
        """
        training, classes = self._training(X, y)
        saved = {name: plain(getattr(self, name)) for name in _SAVED}
        if not isinstance(saved["structure"], str):
            saved["structure"] = training.model.gates[: len(saved["structure"])]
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

    def measure(self, X: ArrayLike) -> ClassProbabilities:
        """The chance that one shot gives each class, raw and mitigated, with standard errors."""
        rows = self._rows(X)
        measuring = self._measuring()
        if measuring.measure.backend == EXACT and not measuring.controls.require_hardware:
            exact = self.model_.probabilities(rows)
            found = ClassProbabilities(
                self.model_.without_noise(), {RAW.name: exact}, {RAW.name: np.zeros_like(exact)}, RAW.name
            )
        else:
            found = Measurer(self.model_, measuring)(rows, self.weights_[None])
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
        if self._settings().training == "statevector":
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
        copy = type(self)(**without_login(self.get_params(deep=False)))
        copy._budget, copy._folder = self._budget, self._folder
        return copy

    def __getstate__(self) -> dict[str, Any]:
        return to_plain(without_login(vars(self)))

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
        settings = self._settings()
        self._measuring()
        if settings.training != "statevector" and not isinstance(plain(self.random_state), int):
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
        model = settings.untrained_model(rows, list(map(plain, classes)))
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

    def _settings(self) -> TrainingSettings:
        return table_from(TrainingSettings, vars(self))

    def _measuring(self) -> Measuring:
        named, backend = described(self.backend)
        # A model trained from counts has learned the noise, so extrapolating would only triple its cost.
        measure, reading = measure_from(vars(self) | named, self._settings().training == "statevector")
        learn = table_from(Learn, {"extrapolation": vars(self)["extrapolation"]})
        if not isinstance(plain(self.yes), bool):
            raise InputError(f"yes: {self.yes!r} is not allowed. It must be True or False.")
        controls = Controls(
            yes=self.yes, confirm=self.confirm, require_hardware=reading.require_hardware, budget=self._budget
        )
        return Measuring(measure, reading, learn.extrapolation, backend, self._db_path, controls)

    def _measurer(self, model: Model) -> Measurer:
        return Measurer(model, self._measuring())


def _refuse_missing_values(rows: np.ndarray) -> None:
    if not (finite := np.isfinite(rows)).all():
        row, column = np.argwhere(~finite)[0].tolist()
        fault = "missing (NaN)" if np.isnan(rows[row, column]) else "infinite"
        raise RowError(row, f"the value in column {column} is {fault}. Fill it in or remove the row.")


def _refuse_missing_labels(y: ArrayLike) -> None:
    from pandas import isna

    if np.ndim(missing := isna(y)) == 1 and missing.any():
        raise RowError(int(missing.argmax()), "its label is missing (NaN). Fill it in or remove the row.")
