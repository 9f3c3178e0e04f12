"""Runs of seven jobs against the stand-in service, each under its own random mix of faults.

Usage: python -m benchmarks.hardware_faults [RUNS]
"""

import sys
from collections import Counter

import pytest

from benchmarks.common import print_table, scratch_db
from tests.isolation import isolate


def main(runs: int) -> None:
    from tests.stand_in import serving
    from tests.stand_in.audit import duplicates, lost_results
    from tests.stand_in.fault_mix import run_with_faults
    from tests.support import query

    totals: Counter[str] = Counter()
    for seed in range(1000, 1000 + runs):
        with pytest.MonkeyPatch.context() as patch, serving(patch) as service, scratch_db() as db:
            struck, commands = run_with_faults(service, db, seed)
            ((missing,),) = query(db, "SELECT count(*) FROM pieces WHERE executed IS NULL")
            found = {
                "Unfinished runs": int(missing > 0),
                "Duplicate jobs": duplicates(service),
                "Jobs with lost counts": lost_results(service, db),
                "Submissions over the rate limit": service.too_fast,
            }
        if any(found.values()):
            print(f"Seed {seed}: {found}", file=sys.stderr)
        totals.update({"Runs": 1, "Commands": commands, "Jobs accepted": len(service.jobs)})
        totals.update({f"Faults: {kind}": count for kind, count in struck.items()} | found)
    print_table(["", "Count"], totals.items())


if __name__ == "__main__":
    with isolate():
        main(int(sys.argv[1]) if sys.argv[1:] else 200)
