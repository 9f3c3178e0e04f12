"""A sweep file: a job file with a `[sweep]` table, whose lists span a grid of jobs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from qnm_hw.errors import InputError, suggest
from qnm_hw.spec import Data, Job, Learn, Measure, Table, job_in_folder, read_toml

MOST_CELLS = 1_000
_TABLES: dict[str, type[Table]] = {"data": Data, "measure": Measure, "learn": Learn}
# The table of each key that can be swept. `seed` is the measurement's, at the top of the file.
_HOMES = {key: name for name, table in _TABLES.items() for key in table.model_fields} | {"seed": ""}
_BUDGETS = ("shots", "qpu_seconds")
SweepSource = Mapping[str, Any] | str | Path


@dataclass(frozen=True)
class Grid:
    """The cells of a sweep."""

    name: str
    points: list[dict[str, Any]]  # the swept keys of each cell
    jobs: list[Job]
    files: list[Path]  # that were read, and so must not be written over


def load_grid(source: SweepSource) -> Grid:
    """Read a sweep file or dictionary, and check the job of every cell."""
    if isinstance(source, Mapping):
        base, folder = {"name": "sweep", **source}, Path()
    else:
        base, folder = {"name": Path(source).stem, **read_toml(Path(source))}, Path(source).parent
    axes = _axes(base.pop("sweep", None))
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    jobs = [_job(base, point, folder) for point in points]
    if len(set(jobs)) < len(jobs):
        raise InputError("sweep: a list repeats a value, so two cells are the same job. Remove the repeat.")
    files = {path for job in jobs for path in job.data.files.values()}
    if not isinstance(source, Mapping):
        files.add(Path(source))
    return Grid(jobs[0].name, [_as_validated(job, axes) for job in jobs], jobs, sorted(files))


def point_name(point: Mapping[str, Any]) -> str:
    """Name a cell by its swept keys."""
    return ", ".join(f"{key} = {value}" for key, value in point.items())


def value_text(value: Any) -> str:
    """Format the value of a swept key."""
    if isinstance(value, list):
        return " ".join(map(value_text, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _axes(table: object) -> dict[str, list[Any]]:
    if not isinstance(table, Mapping) or not table:
        raise InputError(
            "There is nothing to sweep. Add a [sweep] table with a list for each key to vary, "
            'such as overlap = ["inversion", "bell"] and seed = [1, 2, 3].'
        )
    for key, values in table.items():
        if key not in _HOMES:
            raise InputError(f"sweep: unknown key {key!r}. {suggest(str(key), _HOMES)}")
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"sweep.{key}: {values!r:.60} is not a list of values. Write {key} = [a, b].")
    if (cells := prod(map(len, table.values()))) > MOST_CELLS:
        raise InputError(f"sweep: the grid has {cells:,} cells; the limit is {MOST_CELLS:,}. Split it.")
    return {key: list(values) for key, values in table.items()}


def _job(base: Mapping[str, Any], point: Mapping[str, Any], folder: Path) -> Job:
    job = dict(base)
    # A swept budget replaces the base job's, of either kind.
    replaced = _BUDGETS if point.keys() & _BUDGETS else ()
    for name in _TABLES:
        if isinstance(table := job.get(name, {}), Mapping):
            job[name] = {key: value for key, value in table.items() if key not in replaced}
            job[name] |= {key: value for key, value in point.items() if _HOMES[key] == name}
    job |= {key: value for key, value in point.items() if not _HOMES[key]}
    try:
        return job_in_folder(job, folder)
    except InputError as error:
        raise InputError(f"In the cell {point_name(point)}: {error}") from error


def _as_validated(job: Job, axes: Mapping[str, Any]) -> dict[str, Any]:
    written = job.as_json()
    return {key: (written[_HOMES[key]] if _HOMES[key] else written)[key] for key in axes}
