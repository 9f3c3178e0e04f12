"""The job file's `[learn]` table."""

from typing import Annotated, Literal

from pydantic import Field

from qnm_hw import limits
from qnm_hw.spec.base import Count, Flag, Number, Positive, Seed, Table

ExtrapolationMethod = Literal["linear", "richardson", "exponential"]


class Learn(Table):
    """How the counts are analysed, and the models trained and tested."""

    place = "under [learn]"

    extrapolation: ExtrapolationMethod = "linear"
    flips: Literal["auto", "on", "off"] | Annotated[int, Field(strict=True, ge=0, le=1000)] = "auto"
    kernel: Literal["exponential", "linear", "polynomial"] = "exponential"
    sigma: Annotated[Positive, Field(le=1e3)] = 3.0
    rounding: Annotated[Number, Field(ge=0, le=1e3)] | Literal["auto"] = "auto"
    offset: Annotated[Number, Field(ge=0, le=1e3)] = 0.1
    degree: Annotated[Count, Field(le=20)] = 3
    repeats: Annotated[Count, Field(le=limits.REPEATS)] = 2
    seed: Seed = 0
    baselines: Flag = False
