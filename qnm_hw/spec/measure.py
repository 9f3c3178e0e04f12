"""The job file's `[measure]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from qnm_hw import limits
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.spec.base import ANY_CASE, Count, Flag, Keyed, Number, Positive, Table, one_of

Tiles = Annotated[Count, Field(le=limits.TILES)] | Literal["auto"]
Rounds = Annotated[Count, Field(le=limits.ROUNDS)] | Literal["auto"]
Scale = Annotated[Number, Field(ge=1, le=limits.LARGEST_SCALE)]
Qubits = Annotated[tuple[Annotated[int, Field(strict=True, ge=0)], ...], Field(min_length=1)]


class Measure(Table):
    """Where and how the states are measured."""

    place = "under [measure]"

    backend: Annotated[str, ANY_CASE] = Field(
        default="fake_fez", description="exact, aer, fake_*, ibm_* or least_busy."
    )
    overlap: Annotated[str, one_of(OVERLAP_TESTS), ANY_CASE] = Field(
        default="inversion", description="How two states are compared."
    )
    design: Annotated[Literal["full", "landmarks"], ANY_CASE] = Field(
        default="full", description="Measure all pairs, or each sample against a few landmarks."
    )
    landmarks: Annotated[Count, Field(le=limits.LANDMARKS)] | None = Field(
        default=None, description="How many landmarks."
    )
    tiles: Annotated[Tiles, ANY_CASE, Keyed(1)] = Field(
        default=1, description="Copies of the circuit side by side: a number, or auto."
    )
    tile_gap: Annotated[int, Field(strict=True, ge=0, le=10), Keyed(1)] = Field(
        default=1, description="Unused qubits between tiles."
    )
    shots: Annotated[Count, Field(le=limits.SHOTS)] = Field(
        default=8192, description="Executions of each circuit."
    )
    qpu_seconds: Annotated[Positive, Field(le=limits.QPU_SECONDS)] | None = Field(
        default=None, description="The QPU time to use, in place of shots."
    )
    zne_scales: Annotated[tuple[Scale, ...], Field(max_length=limits.SCALES), Keyed((1.0,))] = Field(
        default=(1.0, 3.0, 5.0), description="Noise scales, as in 1,3,5. 1 alone turns ZNE off."
    )
    rounds: Annotated[Rounds, ANY_CASE, Keyed(1)] = Field(
        default=1, description="Repetitions inside one execution: a number, or auto."
    )
    rep_delay_us: Annotated[Annotated[Number, Field(ge=0, le=1e6)] | None, Keyed(None)] = Field(
        default=None, description="The wait between executions, in place of the device's."
    )
    noise: Annotated[Literal["published", "rough"], ANY_CASE, Keyed("published")] = Field(
        default="published", description="The noise model of a simulation: published or rough."
    )
    qubits: Annotated[Qubits | None, Keyed(None)] = Field(default=None, description="The only qubits to use.")
    engine: Annotated[Literal["auto", "sampler"], ANY_CASE, Keyed("auto")] = Field(
        default="auto", description="sampler has Aer run every shot of a simulation."
    )
    mode: Annotated[Literal["auto", "job", "batch", "session"], ANY_CASE] = Field(
        default="auto", description="IBM's execution mode: auto, job, batch or session."
    )
    account: str | None = Field(default=None, description="The name of a saved IBM Quantum account.")
    instance: str | None = Field(default=None, description="The IBM instance to bill: its name or CRN.")
    twirling: Annotated[Flag | None, Keyed(False)] = Field(
        default=None, description="Pauli twirling; it is on with ZNE."
    )
    dynamical_decoupling: Annotated[Flag, Keyed(False)] = Field(
        default=False, description="Decouple idle qubits."
    )
    max_qpu_seconds: Positive = Field(default=600.0, description="The cap on billed time.")

    @property
    def test(self) -> OverlapTest:
        """The overlap test that `overlap` names."""
        return OVERLAP_TESTS[self.overlap]

    @property
    def twirls(self) -> bool:
        """Whether gates are twirled. Extrapolation needs noise that grows in step with the folds."""
        return len(self.zne_scales) > 1 if self.twirling is None else self.twirling

    @field_validator("zne_scales")
    @classmethod
    def _distinct_scales(cls, scales: tuple[float, ...]) -> tuple[float, ...]:
        if 1 not in scales or len(set(scales)) < len(scales):
            raise ValueError(
                f"{list(scales)} repeats a scale or lacks 1. "
                "Use different scales that include 1, such as [1, 3, 5], or [1] for no extrapolation."
            )
        return tuple(sorted(scales))

    @field_validator("qubits")
    @classmethod
    def _distinct_qubits(cls, qubits: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if qubits and len(set(qubits)) < len(qubits):
            raise ValueError(f"{list(qubits)!s:.60} names a qubit twice. List each once.")
        return qubits and tuple(sorted(qubits))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.qpu_seconds is not None and "shots" in self.model_fields_set:
            raise ValueError("shots and qpu_seconds both set the amount of measuring. Remove one of them.")
        if self.landmarks is not None and self.design != "landmarks":
            raise ValueError('landmarks has no effect on the full matrix. Add design = "landmarks".')
        return self
