"""From pieces to their counts on `exact`, `aer` and the fake backends, and how long that takes."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.measure.offline.job_errors import errors_of
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.measure.offline.simulation import Simulation
from qnm_hw.spec import Measure
from qnm_hw.text import duration
from qnm_hw.work import Counts, Piece, Template

CELLS_TOGETHER = 30_000_000  # of histograms whose probabilities are held at once: 240 MB


class OfflineExecutor:
    """Simulates pieces. A piece's seed fixes its counts.

    Args:
        noise: The noise model.
        shot_by_shot: Whether Aer draws every shot, where it would otherwise give exact probabilities.
        pool: Whether only the number of ones matters in an outcome that has several, as in an inversion test.
        marginals: Whether each bit is read by itself, as in a projected kernel.
        together: Pieces that will be run. Their rows are simulated together where that is quicker.
    """

    def __init__(
        self,
        noise: Noise,
        shot_by_shot: bool = False,
        pool: bool = False,
        marginals: bool = False,
        together: Sequence[Piece] = (),
    ) -> None:
        self._noise, self._shot_by_shot, self._pool = noise, shot_by_shot, pool
        self._marginals = marginals
        self._together = () if noise.drifts else together
        self._prepared_for: Sequence[Piece] = ()
        self._prepared: dict[Template, Simulation] = {}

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
        """Prepare the templates of this piece, and of those that go together with it."""
        if piece not in self._prepared_for:
            pieces = self._together if piece in self._together else [piece]
            values: dict[Template, list[np.ndarray]] = {}
            for pub in (pub for each in pieces for pub in each.pubs):
                values.setdefault(pub.template, []).append(pub.values)
            seed, shot_by_shot = pieces[0].seed, self._shot_by_shot and piece.shots > 0
            errors = errors_of(self._noise, seed)
            self._prepared = {
                template: Simulation(
                    template, errors, np.concatenate(rows), seed, shot_by_shot, self._pool, self._marginals
                )
                for template, rows in values.items()
            }
            self._prepared_for = pieces
        return self._prepared


def simulation_seconds(noise: Noise, measure: Measure, pieces: Iterable[Piece], count: int) -> float:
    """Estimate how long one core takes to simulate a new run, to within a factor of about two.

    Args:
        noise: What it is simulated under.
        measure: Its settings.
        pieces: Its pieces. Only the first few are taken.
        count: How many pieces it has.

    Raises:
        InputError: No method of Aer's holds the circuit, or the time is over the limit.
    """
    pieces = iter(pieces)
    first = next(pieces, None)
    if first is None:
        return 0.0
    batch = [first, *islice(pieces, pieces_together(first, measure) - 1)]
    seconds = executor_for(noise, measure, batch).seconds(batch) * count / len(batch)
    if seconds > limits.SIMULATION_SECONDS:
        raise InputError(
            f"Simulating this run would take about {duration(seconds)}, and the limit is "
            f"{duration(limits.SIMULATION_SECONDS)}. Use fewer qubits, samples or shots, or "
            f'design = "landmarks". With noise, over {limits.NOISY_QUBITS} connected qubits are simulated '
            "shot by shot; the backends aer and exact have no noise, and are far quicker."
        )
    return seconds


def pieces_together(piece: Piece, measure: Measure) -> int:
    """Tell how many pieces of this size are simulated together."""
    if measure.engine == "sampler":  # they share nothing, so workers can take them one by one
        return 1
    cells = sum(len(pub.values) * pub.template.tiles * pub.template.cells for pub in piece.pubs)
    return max(CELLS_TOGETHER // cells, 1)


def executor_for(noise: Noise, measure: Measure, together: Sequence[Piece]) -> OfflineExecutor:
    test = measure.test
    return OfflineExecutor(
        noise, measure.engine == "sampler", test.whole_register, not test.pairwise, together
    )
