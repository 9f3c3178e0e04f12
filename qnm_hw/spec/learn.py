"""The job file's `[learn]` table."""

from typing import Annotated, Literal

from pydantic import Field

from qnm_hw import limits
from qnm_hw.spec.base import ANY_CASE, Count, Flag, Number, Positive, Seed, Table


class Learn(Table):
    """How the counts are analysed, and the models trained and tested."""

    place = "under [learn]"

    extrapolation: Annotated[Literal["linear", "richardson", "exponential"], ANY_CASE] = Field(
        default="linear", description="ZNE's fit: linear, richardson or exponential."
    )
    flips: Literal["auto", "on", "off"] | Annotated[int, Field(strict=True, ge=0, le=1000)] = Field(
        default="auto", description="Bit flips to tolerate: auto, on, off or a number."
    )
    kernel: Annotated[Literal["exponential", "linear", "polynomial"], ANY_CASE] = Field(
        default="exponential", description="The function of the overlap: exponential, linear or polynomial."
    )
    sigma: Annotated[Positive, Field(le=1e3)] = Field(
        default=3.0, description="The exponential kernel's constant."
    )
    rounding: Annotated[Number, Field(ge=0, le=1e3)] | Literal["auto"] = Field(
        default="auto", description="Of the exponential kernel's peak: auto, or a number."
    )
    offset: Annotated[Number, Field(ge=0, le=1e3)] = Field(
        default=0.1, description="The linear and polynomial kernels' constant."
    )
    degree: Annotated[Count, Field(le=20)] = Field(default=3, description="The polynomial kernel's degree.")
    repeats: Annotated[Count, Field(le=limits.REPEATS)] = Field(
        default=2, description="Repeats of five-fold testing."
    )
    seed: Seed = Field(default=0, description="The seed of the splits.")
    baselines: Flag = Field(default=False, description="Also measure Bloch vectors, and train on them.")
    gamma: Annotated[Positive, Field(le=1e6)] | Literal["auto"] = Field(
        default="auto", description="The projected kernel's constant: auto, or a number."
    )
