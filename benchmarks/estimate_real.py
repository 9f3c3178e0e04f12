"""`qnm estimate` on curves that others measured on superconducting qubits.

python -m benchmarks.estimate_real DATA_FOLDER
"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.common import print_table
from qnm_hw.errors import InputError
from qnm_hw.process.estimating import estimate

EXPECTED = {
    "transmon_revival.csv": "A revival",
    "ibm_cusco_parity.csv": "N of 1.01 and 3.25",
    "delft_decays.csv": "No revival",
    "ibm_marrakesh_t1.csv": "No revival",
    "ibm_marrakesh_ramsey_x_only.csv": "A refusal",
}


def outcome(path):
    try:
        series = estimate(path).series
    except InputError as error:
        if "quadrature" not in str(error):
            raise
        return ["refused: one quadrature", "-"]
    tally, values = Counter(row.verdict for row in series), [row.non_markovianity for row in series]
    return [", ".join(f"{n} {word}" for word, n in tally.items()), f"{min(values):.2f} to {max(values):.2f}"]


if __name__ == "__main__":
    rows = ([name, expected, *outcome(Path(sys.argv[1], name))] for name, expected in EXPECTED.items())
    print_table(["File", "Right answer", "Verdicts", "N"], rows)
