"""The exact probabilities of a part's outcomes, by the quickest route for the rows that will be asked for."""

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from qnm_hw import limits
from qnm_hw.hashing import RowIndex
from qnm_hw.measure.offline.parts import NoisyPart
from qnm_hw.measure.offline.routes.halves import diagonal_states, routes_by_halves, through_readout
from qnm_hw.measure.offline.routes.interpolation import OnGrid, spectrum
from qnm_hw.measure.offline.routes.programs import MixedProgram, PureProgram, columns_of
from qnm_hw.measure.offline.runner import Runner

FEW_SECONDS = 0.02  # rows that take less are simulated without a look for a quicker route
# From this many bits on, an effect for each outcome costs about as much as simulating each pair.
POOLED_FROM = 7
POOLED_FROM_SECONDS = 20  # quicker simulations keep every outcome's own probability


class Route(Protocol):
    """A way to simulate all rows together, in less time than one by one."""

    seconds: float

    def table(self, name: object, runner: Runner) -> np.ndarray:
        """The probabilities, shaped (rows, copies, starts, classes of outcomes)."""


def has_probabilities(noisy: NoisyPart) -> bool:
    """Whether a part's state and its list of outcomes fit in memory."""
    widest = limits.IDEAL_QUBITS if noisy.ideal else limits.NOISY_QUBITS
    return noisy.part.size <= widest and len(noisy.part.measured) <= limits.MEASURED_QUBITS


class Probabilities:
    """Gives the probabilities of one part at any of the rows that it was made for.

    Args:
        noisy: The part.
        values: All rows that will be asked for.
        name: JSON that tells this part from the others that the runner keeps results of.
        pool: Whether outcomes with several ones may share their probability with those that have as many.
    """

    def __init__(self, noisy: NoisyPart, values: np.ndarray, name: object, pool: bool = False) -> None:
        self._noisy, self._name = noisy, name
        part = noisy.part
        self.clbits = part.clbits
        self._program = (
            PureProgram(noisy.steps, part.size, part.measured)
            if noisy.ideal
            else MixedProgram(noisy.steps, part.size, part.copies)
        )
        self._columns = columns_of(noisy.steps)
        self._index = RowIndex(values[:, self._columns])
        self._rows = rows = np.zeros((len(self._index), values.shape[1]))
        rows[:, self._columns] = self._index.rows
        self._classes = np.arange(2 ** len(part.measured))
        self._route: Route | None = None
        self._table: np.ndarray | None = None
        self.seconds = len(rows) * self._program.seconds
        if self.seconds > FEW_SECONDS:
            if axes := spectrum(noisy.steps):
                self._take_quickest([OnGrid(axes, rows, self._program.seconds, self._simulate)])
            self._take_quickest(routes_by_halves(noisy, rows, self._classes))
        if pool and len(part.measured) >= POOLED_FROM and self.seconds > POOLED_FROM_SECONDS:
            pooled = _pooled_classes(len(part.measured))
            if self._take_quickest(routes_by_halves(noisy, rows, pooled)):
                self._classes = pooled

    def at(self, values: np.ndarray, runner: Runner) -> np.ndarray:
        """Shaped (rows, copies, starts, outcomes), readout error included."""
        places = self._index.find(values[:, self._columns])
        if self._table is None and self._route:
            self._table = self._route.table(self._name, runner)
        elif self._table is None:
            self._table = np.full(
                (len(self._rows), *self._noisy.excited.shape[:2], len(self._classes)), np.nan
            )
        # Without a route, rows are simulated as they are asked for, so that each piece is stored early.
        missing = np.unique(places[np.isnan(self._table[places, 0, 0, 0])])
        if len(missing):
            self._table[missing] = self._simulate(self._rows[missing], runner)
        return (self._table[places] / np.bincount(self._classes))[..., self._classes]

    def _take_quickest(self, routes: Iterable[Route]) -> bool:
        """Take the quickest of these routes if it beats the present one, and tell whether it did."""
        before = self._route
        for route in routes:
            if route.seconds < self.seconds:
                self._route, self.seconds = route, route.seconds
        return self._route is not before

    def _simulate(self, rows: np.ndarray, runner: Runner) -> np.ndarray:
        true = runner.in_steps(self._name, rows, self._program.seconds, self._before_readout(runner))
        shape = (len(rows), *self._noisy.excited.shape[:2], true.shape[-1])
        return through_readout(self._noisy.confusion.swapaxes(2, 3), np.broadcast_to(true, shape))

    def _before_readout(self, runner: Runner) -> Callable[[np.ndarray], np.ndarray]:
        program = self._program
        if isinstance(program, PureProgram):
            return lambda rows: program.probabilities(rows, runner)[:, None]
        states = diagonal_states(self._noisy.excited)
        starts = states.shape[1]
        both = np.tensordot(states, [1, 1j][:starts], (1, 0))

        def compute(rows: np.ndarray) -> np.ndarray:
            found = program.evolve(both, rows, runner, self._noisy.part.measured)
            return np.stack([found.real, found.imag][:starts], axis=2)

        return compute


def _pooled_classes(bits: int) -> np.ndarray:
    """Number each outcome's class. Those with at most one 1 are alone; the others go by their count."""
    ones = np.bitwise_count(np.arange(2**bits)).astype(int)
    classes = np.where(ones > 1, bits - 1 + ones, 0)
    classes[1 << np.arange(bits)] = 1 + np.arange(bits)
    return classes
