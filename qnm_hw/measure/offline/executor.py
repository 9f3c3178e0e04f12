"""From a piece to its counts, on `exact`, `aer` and the fake backends."""

from collections.abc import Sequence

import numpy as np

from qnm_hw.measure.offline.job_errors import errors_of
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.measure.offline.simulation import Simulation
from qnm_hw.work import Counts, Piece, Template


class OfflineExecutor:
    """Simulates pieces. A piece's seed fixes its counts.

    Args:
        noise: The noise model.
        shot_by_shot: Whether Aer draws every shot, where it would otherwise give exact probabilities.
        pool: Whether only the number of ones matters in an outcome that has several, as in an inversion test.
        together: Pieces that will be run. Their rows are simulated together where that is quicker.
    """

    def __init__(
        self, noise: Noise, shot_by_shot: bool = False, pool: bool = False, together: Sequence[Piece] = ()
    ) -> None:
        self._noise, self._shot_by_shot, self._pool = noise, shot_by_shot, pool
        self._together = () if noise.drifts else together
        self._shared: dict[Template, Simulation] | None = None

    def run(self, piece: Piece, runner: Runner | None = None) -> tuple[Counts, ...]:
        """Give the counts of each of the piece's pubs."""
        simulations = self._simulations(piece)
        streams = np.random.default_rng(piece.seed).spawn(len(piece.pubs))
        return tuple(
            simulations[pub.template].counts(pub.values, piece.shots, rng, runner or Runner())
            for pub, rng in zip(piece.pubs, streams, strict=True)
        )

    def seconds(self, pieces: Sequence[Piece]) -> float:
        """Estimate how long one core takes to run these pieces, of those that go together.

        Raises:
            InputError: They cannot be simulated.
        """
        simulations = self._simulations(pieces[0])
        once = sum(simulation.shared_seconds for simulation in simulations.values())
        drawing = sum(
            len(pub.values) * simulations[pub.template].row_seconds(piece.shots)
            for piece in pieces
            for pub in piece.pubs
        )
        return drawing + once * (1 if self._together else len(pieces))

    def _simulations(self, piece: Piece) -> dict[Template, Simulation]:
        if piece not in self._together:
            return self._prepare([piece])
        self._shared = self._shared or self._prepare(self._together)
        return self._shared

    def _prepare(self, pieces: Sequence[Piece]) -> dict[Template, Simulation]:
        values: dict[Template, list[np.ndarray]] = {}
        for pub in (pub for piece in pieces for pub in piece.pubs):
            values.setdefault(pub.template, []).append(pub.values)
        seed = pieces[0].seed
        errors = errors_of(self._noise, seed)
        return {
            template: Simulation(
                template,
                errors,
                np.concatenate(rows),
                self._noise,
                self._shot_by_shot and pieces[0].shots > 0,
                self._pool,
                seed,
            )
            for template, rows in values.items()
        }
