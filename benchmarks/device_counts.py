"""Counts from real IBM devices, through the code that turns counts into estimates and error bars.

python -m benchmarks.device_counts FOLDER

FOLDER holds ibm_swap_classifier_counts.csv, with the columns run, backend, theta, n00, n01, n10 and n11.
The counts are Carsten Blank's, from the supplement to "Quantum classifier with tailored quantum kernel"
(Apache-2.0). Without noise, the parity of the two bits has the mean sin(theta)/2.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from qnm_hw.mitigation.estimates import estimate
from qnm_hw.reading import read_table
from qnm_hw.work import Counts, Setup, Template

PARITY = np.array([1.0, -1.0, -1.0, 1.0])


def parities(theta, histograms):
    template = Template(b"", 1.0, 1, 2, 0.0)
    setup = Setup("device", False, [[0, 1]], [[0, 1]], (template,), None)
    piece = {template: (theta[:, None], Counts(histograms[:, None]))}
    return estimate(setup, lambda: [piece], theta[:, None], PARITY)["raw"]


def fitted(theta, found, harmonics):
    """The first harmonic's amplitude, and the residuals in units of our error bars."""
    waves = [wave(k * theta) for k in range(1, harmonics + 1) for wave in (np.sin, np.cos)]
    basis = np.column_stack([*waves, np.ones(len(theta))]) / found.stderr[:, None]
    weights = np.linalg.lstsq(basis, found.value / found.stderr)[0]
    return np.hypot(*weights[:2]), found.value / found.stderr - basis @ weights, len(theta) - len(weights)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    table = read_table(parser.parse_args().folder / "ibm_swap_classifier_counts.csv")
    histograms = np.column_stack([table.integers(name) for name in ("n00", "n01", "n10", "n11")])
    rows = []
    for run in dict.fromkeys(table.text("run")):
        chosen = table.text("run") == run
        theta = table.numbers("theta")[chosen]
        found = parities(theta, histograms[chosen])
        fits = [fitted(theta, found, harmonics) for harmonics in (1, 3)]
        scatter = [f"{np.sqrt(residuals @ residuals / freedom):.2f}" for _, residuals, freedom in fits]
        backend = table.text("backend")[chosen][0]
        rows.append([run, backend, f"{2 * fits[0][0]:.3f}", f"{found.stderr.mean():.4f}", *scatter])
    headers = ["Run", "Device", "Signal kept", "Error bar", "Scatter about the sine, in error bars"]
    print_table([*headers, "With harmonics 2 and 3"], rows)


if __name__ == "__main__":
    main()
