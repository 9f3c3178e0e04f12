"""The classifier's training settings, validated, and the untrained model that they describe."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from qnm_hw import limits
from qnm_hw.classifier.encoding import AmplitudeEncoding, ChannelEncoding, Encoding, Width
from qnm_hw.classifier.gates import GEOMETRIES, MAX_GATES, build_gates
from qnm_hw.classifier.model import MAX_CLASSES, Model
from qnm_hw.classifier.objectives import measured_qubits
from qnm_hw.errors import InputError
from qnm_hw.spec import Count, Flag, Positive, Table, validated

MAX_TRAINING_AMPLITUDES = 2**27  # 1 GB
LEAST_BLOCKS, MOST_BLOCKS = 3, 12  # when they are chosen automatically


class TrainingSettings(Table):
    """The arguments that shape a model."""

    encoding: Literal["amplitude", "amplitude_damping", "phase_damping"] = Field(
        default="amplitude",
        description="amplitude for tables; amplitude_damping or phase_damping for that channel's angle.",
    )
    standardize: Flag = Field(
        default=True, description="Centre, scale and pad the features. Off, rows are only normalised."
    )
    environment: Flag = Field(default=True, description="Let the gates touch a channel's environment.")
    copies: Width = Field(
        default=1, description="Of the encoded state. The model is a polynomial of twice that degree."
    )
    structure: Any = Field(
        default="entangling",
        description="entangling (3n + 1 gates), chain (neighbours), or gates such as 'ry 0; crx 1 0'.",
    )
    blocks: Annotated[Count, Field(le=MAX_GATES)] | None = Field(
        default=None, description="Repeats of the structure; by default enough for the features and classes."
    )
    objective: Literal["logistic", "likelihood"] = Field(
        default="logistic", description="logistic or likelihood."
    )
    starts: Annotated[Count, Field(le=1_000)] = Field(default=4, description="Seeded starts.")
    max_iter: Annotated[Count, Field(le=1_000_000)] = Field(
        default=200, description="L-BFGS steps from each start."
    )
    training: Literal["statevector", "counts", "refine"] = Field(
        default="statevector",
        description="statevector, counts (on the backend), or refine (the first, then the second).",
    )
    measured_steps: Annotated[int, Field(strict=True, ge=0, le=10_000)] | None = Field(
        default=None, description="Adam's steps on counts: 100, or 20 to refine."
    )
    step_shots: Annotated[Count, Field(le=limits.SHOTS)] = Field(
        default=64, description="Shots in a measured step."
    )
    batch_size: Count = Field(default=16, description="Rows in a measured step.")
    learning_rate: Positive | None = Field(default=None, description="The first measured step, in radians.")

    @field_validator("structure")
    @classmethod
    def _name_or_gates(cls, structure: Any) -> Any:
        if not isinstance(structure, str | list | tuple):
            raise ValueError(f"{structure!r:.60} is neither one of {GEOMETRIES} nor a list of gates.")
        return structure

    def untrained_model(self, X: np.ndarray, classes: list[Any]) -> Model:
        """Fit the encoding to the rows, and build the circuit with all weights at 0."""
        if len(classes) < 2:
            raise InputError(
                f"Every row has the label {classes[0]!r}: one class. Training needs two or more."
            )
        if len(classes) > MAX_CLASSES:
            raise InputError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES}. Merge some.")
        measured = measured_qubits(len(classes))
        encoding: Encoding
        if self.encoding == "amplitude":
            encoding = AmplitudeEncoding.fit(X, self.copies, self.standardize, measured)
        else:
            encoding = ChannelEncoding.fit(X, self.encoding, self.environment, self.copies)
        encoding.check(X)
        if len(X) > (most := MAX_TRAINING_AMPLITUDES >> encoding.qubits):
            raise InputError(
                f"There are {len(X):,} training rows; on {encoding.qubits} qubits the limit is {most:,}. "
                "Use fewer rows, features or copies."
            )
        blocks = self.blocks or self._automatic_blocks(encoding, len(classes))
        gates = build_gates(self.structure, encoding.accessible, blocks, min(measured, encoding.accessible))
        described = {"classes": classes, "encoding": encoding, "gates": list(map(str, gates))}
        return validated(Model, {**described, "weights": [0] * len(gates), "offsets": [0] * len(classes)})

    def _automatic_blocks(self, encoding: Encoding, classes: int) -> int:
        """Choose enough blocks for about as many weights as a linear model has."""
        if self.structure not in GEOMETRIES or self.encoding != "amplitude" or encoding.qubits == 1:
            return 1
        per_block = len(build_gates(self.structure, encoding.qubits, 1, 0))
        return int(np.clip(np.ceil(encoding.features * (classes - 1) / per_block), LEAST_BLOCKS, MOST_BLOCKS))
