"""Markovian against non-Markovian on simulated fake_fez: mean accuracy over ten splits, at 32,768 shots.

python -m benchmarks.classifier_markovianity [--training counts]
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from qnm_hw.physics.channels import CHANNELS
from qnm_hw.workflows.classifier_study import classify_markovianity


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", choices=["statevector", "refine", "counts"], default="statevector")
    options = parser.parse_args()
    print("| Channel | Environment | Model | Raw | Readout | ZNE |\n" + "|---" * 6 + "|")
    for channel in CHANNELS:
        with tempfile.TemporaryDirectory() as folder:
            study = classify_markovianity(channel, Path(folder) / "qnm.db", training=options.training)
        cells = defaultdict(dict)
        for row in study.results:
            cells[row.environment, row.model][row.mitigation] = f"{np.mean(row.accuracies):.1%}"
        for (environment, model), found in cells.items():
            accuracies = " | ".join(found.get(name, "-") for name in ("raw", "readout", "zne"))
            print(f"| {channel} | {'yes' if environment else 'no'} | {model} | {accuracies} |", flush=True)


if __name__ == "__main__":
    main()
