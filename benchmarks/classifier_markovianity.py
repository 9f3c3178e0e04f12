"""Markovian against non-Markovian on simulated fake_fez: mean accuracy over ten splits, at 32,768 shots.

python -m benchmarks.classifier_markovianity [--training counts]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.common import CHANNELS, print_table, scratch_db
from qnm_hw.classifier.study import classify_markovianity


def rows(training: str) -> Iterator[list[str]]:
    for channel in CHANNELS:
        with scratch_db() as db:
            study = classify_markovianity(channel, db, training=training)
        cells = defaultdict(dict)
        for row in study.results:
            cells[row.environment, row.model][row.mitigation] = f"{np.mean(row.accuracies):.1%}"
        for (environment, model), found in cells.items():
            accuracies = [found.get(name, "-") for name in ("raw", "readout", "zne")]
            yield [channel, "yes" if environment else "no", model, *accuracies]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", choices=["statevector", "refine", "counts"], default="statevector")
    print_table(
        ["Channel", "Environment", "Model", "Raw", "Readout", "ZNE"], rows(parser.parse_args().training)
    )


if __name__ == "__main__":
    main()
