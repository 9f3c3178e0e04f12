"""Training speed against PennyLane, on the same circuit, states and objective.

    python -m benchmarks.classifier_speed --peer-python PATH

PATH is a Python with pennylane, pennylane-lightning and jax. Both sides take 200 Adam steps on the full batch
from the same weights, in double precision. A PennyLane set-up whose steps outlast `--patience` is stopped,
and the remaining steps are counted at the time of its fastest one; the table marks these with *.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.classifier_peer import STEPS, timed_descent
from benchmarks.common import print_table
from qnm_hw.classifier.descent import StatevectorLoss
from qnm_hw.classifier.gates import build_gates
from qnm_hw.classifier.objectives import OBJECTIVES, training_sharpness
from qnm_hw.classifier.simulator import Simulator, one_thread


def compare(qubits: int, samples: int, options: argparse.Namespace) -> list[str]:
    random = np.random.default_rng(0)
    states = random.normal(size=(samples, 2**qubits))
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    labels = (states[:, 0] * states[:, 1] > 0).astype(int)
    gates = build_gates("entangling", qubits, 1, 1)
    start = np.concatenate([random.uniform(-np.pi, np.pi, len(gates)), [0, 0]])

    began = time.perf_counter()
    loss = StatevectorLoss(Simulator(gates, qubits, 1), states, labels, OBJECTIVES[options.objective])
    with one_thread():  # as in a fit; PennyLane may use every core
        ours = timed_descent(loss, start, began, patience=np.inf)

    with tempfile.TemporaryDirectory() as folder:
        problem = Path(folder) / "problem.npz"
        np.savez(
            problem,
            states=states,
            labels=labels,
            start=start,
            gates=list(map(str, gates)),
            objective=options.objective,
            sharpness=training_sharpness(2),
        )
        script = Path(__file__).with_name("classifier_peer.py")
        command = [options.peer_python, script, problem, str(options.patience)]
        peers = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for name, peer in peers.items():
        np.testing.assert_allclose(peer["first_gradient"], ours["first_gradient"], atol=1e-9, err_msg=name)
        print(f"{qubits} qubits, {samples} samples, {name}: {peer['fit']:.1f} s", file=sys.stderr)

    name, best = min(peers.items(), key=lambda item: item[1]["fit"])
    jit = peers["jax.jit"]["step"]
    return [
        str(qubits),
        f"{samples:,}",
        f"{ours['fit']:.3g}",
        f"{best['fit']:.3g}{'*' * (best['steps'] < STEPS)} ({name})",
        f"{best['fit'] / ours['fit']:.0f}",
        f"{1e3 * ours['step']:.3g}",
        f"{1e3 * jit:.4g}",
        f"{jit / ours['step']:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--qubits", type=int, nargs="+", default=[4, 8, 10])
    parser.add_argument("--samples", type=int, nargs="+", default=[150, 2000])
    parser.add_argument("--objective", choices=OBJECTIVES, default="logistic")
    parser.add_argument("--patience", type=float, default=4.0, help="seconds of steps for each set-up")
    options = parser.parse_args()
    with one_thread():  # imports are not timed, on either side
        pass
    print_table(
        [
            "Qubits",
            "Samples",
            "Fit, s",
            "PennyLane's best, s",
            "Ratio",
            "Gradient, ms",
            "jax.jit, ms",
            "Ratio",
        ],
        (compare(qubits, samples, options) for qubits in options.qubits for samples in options.samples),
    )


if __name__ == "__main__":
    main()
