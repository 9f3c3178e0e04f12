"""The job file's `[data]` table."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from qnm_hw import limits
from qnm_hw.spec.base import Count, Flag, Number, Positive, Table

Parameter = Annotated[Number, Field(ge=0, le=1e6)]


class Data(Table):
    """Which states are measured, and their labels."""

    place = "under [data]"

    channel: Literal["amplitude_damping", "phase_damping"] | None = None
    range: tuple[Parameter, Parameter] | None = None
    time: Annotated[tuple[Annotated[Positive, Field(le=1e6)], ...], Field(min_length=1)] | None = None
    samples: Annotated[Count, Field(ge=2, le=limits.SAMPLES)] = 200
    values: Annotated[tuple[Parameter, ...], Field(min_length=2, max_length=limits.SAMPLES)] | None = None
    allow_ambiguous: Flag = False
    circuit: Path | None = None
    table: Path | None = None
    imported: str | None = None  # the counts file of a run that `qnm import` made
    label: str = "label"
    system_qubits: tuple[Annotated[int, Field(strict=True, ge=0)], ...] | None = None

    @field_validator("time", mode="before")
    @classmethod
    def _one_or_several(cls, time: Any) -> Any:
        return time if time is None or isinstance(time, list | tuple) else [time]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        own = given & {"circuit", "table", "label", "system_qubits"}
        if own and (built_in := given - own):
            raise ValueError(
                f"{min(built_in)} describes a built-in channel and {min(own)} a circuit of your own. "
                "Remove one of them."
            )
        if not (self.channel or self.imported or (self.circuit and self.table)):
            raise ValueError(
                'channel is missing. Add channel = "amplitude_damping" or "phase_damping", '
                "or give both circuit and table."
            )
        if self.values and given & {"range", "samples"}:
            raise ValueError("values takes the place of range and samples. Remove one or the other.")
        if self.values and (repeated := [x for x, n in Counter(self.values).items() if n > 1]):
            raise ValueError(
                f"values has {repeated[0]:g} twice. List each once; for more counts, raise shots."
            )
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError(f"range is {list(self.range)}. Give the smaller end first.")
        if self.time and (len(set(self.time)) < len(self.time) or len(self.time) > limits.TIMES):
            raise ValueError(f"time is {list(self.time)}. Give up to {limits.TIMES} different times.")
        return self
