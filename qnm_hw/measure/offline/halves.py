"""Simulate each sample once, where a circuit compares two and the noise has no memory.

A row of values holds the first sample's, then the second's. If one sample's gates all come before the
other's, an outcome's probability is Tr[E ρ]: ρ is the state after the first sample's gates, and the effect
E is the outcome taken backwards through the rest. If they act on different qubits, it is Tr[E (ρ ⊗ σ)].
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from qnm_hw import limits
from qnm_hw.hashing import RowIndex
from qnm_hw.measure.offline import timings
from qnm_hw.measure.offline.parts import NoisyPart, Step
from qnm_hw.measure.offline.programs import MixedProgram, columns_of
from qnm_hw.measure.offline.runner import Runner

HELD_ELEMENTS = 2**27  # complex numbers of all states together: 2 GB
EFFECT_ELEMENTS = 2**22  # of the effects that are multiplied at once


def diagonal_states(excited: np.ndarray) -> np.ndarray:
    """From each qubit's chance of |1>, along the last axis, to the chances of the basis states."""
    qubits = np.moveaxis(np.stack([1 - excited, excited], axis=-1), -2, 0)
    return reduce(
        lambda low, high: (high[..., None] * low[..., None, :]).reshape(*low.shape[:-1], -1), qubits
    )


