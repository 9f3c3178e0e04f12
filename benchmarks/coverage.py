"""How often the 95% intervals hold, and how often verdicts are right, for the example jobs' settings."""

from dataclasses import replace

import numpy as np

import qnm_hw
from benchmarks.common import CHANNELS, SEEDS, budget_job, in_parallel, print_table, scratch_db
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.mitigation.estimates import estimate
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_pieces, pieces_of_run
from qnm_hw.store.setups import load_device

NEW_STATES = 200


def entries_covered(run: KernelRun) -> list[float]:
    """Against the noisy mean: the same circuits on the same model, with exact probabilities."""
    executor = OfflineExecutor(load_device(run.db, run.info.setup_id))
    exact = []
    for piece in load_pieces(run.db, run.setup, pieces_of_run(run.db, run.info.id)):
        counts = executor.run(replace(piece, shots=0)).counts
        exact.append(
            {pub.template: (pub.values, found) for pub, found in zip(piece.pubs, counts, strict=True)}
        )
    measured = run.gram.estimates
    mean = estimate(
        run.setup, lambda: exact, run.design.rows(), run.observable, rejected=measured.rejected_tiles
    )
    return [
        np.mean(np.abs(found.value - mean[name].value) <= 1.96 * found.stderr)
        for name, found in measured.by_mitigation.items()
    ]


def shares(job: dict) -> list[float]:
    with scratch_db() as db:
        run = KernelRun.load(Database(db), qnm_hw.run(job, db).info)
        values = np.random.default_rng(job["seed"]).uniform(*run.channel.standard_range, NEW_STATES)
        rows = qnm_hw.predict("last", values, db).rows
        entries = entries_covered(run)
    truth = run.channel.non_markovianity(values)
    low, high = np.transpose([row["interval"] for row in rows])
    covered = (low <= truth) & (truth <= high)
    verdicts = np.array([row["verdict"] for row in rows])
    wrong = verdicts == np.where(run.channel.is_non_markovian(values), "Markovian", "non-Markovian")
    largest = truth >= np.quantile(truth, 0.8)
    return [*entries, covered.mean(), covered[largest].mean(), np.mean(verdicts == "undecided"), wrong.mean()]


def row(channel: str, overlap: str, seconds: float) -> list[str]:
    found = in_parallel(shares, [budget_job(channel, seed, seconds, overlap=overlap) for seed in SEEDS])
    return [channel, overlap, *(f"{share:.1%}" for share in np.mean(found, axis=0))]


if __name__ == "__main__":
    print_table(
        [
            "Channel",
            "Test",
            "Raw entries",
            "Readout",
            "ZNE",
            "Predictions",
            "Largest fifth",
            "Undecided",
            "Wrong",
        ],
        (row(channel, *case) for case in (("inversion", 120), ("bell", 300)) for channel in CHANNELS),
    )
