"""Peak memory of `qnm resume` as it collects and analyses a full job: 10^7 executions, or 10^9 bits."""

import pytest

import qnm_hw
from benchmarks.common import QNM, budget_job, print_table, scratch_db, timed
from tests.isolation import isolate

CASES = {  # the QPU seconds that just fill one job, and its settings
    "Three scales": (2600, {}),
    "One scale, 8 rounds": (400, {"zne_scales": [1], "rounds": 8, "samples": 25}),
}


def collect(seconds: float, settings: dict) -> list[str]:
    from tests.stand_in import serving

    job = budget_job("amplitude_damping", 11, seconds, backend="ibm_fez", max_qpu_seconds=6000, **settings)
    with pytest.MonkeyPatch.context() as patch, serving(patch) as service, scratch_db() as db:
        service.add_device("ibm_fez")
        info = qnm_hw.run(job, db, yes=True, detach=True).info
        service.clock.sleep(10)
        assert info.pieces == 1, "lower this case's seconds, so that one job holds them"
        (sent,) = service.jobs.values()
        service.result(sent)
        _, megabytes = timed([*QNM, "resume", "last", "--no-learn", "--db", db])
        assert qnm_hw.status("last", db).info.executions == sent.executions
        stored = db.stat().st_size / 2**20
    return [
        f"{sent.executions:,}",
        str(sent.program.items[0].circuit.num_clbits),
        f"{megabytes:,.0f} MB",
        f"{stored:,.0f} MB",
    ]


if __name__ == "__main__":
    with isolate():
        rows = ([name, *collect(*case)] for name, case in CASES.items())
        print_table(["Job", "Executions", "Bits", "Peak memory", "Database"], rows)
