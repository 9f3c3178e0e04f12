"""A trained classifier: plain values that are saved as JSON, and the circuit and decisions they define."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import softmax

from qnm_hw.classifier.encoding import Encoding
from qnm_hw.classifier.gates import Gate, append_gates, build_gates
from qnm_hw.classifier.objectives import measured_qubits, outcome_classes
from qnm_hw.classifier.simulator import Simulator, one_thread
from qnm_hw.errors import InputError
from qnm_hw.files import Inputs, read_file, write_file
from qnm_hw.spec import Positive, Table, validated

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_MODEL_BYTES = 10_000_000
MAX_CLASSES = 256
FAR = 10  # standard deviations; by Chebyshev's inequality, at most 1% of any distribution lies further
_AMPLITUDES_AT_ONCE = 2**22


class Model(Table):
    """What a model file holds."""

    format: Literal["qnm-hw classifier 1"] = "qnm-hw classifier 1"
    classes: Annotated[tuple[bool | int | float | str, ...], Field(min_length=2, max_length=MAX_CLASSES)]
    features: tuple[str, ...] | None = None  # the names of the columns, if they had any
    label: str = "label"
    encoding: Annotated[Encoding, Field(discriminator="kind")]
    gates: tuple[str, ...]
    weights: tuple[float, ...]
    offsets: tuple[float, ...]  # added to each class's probability before the largest is chosen
    noiseless_offsets: tuple[float, ...] | None = None  # where `offsets` have absorbed a backend's noise
    sharpness: Positive = 1.0
    trained_on: str = "statevector"  # or the backend whose counts trained it
    simulated: bool = True
    qpu_seconds: float = 0.0  # of training, as estimated
    samples: int = 0
    misses: int = 0  # among the training samples
    losses: tuple[float, ...] = ()
    settings: dict[str, Any] = Field(default_factory=dict)  # the estimator's arguments that shaped training

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sizes = {len(self.classes), len(self.offsets), len(self.noiseless_offsets or self.offsets)}
        if len(self.weights) != len(self.gate_list) or len(sizes) > 1:
            raise ValueError("there must be a weight for each gate and an offset for each class.")
        if self.features is not None and len(self.features) != self.encoding.features:
            raise ValueError("features and encoding do not agree.")
        if self.measured > self.encoding.accessible:
            raise ValueError(
                f"{len(self.classes)} classes need {self.measured} measured qubits, and the encoding gives "
                f"{self.encoding.accessible}. Use more copies."
            )
        return self

    @classmethod
    def load(cls, path: str | Path) -> Model:
        content = read_file(path, MAX_MODEL_BYTES, "Name a model that `qnm classifier fit` wrote.")
        try:
            document = json.loads(content)
            if not isinstance(document, dict) or "format" not in document:
                raise InputError("it has no 'format' key.")
            return validated(cls, document)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path} is not a model that `qnm classifier fit` or `save` wrote: {error}"
            ) from error

    def save(self, path: str | Path, inputs: Inputs = ()) -> Path:
        return write_file(path, self.model_dump_json(indent=1) + "\n", inputs)

    @property
    def measured(self) -> int:
        return measured_qubits(len(self.classes))

    @cached_property
    def gate_list(self) -> tuple[Gate, ...]:
        return build_gates(self.gates, self.encoding.accessible, 1, self.measured)

    def without_noise(self) -> Model:
        """The model to decide with where there is no gate or readout noise."""
        return self.model_copy(update={"offsets": self.noiseless_offsets or self.offsets})

    def simulator(self) -> Simulator:
        return Simulator(self.gate_list, self.encoding.qubits, self.measured)

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        """The noiseless chance that one shot gives each class."""
        simulator, weights = self.simulator(), np.array(self.weights)
        step = _AMPLITUDES_AT_ONCE >> self.encoding.qubits
        with one_thread():
            outcomes = [
                simulator.probabilities(weights, self.encoding.states(X[start : start + step]))
                for start in range(0, len(X), step)
            ]
        return np.vstack(outcomes) @ outcome_classes(len(self.classes))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The index of each row's class."""
        return (probabilities + self.offsets).argmax(axis=1)

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """The calibrated chance that a row belongs to each class."""
        return softmax(self.sharpness * (probabilities + self.offsets), axis=1)

    def circuit(self, values: Any = None, weights: Any = None, measure: bool = True) -> QuantumCircuit:
        """The encoding and the gates. What is not given stays a parameter vector, `x` or `w`."""
        from qiskit import QuantumCircuit
        from qiskit.circuit import ParameterVector

        encoding = self.encoding
        circuit = QuantumCircuit(encoding.qubits, self.measured if measure else 0, name="classifier")
        encoding.append(circuit, ParameterVector("x", encoding.columns) if values is None else values)
        append_gates(
            circuit, self.gate_list, ParameterVector("w", len(self.gates)) if weights is None else weights
        )
        if measure:
            circuit.measure(range(self.measured), range(self.measured))
        return circuit

    def range_notes(self, X: np.ndarray) -> list[str]:
        """Say which rows lie far outside the training rows, where the confidence means nothing."""
        distances = self.encoding.distances(X)
        # None of n training values can lie over sqrt(n) standard deviations from their mean.
        far = distances > max(np.sqrt(self.samples), FAR)
        if not far.any():
            return []
        row, column = np.argwhere(far)[0]
        name = repr(self.features[column]) if self.features else str(column)
        return [
            f"{far.any(axis=1).sum():,} of {len(X):,} rows lie far outside the training rows, so their "
            f"classes are guesses. In row {row + 1}, column {name} is {distances[row, column]:.3g} standard "
            "deviations from its mean. Check its unit, or train on such rows."
        ]

    def template_rows(self, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Values for `circuit()`, whose parameters sort `w` before `x`: each set of weights with each row."""
        values = self.encoding.values(X)
        rows = np.hstack([np.repeat(weights, len(X), axis=0), np.tile(values, (len(weights), 1))])
        return rows.round(12) + 0.0  # counts are found by these values, so their last bits must not vary
