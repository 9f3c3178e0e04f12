"""Amplitude damping over λ/γ0 in [0.05, 3], at one time and at several, on fake_fez with 8,192 shots.

python -m benchmarks.several_times
"""

import numpy as np

from benchmarks.common import SEEDS, in_parallel, print_table, scored


def main():
    rows = []
    for times in ([1.0], [2.0], [4.0], [1.0, 2.0, 4.0]):
        data = {"channel": "amplitude_damping", "range": [0.05, 3.0], "time": times}
        data["allow_ambiguous"] = len(times) == 1
        jobs = [{"seed": seed, "data": data, "measure": {"backend": "fake_fez"}} for seed in SEEDS]
        errors = [result.recommended["mse"] for result in in_parallel(scored, jobs)]
        rows.append([str(times), f"{np.median(errors):.1e}", f"{max(errors):.1e}"])
    print_table(["Times", f"Recommended MSE, median of {len(SEEDS)} seeds", "Worst seed"], rows)


if __name__ == "__main__":
    main()
