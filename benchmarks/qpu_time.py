"""Plot MSE against QPU time for four protocols, raw and mitigated at equal cost.

python -m benchmarks.qpu_time [FILE.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import SEEDS, in_parallel, print_table, scored, standard_job
from qnm_hw.text import scientific

PROTOCOLS = {  # settings, budgets in seconds, colour
    "Paper's protocol": ({}, (600, 6_000, 42_000), "#000000"),
    "Landmarks": ({"design": "landmarks"}, (60, 600, 6_000), "#0072B2"),
    "Landmarks and tiles": ({"design": "landmarks", "tiles": "auto"}, (15, 120, 600), "#009E73"),
    "With rounds": ({"design": "landmarks", "tiles": "auto", "rounds": "auto"}, (7, 20, 60), "#E69F00"),
}
TESTS = {"inversion": "Inversion test", "bell": "Bell-basis test"}
TABLE_1_QKRR = 2.7e-5


def mse(case: tuple[str, str, float, bool, int]) -> float:
    """Raw: all shots at scale 1, and the paper's kernel on the counts as they are."""
    overlap, protocol, seconds, mitigated, seed = case
    measure = {**PROTOCOLS[protocol][0], "overlap": overlap, "qpu_seconds": seconds}
    if mitigated:
        return scored(standard_job("amplitude_damping", seed, **measure)).recommended["mse"]
    job = standard_job("amplitude_damping", seed, zne_scales=[1], **measure)
    return scored({**job, "learn": {"rounding": 0}}).best_raw["mse"]


def main(path: str) -> None:
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    rows = []
    for axes, (overlap, title) in zip(figure.subplots(1, 2, sharey=True), TESTS.items(), strict=True):
        for protocol, (_, budgets, colour) in PROTOCOLS.items():
            for mitigated, style in ((False, "o--"), (True, "s-")):
                cases = [
                    (overlap, protocol, seconds, mitigated, seed) for seconds in budgets for seed in SEEDS[:3]
                ]
                medians = np.median(np.reshape(in_parallel(mse, cases), (len(budgets), -1)), axis=1)
                label = f"{protocol}, {'mitigated' if mitigated else 'raw'}"
                axes.loglog(
                    budgets, medians, style, color=colour, label=label, mfc=colour if mitigated else "white"
                )
                rows.append(
                    [
                        title,
                        label,
                        *(f"{s:,} s: {scientific(m)}" for s, m in zip(budgets, medians, strict=True)),
                    ]
                )
        axes.axhline(TABLE_1_QKRR, color="grey", linestyle=":", label="Paper's Table 1, QKRR")
        axes.set(title=title, xlabel="QPU time (s)")
    figure.axes[0].set_ylabel("Mean test MSE (median of three seeds)")
    figure.suptitle("Amplitude damping on fake_fez (simulated)")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False, fontsize=9
    )
    figure.savefig(path, dpi=110)
    print_table(["Test", "Protocol", "Least", "Middle", "Most"], rows)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "qpu_time.png")