def through_readout(matrices: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Apply each copy's matrix for each bit to outcomes shaped (..., copies, any, outcomes)."""
    for bit in range(matrices.shape[1]):
        by_bit = chances.reshape(*chances.shape[:-2], -1, 2, 2**bit)
        chances = (matrices[:, None, bit] @ by_bit).reshape(chances.shape)
    return chances


@dataclass(frozen=True, eq=False)
class _Side:
    """The distinct values of one sample's columns."""

    rows: np.ndarray  # whole rows, one for each distinct sample
    places: np.ndarray  # of each given row among them

    @classmethod
    def of(cls, values: np.ndarray, columns: list[int]) -> "_Side":
        places = RowIndex(values[:, columns]).inverse
        return cls(values[np.unique(places, return_index=True)[1]], places)


class _States:
    """The states that some steps prepare on some of the part's qubits."""

    def __init__(self, noisy: NoisyPart, steps: list[Step], qubits: list[int], values: np.ndarray) -> None:
        renamed = [step._replace(qubits=tuple(map(qubits.index, step.qubits))) for step in steps]
        self._program = MixedProgram(renamed, len(qubits), noisy.part.copies)
        self._starts = diagonal_states(noisy.excited[..., qubits]).swapaxes(0, 1)
        self.side = _Side.of(values, columns_of(steps))
        self.count = len(self.side.rows) * len(self._starts) * noisy.part.copies
        self.elements = self.count * 4 ** len(qubits)
        self.seconds = len(self.side.rows) * len(self._starts) * self._program.seconds

    def conjugates(self, name: object, runner: Runner) -> np.ndarray:
        """Shaped (copies, starts, samples, elements)."""

        def compute(rows: np.ndarray) -> np.ndarray:
            return np.stack([self._program.evolve(start, rows, runner) for start in self._starts], 2).conj()

        rows = self.side.rows
        return runner.in_steps(name, rows, self.seconds / len(rows), compute).transpose(1, 2, 0, 3)


class _Effects:
    """Classes of outcomes, taken backwards through the last steps. They go in pairs, as E + iE'."""

    def __init__(self, noisy: NoisyPart, steps: list[Step], classes: np.ndarray) -> None:
        backwards = []
        for qubits, gate, channel in reversed(steps):
            if channel is not None:
                backwards.append(Step(qubits, None, channel.conj().swapaxes(1, 2)))
            if gate:
                backwards.append(Step(qubits, gate.inverse()))
        self.program = MixedProgram(backwards, noisy.part.size, noisy.part.copies)
        self._noisy, self._classes = noisy, classes
        self.pairs = (int(classes.max()) + 1) // 2

    def start(self, pair: int) -> np.ndarray:
        """The chance that each basis state is reported in the pair's classes, for each copy."""
        part = self._noisy.part
        wanted = (self._classes == 2 * pair) + 1j * (self._classes == 2 * pair + 1)
        true = through_readout(self._noisy.confusion, np.tile(wanted, (part.copies, 1, 1)))[:, 0]
        states = np.arange(2**part.size)
        return true[:, sum((states >> qubit & 1) << bit for bit, qubit in enumerate(part.measured))]


class InSequence:
    """The route for an inversion test, and for any circuit that is done with one sample before the other."""

    def __init__(
        self, noisy: NoisyPart, early: list[Step], late: list[Step], values: np.ndarray, classes: np.ndarray
    ) -> None:
        self._states = _States(noisy, early, list(range(noisy.part.size)), values)
        self._effects = _Effects(noisy, late, classes)
        self._side = _Side.of(values, columns_of(late))
        self._row_seconds = self._effects.program.seconds + self._states.elements * timings.PRODUCT_TERM
        self._most_rows = max(EFFECT_ELEMENTS // (noisy.part.copies * 4**noisy.part.size), 1)
        self.seconds = self._states.seconds + self._effects.pairs * len(self._side.rows) * self._row_seconds
        self.elements = self._states.elements + self._states.count * len(self._side.rows)

    def table(self, name: object, runner: Runner) -> np.ndarray:
        """The probabilities, shaped (rows, copies, starts, classes)."""
        states = self._states.conjugates([name, "states"], runner)

        def of_pair(pair: int) -> np.ndarray:
            def compute(rows: np.ndarray) -> np.ndarray:
                effects = self._effects.program.evolve(self._effects.start(pair), rows, runner)
                return np.moveaxis(states @ effects.transpose(1, 2, 0)[:, None], -1, 0)

            products = runner.in_steps(
                [name, pair], self._side.rows, self._row_seconds, compute, self._most_rows
            )
            return products[self._side.places, :, :, self._states.side.places]

        return np.stack([of_pair(pair) for pair in range(self._effects.pairs)], axis=-1).view(float)


class SideBySide:
    """The route for the tests that prepare the two samples on different qubits."""

    def __init__(
        self, noisy: NoisyPart, first: list[Step], second: list[Step], rest: list[Step],
        values: np.ndarray, classes: np.ndarray,
    ) -> None:  # fmt: skip
        self._size, self._values = noisy.part.size, values
        self._second_qubits = sorted(_qubits(second))
        self._first_qubits = sorted(set(range(self._size)) - _qubits(second))
        self._first = _States(noisy, first, self._first_qubits, values)
        self._second = _States(noisy, second, self._second_qubits, values)
        self._effects = _Effects(noisy, rest, classes)
        terms = self._first.count * 4**self._size + len(self._first.side.rows) * self._second.elements
        self._pair_seconds = self._effects.program.seconds + terms * timings.PRODUCT_TERM
        self.seconds = self._first.seconds + self._second.seconds + self._effects.pairs * self._pair_seconds
        products = self._first.count * len(self._second.side.rows)
        self.elements = self._first.elements + self._second.elements + products

    def table(self, name: object, runner: Runner) -> np.ndarray:
        """The probabilities, shaped (rows, copies, starts, classes)."""
        first = self._first.conjugates([name, "first"], runner)
        second = self._second.conjugates([name, "second"], runner)
        # A matrix has an axis for each qubit of its row, the highest first, and then those of its column.
        axes = [
            side * self._size + self._size - qubit
            for qubits in (self._first_qubits, self._second_qubits)
            for side in (0, 1)
            for qubit in reversed(qubits)
        ]

        def of_pair(pair: int) -> np.ndarray:
            (effect,) = self._effects.program.evolve(self._effects.start(pair), self._values[:1], runner)
            effect = effect.reshape(-1, *[2] * 2 * self._size).transpose(0, *axes)
            products = (
                first @ effect.reshape(-1, 1, first.shape[-1], second.shape[-1]) @ second.swapaxes(2, 3)
            )
            return products[:, :, self._first.side.places, self._second.side.places]

        found = runner.in_steps(
            [name, "effects"],
            np.arange(self._effects.pairs),
            self._pair_seconds,
            lambda pairs: np.array([of_pair(pair) for pair in pairs]),
        )
        return np.ascontiguousarray(found.transpose(3, 1, 2, 0)).view(float)


def routes_by_halves(
    noisy: NoisyPart, values: np.ndarray, classes: np.ndarray
) -> Iterator[InSequence | SideBySide]:
    """Find the ways to simulate these rows sample by sample. `classes` gives each outcome's class."""
    steps, half = noisy.steps, values.shape[1] // 2
    columns = [columns_of([step]) for step in steps]
    of_first = np.array([any(column < half for column in used) for used in columns], dtype=bool)
    of_second = np.array([any(column >= half for column in used) for used in columns], dtype=bool)
    if not (of_first.any() and of_second.any()) or noisy.part.size > limits.NOISY_QUBITS:
        return

    def chosen(mask: np.ndarray) -> list[Step]:
        return [steps[k] for k in np.flatnonzero(mask)]

    routes: list[InSequence | SideBySide] = []
    for of_early, of_late in ((of_first, of_second), (of_second, of_first)):
        late = _reached(steps, of_late)
        if not (late & of_early).any():
            routes.append(InSequence(noisy, chosen(~late), chosen(late), values, classes))
    first, second = (_reached(steps[::-1], marked[::-1])[::-1] for marked in (of_first, of_second))
    if _qubits(chosen(first)).isdisjoint(_qubits(chosen(second))):
        routes.append(
            SideBySide(noisy, chosen(first), chosen(second), chosen(~(first | second)), values, classes)
        )
    yield from (route for route in routes if route.elements <= HELD_ELEMENTS)


def _reached(steps: list[Step], marked: np.ndarray) -> np.ndarray:
    """Tell which steps are marked, or follow a marked one on a shared qubit."""
    reached, qubits = marked.copy(), set[int]()
    for k, step in enumerate(steps):
        if marked[k] or not qubits.isdisjoint(step.qubits):
            reached[k] = True
            qubits.update(step.qubits)
    return reached


def _qubits(steps: list[Step]) -> set[int]:
    return {qubit for step in steps for qubit in step.qubits}
