"""The job file, validated."""

from qnm_hw.spec.base import Count, Flag, Positive, Seed, T, Table, read_toml, validated
from qnm_hw.spec.data import Data
from qnm_hw.spec.job import Job, JobSource, job_in_folder, load_job
from qnm_hw.spec.learn import Learn
from qnm_hw.spec.measure import Measure
from qnm_hw.spec.probe import Probe

__all__ = [
    "Count",
    "Data",
    "Flag",
    "Job",
    "JobSource",
    "Learn",
    "Measure",
    "Positive",
    "Probe",
    "Seed",
    "T",
    "Table",
    "job_in_folder",
    "load_job",
    "read_toml",
    "validated",
]
