"""PennyLane's side of `classifier_speed`. It runs in an environment of its own, without qnm_hw."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

STEPS = 200


def timed_descent(loss: Callable, start: np.ndarray, began: float, patience: float) -> dict[str, Any]:
    """Adam, timed from `began`. `loss` gives a value and a gradient."""
    point, mean, square = start, 0.0, 0.0
    seconds: list[float] = []
    while len(seconds) < 3 or (len(seconds) < STEPS and sum(seconds[1:]) < patience):
        before = time.perf_counter()
        gradient = np.asarray(loss(point)[1])
        seconds.append(time.perf_counter() - before)
        if (step := len(seconds)) == 1:
            first_gradient = gradient.tolist()
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        point = point - 0.05 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return {
        "fit": time.perf_counter() - began + (STEPS - len(seconds)) * min(seconds),
        "step": float(np.median(seconds[1:])),
        "steps": len(seconds),
        "first_gradient": first_gradient,
    }


def main(path: str, patience: float) -> None:
    import jax
    import pennylane as qml

    jax.config.update("jax_enable_x64", True)
    problem = dict(np.load(path))
    states, signs = problem["states"], 1 - 2 * problem["labels"]
    qubits = states.shape[1].bit_length() - 1

    def cost_on(device: str, method: str, xp: Any) -> Callable:
        @qml.qnode(qml.device(device, wires=qubits), diff_method=method)
        def expectation(weights: Any, batch: Any) -> Any:
            qml.StatePrep(batch, wires=range(qubits))
            for index, gate in enumerate(problem["gates"]):
                name, *places = gate.split()
                # PennyLane's wire 0 is the highest bit, and Qiskit's the lowest.
                getattr(qml, name.upper())(weights[index], wires=[qubits - 1 - int(q) for q in places])
            return qml.expval(qml.Z(qubits - 1))

        def cost(point: Any, batch: Any) -> Any:
            z = expectation(point[:-2], batch)
            if problem["objective"] == "likelihood":
                return xp.mean((1 - signs * z) / 2)
            margin = float(problem["sharpness"]) * signs * (z + point[-2] - point[-1])
            return xp.mean(xp.log(1 + xp.exp(-margin)))

        return cost

    def with_jit() -> Callable:
        compiled = jax.jit(jax.value_and_grad(cost_on("default.qubit", "backprop", jax.numpy)))
        batch = jax.numpy.asarray(states)
        return lambda point: compiled(point, batch)

    def with_autograd(device: str, method: str) -> Callable:
        cost = cost_on(device, method, qml.numpy)
        gradient = qml.grad(lambda point: cost(point, states))
        return lambda point: (None, gradient(qml.numpy.array(point, requires_grad=True)))

    setups = {
        "jax.jit": with_jit,
        "autograd": lambda: with_autograd("default.qubit", "backprop"),
        "lightning": lambda: with_autograd("lightning.qubit", "adjoint"),
    }
    results = {}
    for name, build in setups.items():
        began = time.perf_counter()
        results[name] = timed_descent(build(), problem["start"], began, patience)
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
