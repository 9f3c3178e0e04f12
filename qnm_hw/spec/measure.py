"""The job file's `[measure]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from qnm_hw import limits
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.spec.base import Count, Flag, Number, Positive, Table, one_of


class Measure(Table):
    """Where and how the states are measured."""

    place = "under [measure]"

    backend: str = "fake_fez"
    overlap: Annotated[str, one_of(OVERLAP_TESTS)] = "inversion"
    design: Literal["full", "landmarks"] = "full"
    landmarks: Annotated[Count, Field(le=limits.LANDMARKS)] | None = None
    tiles: Annotated[Count, Field(le=limits.TILES)] | Literal["auto"] = 1
    tile_gap: Annotated[int, Field(strict=True, ge=0, le=10)] = 1
    shots: Annotated[Count, Field(le=limits.SHOTS)] = 8192
    qpu_seconds: Annotated[Positive, Field(le=limits.QPU_SECONDS)] | None = None
    zne_scales: Annotated[
        tuple[Annotated[Number, Field(ge=1, le=limits.LARGEST_SCALE)], ...], Field(max_length=limits.SCALES)
    ] = (1.0, 3.0, 5.0)
    rounds: Annotated[Count, Field(le=limits.ROUNDS)] | Literal["auto"] = 1
    rep_delay_us: Annotated[Number, Field(ge=0, le=1e6)] | None = None
    noise: Literal["published", "rough"] = "published"
    qubits: Annotated[tuple[Annotated[int, Field(strict=True, ge=0)], ...], Field(min_length=1)] | None = None
    engine: Literal["auto", "sampler"] = "auto"
    mode: Literal["auto", "job", "batch", "session"] = "auto"
    account: str | None = None
    instance: str | None = None
    twirling: Flag | None = None
    dynamical_decoupling: Flag = False
    max_qpu_seconds: Positive = 600.0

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
