"""Which pieces are simulated together, how long that takes, and what cannot be simulated."""

from collections.abc import Iterable, Sequence
from itertools import islice

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.spec import Measure
from qnm_hw.text import duration
from qnm_hw.work import Piece

CELLS_TOGETHER = 30_000_000  # of histograms whose probabilities are held at once: 240 MB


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
    return OfflineExecutor(noise, measure.engine == "sampler", measure.test.whole_register, together)
