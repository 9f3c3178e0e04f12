"""How often the 95% intervals hold and the verdicts are right, on fake_fez with rounds.

Under the rough model every job meets other errors, so each prediction comes after drift.

python -m benchmarks.coverage [SEEDS]
"""

import sys
from dataclasses import replace

import numpy as np

import qnm_hw
from benchmarks.common import CHANNELS, SEEDS, budget_job, in_parallel, print_table, scratch_db
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.measure.offline.running import noise_of
from qnm_hw.mitigation.estimates import estimate
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_pieces, pieces_of_run

NEW_STATES = 200
BOUNDARY = {
    "amplitude_damping": np.linspace(1.9, 2.15, 70),
    "phase_damping": np.linspace(0.24, 0.26, 70),
}
CASES = [("published", "inversion", 20), ("rough", "inversion", 20), ("rough", "bell", 45)]


def entries_covered(run):
    """Against a repeat of the same jobs with the same drift, since no exact mean includes the leakage."""
    executor = OfflineExecutor(noise_of(run.db, run.info.setup_id, run.job.measure))
    repeats = []
    for piece in load_pieces(run.db, run.setup, pieces_of_run(run.db, run.info.id)):
        # The seed fixes the drift. In reverse order, each row gets other random numbers.
        pubs = tuple(replace(pub, values=pub.values[::-1]) for pub in piece.pubs)
        counts = executor.run(replace(piece, pubs=pubs))
        repeats.append({pub.template: (pub.values, found) for pub, found in zip(pubs, counts, strict=True)})
    first = run.gram.estimates
    second = estimate(
        run.setup, lambda: repeats, run.design.rows(), run.observable, screening=first.screening
    )
    return [
        np.mean(
            np.abs(found.value - second[name].value) <= 1.96 * np.hypot(found.stderr, second[name].stderr)
        )
        for name, found in first.by_mitigation.items()
    ]


def shares(job):
    with scratch_db() as db:
        run = KernelRun.load(Database(db), qnm_hw.run(job, db).info)
        baths = run.job.data.baths
        ordinary = np.random.default_rng(job["seed"]).uniform(*baths.bounds[:, 0], NEW_STATES)
        values = np.concatenate([ordinary, BOUNDARY[run.channel.name]])
        result = qnm_hw.predict("last", values, db)
        raw, *_, mitigated = entries_covered(run)
    labels = baths.labels(values)
    verdicts = np.array([row["verdict"] for row in result.rows])
    wrong = verdicts == np.where(baths.classes(values, labels), "Markovian", "non-Markovian")
    low, high = np.transpose([row["interval"] or [np.nan] * 2 for row in result.rows[:NEW_STATES]])
    kept, labels = np.isfinite(low), labels[:NEW_STATES]
    covered = (low <= labels) & (labels <= high)
    return {
        "Raw entries": raw,
        "Mitigated entries": mitigated,
        "Drift found": result.drifted,
        "Predictions": covered[kept].mean(),
        "Largest fifth": covered[kept & (labels >= np.quantile(labels, 0.8))].mean(),
        "Turned away": 1 - kept.mean(),
        "Undecided": np.mean(verdicts[:NEW_STATES] == "undecided"),
        "Wrong at the boundary": wrong[NEW_STATES:].mean(),
    }


def row(channel, noise, overlap, seconds, seeds):
    measure = {"overlap": overlap, "noise": noise, "rounds": "auto"}
    found = in_parallel(shares, [budget_job(channel, seed, seconds, **measure) for seed in seeds])
    means = {key: np.mean([of_seed[key] for of_seed in found]) for key in found[0]}
    worst = max(of_seed["Wrong at the boundary"] for of_seed in found)
    figures = {key: f"{share:.1%}" for key, share in (means | {"On the worst seed": worst}).items()}
    return {"Channel": channel, "Noise": noise, "Test": f"{overlap}, {seconds} s", **figures}


if __name__ == "__main__":
    seeds = SEEDS[: int(sys.argv[1]) if sys.argv[1:] else None]
    rows = [row(channel, *case, seeds) for case in CASES for channel in CHANNELS]
    print_table(list(rows[0]), [list(found.values()) for found in rows])
