"""The job file, validated."""

import tomllib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from qnm_hw import limits
from qnm_hw.errors import InputError, suggest

Overlap = Literal["inversion", "swap", "ancilla", "bell"]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
Number = Annotated[float, Field(strict=True)]
Positive = Annotated[float, Field(strict=True, gt=0)]
Count = Annotated[int, Field(strict=True, ge=1)]
Flag = Annotated[bool, Field(strict=True)]
Parameter = Annotated[Number, Field(ge=0, le=1e6)]


class Table(BaseModel):
    """A table of the job file. Unknown keys are refused, and named choices ignore letter case."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                homes = [name for name, model in _TABLES.items() if key in model.model_fields]
                remedy = f"It belongs {homes[0]}." if homes else suggest(str(key), cls.model_fields)
                raise ValueError(f"unknown key {key!r}. {remedy}")
        return table

    @field_validator(
        *("channel", "backend", "overlap", "design", "tiles", "engine", "mode", "extrapolation", "kernel"),
        mode="before",
        check_fields=False,
    )
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    def as_json(self) -> dict[str, Any]:
        """The table as it was written, which `validated` reads back."""
        return self.model_dump(mode="json", exclude_unset=True)

    def changed(self, **changes: Any) -> Self:
        """A validated copy with other values for some keys."""
        return validated(type(self), {**self.model_dump(exclude_unset=True), **changes})


class Data(Table):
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


class Measure(Table):
    backend: str = "fake_fez"
    overlap: Overlap = "inversion"
    design: Literal["full", "landmarks"] = "full"
    landmarks: Annotated[Count, Field(le=limits.LANDMARKS)] | None = None
    tiles: Annotated[Count, Field(le=limits.TILES)] | Literal["auto"] = 1
    tile_gap: Annotated[int, Field(strict=True, ge=0, le=10)] = 1
    shots: Annotated[Count, Field(le=limits.SHOTS)] = 8192
    qpu_seconds: Annotated[Positive, Field(le=limits.QPU_SECONDS)] | None = None
    zne_scales: Annotated[
        tuple[Annotated[Number, Field(ge=1, le=limits.LARGEST_SCALE)], ...], Field(max_length=limits.SCALES)
    ] = (1.0, 3.0, 5.0)
    engine: Literal["auto", "sampler"] = "auto"
    mode: Literal["auto", "job", "batch", "session"] = "auto"
    account: str | None = None
    instance: str | None = None
    twirling: Flag | None = None
    dynamical_decoupling: Flag = False
    max_qpu_seconds: Positive = 600.0

    @field_validator("zne_scales")
    @classmethod
    def _distinct_scales(cls, scales: tuple[float, ...]) -> tuple[float, ...]:
        if 1 not in scales or len(set(scales)) < len(scales):
            raise ValueError(
                f"{list(scales)} repeats a scale or lacks 1. "
                "Use different scales that include 1, such as [1, 3, 5], or [1] for no extrapolation."
            )
        return tuple(sorted(scales))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.qpu_seconds is not None and "shots" in self.model_fields_set:
            raise ValueError("shots and qpu_seconds both set the amount of measuring. Remove one of them.")
        if self.landmarks is not None and self.design != "landmarks":
            raise ValueError('landmarks has no effect on the full matrix. Add design = "landmarks".')
        return self


class Learn(Table):
    extrapolation: Literal["linear", "richardson"] = "linear"
    kernel: Literal["exponential", "linear", "polynomial"] = "exponential"
    sigma: Annotated[Positive, Field(le=1e3)] = 3.0
    rounding: Annotated[Number, Field(ge=0, le=1e3)] | Literal["auto"] = "auto"
    offset: Annotated[Number, Field(ge=0, le=1e3)] = 0.1
    degree: Annotated[Count, Field(le=20)] = 3
    repeats: Annotated[Count, Field(le=limits.REPEATS)] = 2
    seed: Seed = 0
    baselines: Flag = False


class Job(Table):
    """A validated job file. `load_job` makes one."""

    name: Annotated[str, Field(max_length=200)] = ""
    seed: Seed = 7
    data: Data = Field(default={}, validate_default=True)
    measure: Measure = Measure()
    learn: Learn = Learn()

    def measuring(self, **changes: Any) -> Self:
        """The same job with other `[measure]` keys."""
        return self.changed(measure=self.measure.changed(**changes).model_dump(exclude_unset=True))


_TABLES: dict[str, type[Table]] = {
    "under [data]": Data,
    "under [measure]": Measure,
    "under [learn]": Learn,
    "at the top, above the first table": Job,
}
JobSource = Job | Mapping[str, Any] | str | Path
T = TypeVar("T", bound=Table)


def validated(model: type[T], table: Mapping[str, Any]) -> T:
    """Build a table, or raise one error that names the first bad key."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems = error.errors()
    first = problems[0]
    keys = [part for part in first["loc"] if isinstance(part, str)][: 2 if model is Job else 1]
    where = f"{'.'.join(keys)}: " if keys else ""
    if first["type"] == "value_error":
        raise InputError(f"{where}{first['ctx']['error']}")
    # A key that takes two kinds of value fails once for each.
    same_value = [problem for problem in problems if problem["loc"][:-1] == first["loc"][:-1]]
    wanted = " or ".join(
        problem["msg"].removeprefix("Input should be ")
        for problem in (same_value if keys and keys[-1] in ("tiles", "rounding") else [first])
    ).replace("tuple", "list")
    verb = "It must be " if first["msg"].startswith("Input should be ") else ""
    raise InputError(
        f"{where}{first['input']!r:.60} is not allowed. {verb}{wanted.replace('Tuple', 'The list')}."
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > limits.JOB_FILE_BYTES:
            raise InputError(f"{path} is over {limits.JOB_FILE_BYTES:,} bytes. Split the job.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `qnm init` writes example jobs.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from error


def load_job(source: JobSource) -> Job:
    """A job from a file, or from a dictionary with the same keys."""
    if isinstance(source, Job):
        return source
    if isinstance(source, Mapping):
        return validated(Job, source)
    path = Path(source)
    return job_in_folder({"name": path.stem, **read_toml(path)}, path.parent)


def job_in_folder(table: Mapping[str, Any], folder: Path) -> Job:
    """A job whose file names are relative to the folder."""
    job = validated(Job, table)
    if job.data.circuit and job.data.table:
        return job.changed(
            data=job.data.changed(circuit=folder / job.data.circuit, table=folder / job.data.table)
        )
    return job
