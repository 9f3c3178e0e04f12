"""Gate fusion for density matrices, where many or large ones go through the same gates.

A stretch is a run of gates on a few qubits, which is fused into one channel.
Aer gives each stretch's channel, by evolving its Choi state. Matrix products then chain the channels. That
is several times quicker for each element than Aer's own loops, and all the matrices share Aer's work.
"""

from collections.abc import Sequence

import numpy as np

from qnm_hw.measure.offline import timings
from qnm_hw.measure.offline.parts import Step
from qnm_hw.measure.offline.routes.programs import MixedProgram, blocks_of, columns_of
from qnm_hw.measure.offline.runner import Runner

WIDTH = 3  # qubits of a stretch; with four, its Choi state alone would cost as much as 8 qubits


class Stretches:
    """Gates and channels, on several density matrices at once."""

    def __init__(self, steps: Sequence[Step], size: int, copies: int) -> None:
        self._size, self._copies = size, copies
        self._stretches = []
        for qubits, own in _cut(steps):
            renamed = [step._replace(qubits=tuple(map(qubits.index, step.qubits))) for step in own]
            program = MixedProgram(renamed, 2 * len(qubits), copies)
            self._stretches.append((qubits, program, bool(columns_of(own))))

    def seconds(self, matrices: int) -> float:
        """Estimate the time for one row."""
        in_aer = sum(program.seconds for _, program, varies in self._stretches if varies)
        elements = self._copies * matrices * 4**self._size
        return in_aer + len(self._stretches) * elements * timings.CHAINED_ELEMENT

    def evolve(self, starts: np.ndarray, values: np.ndarray, runner: Runner) -> np.ndarray:
        """Evolve diagonals shaped (matrices, copies, 2**qubits) into (rows, copies, matrices, elements)."""
        size = self._size
        found = np.empty((len(values), self._copies, len(starts), 4**size), dtype=complex)
        all_channels = [self._channels(*stretch, values, runner) for stretch in self._stretches]
        # Qubit k's axis holds the four elements of its own density matrix, by their row and their column.
        diagonal = sum((np.arange(2**size) >> qubit & 1) * 3 * 4**qubit for qubit in range(size))
        for row, copy in np.ndindex(found.shape[:2]):
            tensor = np.zeros((4**size, len(starts)), dtype=complex)
            tensor[diagonal] = starts[:, copy].T
            axes = list(reversed(range(size)))
            for (qubits, _, _), channel in zip(self._stretches, all_channels, strict=True):
                order = [*reversed(qubits), *(qubit for qubit in axes if qubit not in qubits)]
                tensor = tensor.reshape(*[4] * size, -1).transpose(*map(axes.index, order), size)
                tensor, axes = channel[row, copy] @ tensor.reshape(4 ** len(qubits), -1), order
            rows = [2 * axes.index(qubit) for qubit in reversed(range(size))]
            tensor = tensor.reshape(*[2] * 2 * size, -1).transpose(-1, *rows, *(axis + 1 for axis in rows))
            found[row, copy] = tensor.reshape(len(starts), -1)
        return found

    def _channels(
        self, qubits: list[int], program: MixedProgram, varies: bool, values: np.ndarray, runner: Runner
    ) -> np.ndarray:
        """Shaped (rows, copies, output, input), with each qubit's row and column side by side."""
        width = len(qubits)
        entangled = np.eye(2**width).ravel()
        start = np.tile(np.outer(entangled, entangled), (self._copies, 1, 1))
        choi = program.evolve(start, values if varies else values[:1], runner)
        # The Choi state's row, and then its column, has the bits of the input and then of the output.
        paired = [
            1 + side * width + k + half * 2 * width
            for side in (1, 0)
            for k in range(width)
            for half in (0, 1)
        ]
        channels = choi.reshape(-1, *[2] * 4 * width).transpose(0, *paired)
        shape = (self._copies, 4**width, 4**width)
        return np.broadcast_to(channels.reshape(-1, *shape), (len(values), *shape))


def _cut(steps: Sequence[Step]) -> list[tuple[list[int], list[Step]]]:
    """Add each block to the last stretch that it follows, unless that would grow too wide."""
    stretches: list[tuple[set[int], list[Step]]] = []
    latest: dict[int, int] = {}
    for block in blocks_of(steps):
        qubits = {qubit for step in block for qubit in step.qubits}
        number = max((latest[qubit] for qubit in qubits if qubit in latest), default=None)
        if number is None or len(stretches[number][0] | qubits) > WIDTH:
            number = len(stretches)
            stretches.append((set(), []))
        stretches[number][0].update(qubits)
        stretches[number][1].extend(block)
        latest.update(dict.fromkeys(qubits, number))
    return [(sorted(qubits), own) for qubits, own in stretches]
