"""A batched statevector simulator, with gradients by the adjoint method.

Gates are fused into dense blocks on a few qubits, so a batch of states meets a handful of matrix products.
The derivative in every weight of a block then follows from one small matrix, whatever the batch's size.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from qnm_hw.classifier.gates import Gate

# A rotation by t is exp(t/2 * generator). Circuits of y rotations stay real, at a quarter of the cost.
_GENERATORS = {
    "x": np.array([[0, -1j], [-1j, 0]]),
    "y": np.array([[0.0, -1.0], [1.0, 0.0]]),
    "z": np.array([[-1j, 0], [0, 1j]]),
}
_BLOCK_QUBITS = 5
_CHUNK_AMPLITUDES = 2**15  # a chunk of states stays in the processor's cache

# From some rows and their outcome probabilities to the loss's derivative in those probabilities.
Slope = Callable[[slice, np.ndarray], np.ndarray]


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # L-BFGS uses SciPy's own BLAS, which must be loaded to be found

    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """Keep BLAS on one thread. On matrices this small, more would slow a fit many times."""
    return _libraries().limit(limits=1, user_api="blas")


class _Block:
    """Gates that act on a few qubits, as matrices on just those."""

    def __init__(self, gates: dict[int, Gate]) -> None:
        self.weights = np.array(list(gates))
        self.qubits = sorted({qubit for gate in gates.values() for qubit in gate.qubits}, reverse=True)
        self.size = 2 ** len(self.qubits)
        self._generators = np.array([self._generator(gate) for gate in gates.values()])
        self._squares = self._generators @ self._generators

    def _generator(self, gate: Gate) -> np.ndarray:
        factors = {gate.qubits[0]: np.diag([0.0, 1.0]), gate.qubits[-1]: _GENERATORS[gate.axis]}
        matrix = np.ones((1, 1))
        for qubit in self.qubits:
            matrix = np.kron(matrix, factors.get(qubit, np.eye(2)))
        return matrix

    def products(self, weights: np.ndarray) -> np.ndarray:
        """The block's matrix up to and including each gate."""
        half = weights[self.weights, None, None] / 2
        products = np.sin(half) * self._generators + (1 - np.cos(half)) * self._squares + np.eye(self.size)
        for index in range(1, len(products)):
            products[index] = products[index] @ products[index - 1]
        return products

    def gradient(self, products: np.ndarray, overlap: np.ndarray) -> np.ndarray:
        """Give the derivative in each weight. `overlap` sums |state><adjoint state| at the block's input."""
        left, right = products @ overlap, self._generators @ products
        return -np.einsum("gij,gij->g", left, right.conj()).real


def _fuse(gates: Sequence[Gate]) -> Iterator[_Block]:
    """Fill one block after another, pulling a gate forward past those that share no qubit with it."""
    waiting = dict(enumerate(gates))
    while waiting:
        taken: dict[int, Gate] = {}
        used: set[int] = set()
        blocked: set[int] = set()
        for index, gate in waiting.items():
            if blocked.isdisjoint(gate.qubits) and len(used.union(gate.qubits)) <= _BLOCK_QUBITS:
                taken[index] = gate
                used.update(gate.qubits)
            else:
                blocked.update(gate.qubits)
        waiting = {index: gate for index, gate in waiting.items() if index not in taken}
        yield _Block(taken)


class Simulator:
    """Runs `gates` on rows of amplitudes and measures the lowest `measured` of `qubits` qubits."""

    def __init__(self, gates: Sequence[Gate], qubits: int, measured: int) -> None:
        self._blocks = list(_fuse(gates))
        self._outcomes = 2**measured
        # Before each block, and before the measurement, amplitudes are reordered so that its qubits lead.
        self._orders = []
        positions = np.arange(2**qubits).reshape((2,) * qubits)
        previous = positions.ravel()
        for leading in [*(block.qubits for block in self._blocks), range(measured - 1, -1, -1)]:
            axes = [qubits - 1 - qubit for qubit in leading]
            current = np.moveaxis(positions, axes, range(len(axes))).ravel()
            self._orders.append(np.argsort(previous)[current])
            previous = current
        self._undo = [np.argsort(order) for order in self._orders]

    def probabilities(self, weights: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Give the outcomes' probabilities, shaped (rows, outcomes). Bit k of an outcome is qubit k."""
        matrices = [block.products(weights)[-1] for block in self._blocks]
        return np.vstack([self._measure(self._run(matrices, states[rows])[-1]) for rows in _chunks(states)])

    def gradient(self, weights: np.ndarray, states: np.ndarray, slope: Slope) -> np.ndarray:
        """The gradient of a loss that is a sum over rows. `slope` is called once for each chunk of rows."""
        products = [block.products(weights) for block in self._blocks]
        matrices = [product[-1] for product in products]
        overlaps = [np.zeros(matrix.shape, np.result_type(*matrices, states)) for matrix in matrices]
        for rows in _chunks(states):
            *inputs, final = self._run(matrices, states[rows])
            adjoint = final * slope(rows, self._measure(final)).T[:, None, :]
            for index in reversed(range(len(matrices))):
                adjoint = adjoint.reshape(states.shape[1], -1).take(self._undo[index + 1], axis=0)
                adjoint = matrices[index].conj().T @ adjoint.reshape(inputs[index].shape)
                overlaps[index] += inputs[index] @ adjoint.conj().T
        gradient = np.empty(len(weights))
        for block, product, overlap in zip(self._blocks, products, overlaps, strict=True):
            gradient[block.weights] = block.gradient(product, overlap)
        return gradient

    def _run(self, matrices: list[np.ndarray], states: np.ndarray) -> list[np.ndarray]:
        """The input of each block, then the final state shaped (outcomes, rest, rows)."""
        state, stages = states.T, []
        for matrix, order in zip(matrices, self._orders, strict=False):
            stages.append(state.take(order, axis=0).reshape(len(matrix), -1))
            state = (matrix @ stages[-1]).reshape(-1, len(states))
        return [*stages, state.take(self._orders[-1], axis=0).reshape(self._outcomes, -1, len(states))]

    @staticmethod
    def _measure(final: np.ndarray) -> np.ndarray:
        return np.einsum("oar,oar->ro", final, final.conj()).real


def _chunks(states: np.ndarray) -> Iterator[slice]:
    step = max(8, _CHUNK_AMPLITUDES // states.shape[1])
    return (slice(start, start + step) for start in range(0, len(states), step))
