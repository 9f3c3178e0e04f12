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
from qnm_hw.mitigation.methods import MITIGATIONS
from qnm_hw.spec import Count, Flag, Positive, Seed, Table, validated
from qnm_hw.spec.base import one_of
from qnm_hw.spec.learn import ExtrapolationMethod

MAX_TRAINING_AMPLITUDES = 2**27  # 1 GB
LEAST_BLOCKS, MOST_BLOCKS = 3, 12  # when they are chosen automatically


class Reading(Table):
    """What measuring needs besides a job's `[measure]` table."""

    seed: Seed
    mitigation: Annotated[str, one_of(MITIGATIONS)] | None
    extrapolation: ExtrapolationMethod
    yes: Flag


class TrainingSettings(Table):
    """The arguments that shape a model. `CircuitCentricClassifier` explains each."""

    encoding: Literal["amplitude", "amplitude_damping", "phase_damping"]
    standardize: Flag
    environment: Flag
    copies: Width
    structure: Any
    blocks: Annotated[Count, Field(le=MAX_GATES)] | None
    objective: Literal["logistic", "likelihood"]
    starts: Annotated[Count, Field(le=1_000)]
    max_iter: Annotated[Count, Field(le=1_000_000)]
    training: Literal["statevector", "counts", "refine"]
    measured_steps: Annotated[int, Field(strict=True, ge=0, le=10_000)] | None
    step_shots: Annotated[Count, Field(le=limits.SHOTS)]
    batch_size: Count
    learning_rate: Positive | None

    @field_validator("structure")
    @classmethod
    def _name_or_gates(cls, structure: Any) -> Any:
        if not isinstance(structure, str | list | tuple):
            raise ValueError(f"{structure!r:.60} is neither one of {GEOMETRIES} nor a list of gates.")
        return structure

    def untrained_model(self, X: np.ndarray, classes: list[Any]) -> Model:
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
        """About as many weights as a linear model has."""
        if self.structure not in GEOMETRIES or self.encoding != "amplitude" or encoding.qubits == 1:
            return 1
        per_block = len(build_gates(self.structure, encoding.qubits, 1, 0))
        return int(np.clip(np.ceil(encoding.features * (classes - 1) / per_block), LEAST_BLOCKS, MOST_BLOCKS))
