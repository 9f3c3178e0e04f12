"""Simulate each sample once, where a circuit compares two.

A row of values holds the first sample's, then the second's. If one sample's gates all come before the
other's, an outcome's probability is Tr[E ρ]: ρ is the state after the first sample's gates, and the effect
E is the outcome's POVM element, evolved backwards through the rest (the Heisenberg picture). If they act on
different qubits, it is Tr[E (ρ ⊗ σ)].
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from math import ceil

import numpy as np

from qnm_hw import limits
from qnm_hw.hashing import RowIndex
from qnm_hw.measure.offline import timings
from qnm_hw.measure.offline.parts import NoisyPart, Step
from qnm_hw.measure.offline.routes.programs import MixedProgram, columns_of
from qnm_hw.measure.offline.routes.stretches import Stretches
from qnm_hw.measure.offline.runner import Runner

HELD_ELEMENTS = 2**27  # complex numbers of all states together: 2 GB
EFFECT_ELEMENTS = 2**23  # of the effects that are evolved at once, and of their products with the states
STRETCHES_FROM = 5  # qubits; below them a stretch's Choi state is larger than all the effects together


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


class _Evolution:
    """Takes a number of diagonal matrices through some steps, one by one or else in stretches."""

    def __init__(self, steps: list[Step], size: int, copies: int, matrices: int) -> None:
        self._whole = MixedProgram(steps, size, copies)
        self.seconds = matrices * self._whole.seconds  # for one row
        self._stretches = None
        if (
            size >= STRETCHES_FROM
            and (cut := Stretches(steps, size, copies)).seconds(matrices) < self.seconds
        ):
            self._stretches, self.seconds = cut, cut.seconds(matrices)

    def __call__(self, starts: np.ndarray, rows: np.ndarray, runner: Runner) -> np.ndarray:
        """From (matrices, copies, 2**qubits) to (rows, copies, matrices, elements)."""
        if self._stretches:
            return self._stretches.evolve(starts, rows, runner)
        return np.stack([self._whole.evolve(start, rows, runner) for start in starts], axis=2)


class _States:
    """The states that some steps prepare on some of the part's qubits."""

    def __init__(self, noisy: NoisyPart, steps: list[Step], qubits: list[int], values: np.ndarray) -> None:
        renamed = [step._replace(qubits=tuple(map(qubits.index, step.qubits))) for step in steps]
        self._starts = diagonal_states(noisy.excited[..., qubits]).swapaxes(0, 1)
        self._evolve = _Evolution(renamed, len(qubits), noisy.part.copies, len(self._starts))
        self.side = _Side.of(values, columns_of(steps))
        self.count = len(self.side.rows) * len(self._starts) * noisy.part.copies
        self.elements = self.count * 4 ** len(qubits)
        self.seconds = len(self.side.rows) * self._evolve.seconds

    def conjugates(self, name: object, runner: Runner) -> np.ndarray:
        """Shaped (copies, starts, samples, elements)."""
        states = runner.in_steps(
            name, self.side.rows, self._evolve.seconds, lambda rows: self._evolve(self._starts, rows, runner)
        )
        return np.conj(states, out=states).transpose(1, 2, 0, 3)


class _Effects:
    """Classes of outcomes, taken backwards through the last steps.

    They go in pairs, as E + iE', and in stretches up to `most` pairs go together as a batch.
    """

    def __init__(self, noisy: NoisyPart, steps: list[Step], classes: np.ndarray, most: int = 1) -> None:
        backwards = []
        for qubits, gate, channel in reversed(steps):
            if channel is not None:
                backwards.append(Step(qubits, None, channel.conj().swapaxes(1, 2)))
            if gate:
                backwards.append(Step(qubits, gate.inverse()))
        pairs = (int(classes.max()) + 1) // 2
        most = max(most, 1) if noisy.part.size >= STRETCHES_FROM else 1
        self.batches = np.array_split(np.arange(pairs), ceil(pairs / most))
        self._evolve = _Evolution(backwards, noisy.part.size, noisy.part.copies, len(self.batches[0]))
        self._noisy, self._classes = noisy, classes
        self.seconds = self._evolve.seconds  # for one batch and one row

    def at(self, batch: np.ndarray, rows: np.ndarray, runner: Runner) -> np.ndarray:
        """Shaped (rows, copies, the batch's pairs, elements)."""
        part = self._noisy.part
        wanted = (self._classes == 2 * batch[:, None]) + 1j * (self._classes == 2 * batch[:, None] + 1)
        # An effect starts as the chance that each basis state is reported in its class.
        true = through_readout(self._noisy.confusion, np.tile(wanted, (part.copies, 1, 1)))
        states = np.arange(2**part.size)
        outcomes = sum((states >> qubit & 1) << bit for bit, qubit in enumerate(part.measured))
        return self._evolve(true[..., outcomes].swapaxes(0, 1), rows, runner)


class InSequence:
    """The route for an inversion test, and for any circuit that is done with one sample before the other."""

    def __init__(
        self, noisy: NoisyPart, early: list[Step], late: list[Step], values: np.ndarray, classes: np.ndarray
    ) -> None:
        self._states = _States(noisy, early, list(range(noisy.part.size)), values)
        self._side = _Side.of(values, columns_of(late))
        each, products = noisy.part.copies * 4**noisy.part.size, self._states.count * len(self._side.rows)
        self._effects = _Effects(noisy, late, classes, EFFECT_ELEMENTS // max(each, products))
        pairs = len(self._effects.batches[0])
        self._row_seconds = self._effects.seconds + pairs * self._states.elements * timings.PRODUCT_TERM
        self._most_rows = max(EFFECT_ELEMENTS // (pairs * each), 1)
        steps = len(self._effects.batches) * len(self._side.rows)
        self.seconds = self._states.seconds + steps * self._row_seconds
        self.elements = self._states.elements + products

    def table(self, name: object, runner: Runner) -> np.ndarray:
        """The probabilities, shaped (rows, copies, starts, classes)."""
        states = self._states.conjugates([name, "states"], runner)

        def of_batch(batch: np.ndarray) -> np.ndarray:
            def compute(rows: np.ndarray) -> np.ndarray:
                effects = self._effects.at(batch, rows, runner).swapaxes(0, 1)
                products = states @ effects.reshape(len(effects), 1, -1, effects.shape[-1]).swapaxes(2, 3)
                return np.moveaxis(products.reshape(*products.shape[:3], len(rows), -1), 3, 0)

            products = runner.in_steps(
                [name, batch.tolist()], self._side.rows, self._row_seconds, compute, self._most_rows
            )
            return products[self._side.places, :, :, self._states.side.places]

        found = np.concatenate([of_batch(batch) for batch in self._effects.batches], axis=-1)
        return np.ascontiguousarray(found).view(float)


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
        self._pair_seconds = self._effects.seconds + terms * timings.PRODUCT_TERM
        self.seconds = (
            self._first.seconds + self._second.seconds + len(self._effects.batches) * self._pair_seconds
        )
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

        def of_pair(pair: np.ndarray) -> np.ndarray:
            (effect,) = self._effects.at(pair, self._values[:1], runner)
            effect = effect.reshape(-1, *[2] * 2 * self._size).transpose(0, *axes)
            products = (
                first @ effect.reshape(-1, 1, first.shape[-1], second.shape[-1]) @ second.swapaxes(2, 3)
            )
            return products[:, :, self._first.side.places, self._second.side.places]

        found = runner.in_steps(
            [name, "effects"],
            np.array(self._effects.batches),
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
