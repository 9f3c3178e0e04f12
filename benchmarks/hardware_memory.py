"""Peak memory of `qnm resume` as it collects and analyses one job of about 10 million executions."""

import pytest

import qnm_hw
from benchmarks.common import QNM, budget_job, print_table, scratch_db, timed
from tests.isolation import isolate

CASES = {
    "One scale, twirled": {"zne_scales": [1], "twirling": True},
    "Three scales, twirled": {},
}


def collect(settings: dict) -> list[str]:
    from tests.stand_in import serving

    job = budget_job("amplitude_damping", 11, 2515, backend="ibm_fez", max_qpu_seconds=6000, **settings)
    with pytest.MonkeyPatch.context() as patch, serving(patch) as service, scratch_db() as db:
        service.add_device("ibm_fez")
        info = qnm_hw.run(job, db, yes=True, detach=True).info
        service.clock.sleep(10)
        (sent,) = service.jobs.values()
        service.result(sent)
        _, megabytes = timed([*QNM, "resume", "last", "--no-learn", "--db", db])
        assert qnm_hw.status("last", db).info.executions == sent.executions
        stored = db.stat().st_size / 2**20
    return [f"{sent.executions:,}", str(2 * info.tiles), f"{megabytes:,.0f} MB", f"{stored:,.0f} MB"]


if __name__ == "__main__":
    with isolate():
        rows = ([name, *collect(settings)] for name, settings in CASES.items())
        print_table(["Job", "Executions", "Bits", "Peak memory", "Database"], rows)
