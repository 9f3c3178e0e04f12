"""The job file's `[data]` table."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, WrapValidator, field_serializer, field_validator, model_validator

from qnm_hw import limits
from qnm_hw.errors import suggest
from qnm_hw.physics.baths import BATHS
from qnm_hw.physics.baths.base import Bath
from qnm_hw.physics.baths.family import BathFamily
from qnm_hw.physics.baths.function import function_bath
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.reading.sources import HeldFrame
from qnm_hw.spec.base import ANY_CASE, Count, Flag, Number, Positive, Table, one_of

LARGEST = 1e6  # of a parameter or a time, in the bath's own units
FUNCTION = "function "  # with its name, what is stored in place of a Python function
VARYING_PARAMETERS = 6  # the 64 corners of their ranges are a third of the usual samples

Value = Annotated[Number, Field(ge=-LARGEST, le=LARGEST)]
Time = Annotated[Positive, Field(le=LARGEST)]


def _frame_or_path(value: Any, as_path: Callable[[Any], Path]) -> Path | HeldFrame:
    if isinstance(value, HeldFrame):
        return value
    return HeldFrame(value) if hasattr(value, "columns") else as_path(value)


# In a dictionary of settings, a data frame may stand for the file.
TableFile = Annotated[
    Path,
    WrapValidator(_frame_or_path),
    PlainSerializer(lambda table, info: str(table) if info.mode_is_json() else table),
]


class Data(Table):
    """Which states are measured, and their labels."""

    place = "under [data]"

    channel: Annotated[str, one_of(CHANNELS), ANY_CASE] | None = None
    bath: Annotated[str | Callable[..., Any] | None, ANY_CASE] = None
    range: tuple[Value, Value] | None = None
    ranges: dict[str, tuple[Value, Value]] | None = None
    span: Time | None = None
    curves: TableFile | None = None
    time: Annotated[tuple[Time, ...], Field(min_length=1)] | None = None
    samples: Annotated[Count, Field(ge=2, le=limits.SAMPLES)] = 200
    values: Annotated[tuple[Value, ...], Field(min_length=2, max_length=limits.SAMPLES)] | None = None
    allow_ambiguous: Flag = False
    circuit: Path | None = None
    table: TableFile | None = None
    imported: str | None = None  # the counts file of a run that `qnm import` made
    label: str = "label"
    classes: Flag | None = None  # by default, text and a few whole numbers are classes
    scale: Annotated[Positive, Field(le=LARGEST)] = 1.0  # multiplies the table's features: the bandwidth
    system_qubits: tuple[Annotated[int, Field(strict=True, ge=0)], ...] | None = None

    @property
    def baths(self) -> BathFamily | None:
        """The baths that the job draws its samples from. None for curves, a circuit or imported counts."""
        if self.channel is None or self.curves:
            return None
        bath = self._bath(self.channel)
        if self.ranges:
            return BathFamily(bath, {p.name: (p.default, p.default) for p in bath.parameters} | self.ranges)
        chosen = (min(self.values), max(self.values)) if self.values else self.range
        return BathFamily(bath, {p.name: chosen or p.standard for p in bath.parameters})

    @property
    def times(self) -> tuple[float, ...]:
        """The times at which each bath is measured: the job's, or else the bath's standard ones."""
        baths = self.baths
        return self.time or (baths.bath.times if baths else ())

    @property
    def files(self) -> dict[str, Path]:
        """The files that the table names, by their keys."""
        return {
            key: path
            for key in ("circuit", "table", "curves")
            if isinstance(path := getattr(self, key), Path)
        }

    @property
    def lacks_function(self) -> bool:
        """Whether the bath is a Python function of which only the name was stored."""
        return isinstance(self.bath, str) and self.bath.startswith(FUNCTION)

    def in_folder(self, folder: Path) -> Self:
        """Give the same table, with its file names relative to the folder."""
        return self.changed(**{key: folder / path for key, path in self.files.items()})

    def _bath(self, channel: str) -> Bath:
        if callable(self.bath) or self.lacks_function:
            function = self.bath if callable(self.bath) else None
            return function_bath(channel, function, self.ranges or (), self.span or 0.0)
        return BATHS[self.bath or CHANNELS[channel].default_bath]

    @field_serializer("bath", when_used="json")
    def _function_by_name(self, bath: str | Callable[..., Any] | None) -> str | None:
        return FUNCTION + getattr(bath, "__name__", type(bath).__name__) if callable(bath) else bath

    @field_validator("time", mode="before")
    @classmethod
    def _one_or_several(cls, time: Any) -> Any:
        return time if time is None or isinstance(time, list | tuple) else [time]

    @field_validator("ranges", mode="before")
    @classmethod
    def _numbers_are_fixed(cls, ranges: Any) -> Any:
        if not isinstance(ranges, dict):
            return ranges
        return {
            name: (ends, ends) if isinstance(ends, int | float) else ends for name, ends in ranges.items()
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        if self.scale == 1:  # the default, written out, suits any job
            given.discard("scale")
        own = given & {"circuit", "table", "label", "classes", "scale", "system_qubits"}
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
        for key, replaced in (
            ("curves", {"bath", "range", "ranges", "samples", "span", "values"}),
            ("values", {"range", "ranges", "samples"}),
            ("ranges", {"range"}),
        ):
            if key in given and (both := given & replaced):
                raise ValueError(f"{key} takes the place of {min(both)}. Remove one or the other.")
        if self.time and (len(set(self.time)) < len(self.time) or len(self.time) > limits.TIMES):
            raise ValueError(f"time is {list(self.time)}. Give up to {limits.TIMES} different times.")
        if self.channel and not self.curves:
            self._check_bath(self.channel)
            self._check_ranges([parameter.name for parameter in self._bath(self.channel).parameters])
        return self

    def _check_bath(self, channel: str) -> None:
        if callable(self.bath) or self.lacks_function:
            if not (self.ranges and self.span):
                raise ValueError(
                    "bath is a function. Add ranges, with an entry for each of its parameters, and span, "
                    "the time up to which its revivals are summed."
                )
            return
        if self.span:
            raise ValueError(
                "span is for a Python function. A built-in bath's label covers all time. Remove it."
            )
        fitting = [name for name, bath in BATHS.items() if bath.channel == channel]
        if self.bath in BATHS and self.bath not in fitting:
            raise ValueError(
                f'bath {self.bath!r} needs channel = "{BATHS[self.bath].channel}". '
                f"The baths of {channel} are {', '.join(fitting)}."
            )
        if self.bath is not None and self.bath not in BATHS:
            raise ValueError(f"bath {self.bath!r:.60} is unknown. {suggest(self.bath, fitting)}")

    def _check_ranges(self, names: list[str]) -> None:
        if (self.range or self.values) and len(names) > 1:
            raise ValueError(
                f"range and values are for one parameter, and this bath has {' and '.join(names)}. "
                f"Write ranges = {{ {names[0]} = [low, high] }}."
            )
        if self.values and (repeated := [x for x, n in Counter(self.values).items() if n > 1]):
            raise ValueError(
                f"values has {repeated[0]:g} twice. List each once; for more counts, raise shots."
            )
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError(f"range is {list(self.range)}. Give the smaller end first.")
        if self.ranges is None:
            return
        for name, (low, high) in self.ranges.items():
            if name not in names:
                raise ValueError(f"ranges has {name!r:.60}, which the bath lacks. {suggest(name, names)}")
            if low > high:
                raise ValueError(f"ranges has {name} = {[low, high]}. Give the smaller end first.")
        varying = sum(low < high for low, high in self.ranges.values())
        if not 1 <= varying <= VARYING_PARAMETERS:
            raise ValueError(
                f"ranges lets {varying} parameters vary. Give [low, high] for 1 to {VARYING_PARAMETERS}."
            )
