"""A whole job, from a file or a dictionary."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from qnm_hw import limits
from qnm_hw.spec.base import Seed, Table, read_toml, validated
from qnm_hw.spec.data import Data
from qnm_hw.spec.learn import Learn
from qnm_hw.spec.measure import Measure


class Job(Table):
    """A validated job file. `load_job` makes one."""

    place = "at the top, above the first table"

    name: Annotated[str, Field(max_length=limits.NAME_CHARACTERS)] = ""
    seed: Seed = 7
    data: Data = Field(default={}, validate_default=True)
    measure: Measure = Measure()
    learn: Learn = Learn()

    def measuring(self, **changes: Any) -> Self:
        """The same job with other `[measure]` keys."""
        return self.changed(measure=self.measure.changed(**changes).model_dump(exclude_unset=True))


JobSource = Job | Mapping[str, Any] | str | Path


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
    return job.changed(data=job.data.in_folder(folder))
