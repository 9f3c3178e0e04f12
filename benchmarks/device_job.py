"""The README's job on ibm_fez, through the real Runtime client and the stand-in over a 5 Mbit/s link.

python -m benchmarks.device_job

It is run twice, each time as a process of its own: only as far as sending, and then to its table.
"""

import resource
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import qnm_hw
from benchmarks.common import QNM, print_table, scratch_db, timed
from tests.isolation import isolate

JOB = Path(__file__).parents[1] / "jobs" / "amplitude_damping.toml"
RUN = [*QNM, "run", JOB, "--backend", "ibm_fez", "--yes"]


def main() -> None:
    from tests.stand_in import rules, serving

    with pytest.MonkeyPatch.context() as patch, serving(patch) as service:
        service.clock = SimpleNamespace(now=time.time, sleep=time.sleep)
        service.add_device("ibm_fez")
        service.upload_bits_a_second = 5e6
        with scratch_db() as db:
            _, megabytes = timed([*RUN, "--detach", "--db", db])
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        with scratch_db() as db:
            subprocess.run([*RUN, "--db", db], check=True)
            estimate = qnm_hw.runs(db)[0].qpu_seconds
    job = service.jobs["job0001"]
    figures = {
        "Request": f"{service.requests[0] / 1e6:.1f} MB",
        "Bound values": f"{rules.bound_values(job.program):,}",
        "CPU until sent": f"{used.ru_utime + used.ru_stime:.1f} s",
        "Peak memory until sent": f"{megabytes:,.0f} MB",
        "Estimate": f"{estimate:g} s",
        "Billed": f"{job.billed:g} s",
    }
    print_table(list(figures), [list(figures.values())])


if __name__ == "__main__":
    with isolate():
        main()
