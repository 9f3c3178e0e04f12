"""What every table of settings shares: known keys, and errors that name the first bad one."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from qnm_hw import limits
from qnm_hw.errors import InputError, suggest

Seed = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
Number = Annotated[float, Field(strict=True)]
Positive = Annotated[float, Field(strict=True, gt=0)]
Count = Annotated[int, Field(strict=True, ge=1)]
Flag = Annotated[bool, Field(strict=True)]


def one_of(table: Mapping[str, object]) -> AfterValidator:
    """Accept the names that a table of variants has, whenever they were added to it."""

    def check(name: str) -> str:
        if name not in table:
            raise ValueError(f"{name!r:.60} is not allowed. {suggest(name, table)}")
        return name

    return AfterValidator(check)


@dataclass(frozen=True)
class Keyed:
    """Marks a setting that changes the counts. At its `neutral` value it stays out of their key."""

    neutral: object


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


ANY_CASE = BeforeValidator(_lower_case)  # marks a named choice


class Table(BaseModel):
    """A table of the job file. Unknown keys are refused.

    A setting's type, default and description stand here alone. The estimators' arguments, the command line's
    options and the keys of counts are made from them.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    place: ClassVar[str] = ""  # where its keys stand in a job file

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                homes = [t.place for t in Table.__subclasses__() if t.place and key in t.model_fields]
                remedy = f"It belongs {homes[0]}." if homes else suggest(str(key), cls.model_fields)
                raise ValueError(f"unknown key {key!r}. {remedy}")
        return table

    def as_json(self) -> dict[str, Any]:
        """The table as it was written, which `validated` reads back."""
        return self.model_dump(mode="json", exclude_unset=True)

    def changed(self, **changes: Any) -> Self:
        """A validated copy with other values for some keys."""
        return validated(type(self), {**self.model_dump(exclude_unset=True), **changes})


T = TypeVar("T", bound=Table)


def validated(model: type[T], table: Mapping[str, Any]) -> T:
    """Build a table, or raise one error that names the first bad key."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems = error.errors()
    first = problems[0]
    keys = [part for part in first["loc"] if isinstance(part, str)][
        : 2 if "data" in model.model_fields else 1
    ]
    where = f"{'.'.join(keys)}: " if keys else ""
    if first["type"] == "value_error":
        raise InputError(f"{where}{first['ctx']['error']}")
    # A key that takes two kinds of value fails once for each.
    same_value = [
        problem
        for problem in problems
        if problem["loc"][: len(keys)] == first["loc"][: len(keys)] and problem["input"] is first["input"]
    ]
    wanted = " or ".join(problem["msg"].removeprefix("Input should be ") for problem in same_value).replace(
        "tuple", "list"
    )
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
