"""What only full tomography shows: the entanglement measure, negative rates, and quantum memory."""

from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.maps.dynamics import decoherence_matrices
from qnm_hw.process.maps.tomography import MapFit
from qnm_hw.process.optimiser import chi_square_tail
from qnm_hw.process.verdict import LEAST_RISE, LEVEL, Band, DrawnCurves

_METRIC = np.array([1.0, -1.0, -1.0, -1.0])
_LEAST_SINGULAR_VALUE = 0.1  # of M. Rates diverge where it vanishes, and their errors grow faster still


@dataclass(frozen=True, eq=False)
class MapMemory:
    """The memory of a whole map. Times and rates are in the file's unit.

    Attributes:
        entanglement: The sum of the rises of a Bell pair's concurrence, which is the paper's measure.
        negative_rate: Whether a canonical rate is shown to turn negative.
        quantum_memory: Whether the concurrence is shown to pass an earlier concurrence of assistance.
        concurrence: That of the Choi state.
        assistance: Its concurrence of assistance.
        rates: The three canonical rates, which are NaN where the map cannot be inverted.
    """

    entanglement: MeasuredValue
    negative_rate: bool
    quantum_memory: bool
    concurrence: Band
    assistance: Band
    rates: np.ndarray

    def unproven(self, most: float = 0.0) -> "MapMemory":
        """The same with nothing established, for data that a process without memory may explain.

        The measure's interval then reaches at least to `most`.
        """
        entanglement = self.entanglement._replace(interval=(0.0, max(self.entanglement.interval[1], most)))
        return replace(self, entanglement=entanglement, negative_rate=False, quantum_memory=False)


def map_memory(fit: MapFit, distances: DrawnCurves, revives: bool) -> MapMemory:
    """Test a map against the noise. A revival of its distance or of its concurrence needs a negative rate."""
    times = distances.band.times
    concurrence, assistance = concurrences(fit.draws)
    drawn = replace(distances, sizes=concurrence, bias=0.0)
    rates, negative = _rates(times, fit, distances.smallest_rise)
    # The two times are chosen on the posterior mean, so that noise in a draw does not choose them.
    gaps = np.tril(concurrence.mean(axis=0)[:, None] - assistance.mean(axis=0) + 1)
    later, earlier = np.unravel_index(gaps.argmax(), gaps.shape)
    quantum = bool(np.quantile(concurrence[:, later] - assistance[:, earlier], LEVEL) > LEAST_RISE)
    return MapMemory(
        drawn.measure(drawn.rises_surely),
        negative or revives or drawn.rises_surely,
        quantum and drawn.rises_surely,
        drawn.band,
        Band.of(times, assistance),
        rates,
    )


def _rates(times: np.ndarray, fit: MapFit, least: float) -> tuple[np.ndarray, bool]:
    """The canonical rates, and whether the lowest lies below its errors by an area of more than `least`."""
    rates, vectors = np.linalg.eigh(decoherence_matrices(_generators(times, fit.best)))
    rates[np.linalg.svd(fit.best[..., 1:], compute_uv=False)[:, -1] < _LEAST_SINGULAR_VALUE] = np.nan
    lowest = vectors[..., 0]
    matrices = decoherence_matrices(_generators(times, fit.draws))
    drawn = np.einsum("ti,dtij,tj->dt", lowest.conj(), matrices, lowest).real
    # Scheffé's bound allows for the choice among three directions, and Bonferroni's for that of the time.
    multiples = np.arange(3, 7, 0.01)
    scheffe = next(each for each in multiples if chi_square_tail(3, each**2) < LEVEL / len(fit.window.t))
    margin = scheffe * drawn.std(axis=0)
    return rates, bool(np.trapezoid(np.fmin(rates[:, 0] + margin, 0), times) < -least)


def concurrences(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The concurrence of the Choi state of each map [b | M], and its concurrence of assistance.

    Both follow from the map's Lorentz singular values (Verstraete, Dehaene and De Moor), which need real
    arithmetic only. Noise can make two of them complex, and their real parts then stand for them.
    """
    whole = _whole(maps)
    squares = np.linalg.eigvals((whole * _METRIC) @ (whole.swapaxes(-1, -2) * _METRIC))
    least, third, second, largest = np.moveaxis(np.sort(np.sqrt(squares + 0j).real), -1, 0)
    concurrence = (second + third + np.sign(np.linalg.det(maps[..., 1:])) * least - largest) / 2
    return concurrence.clip(0, 1), largest.clip(0, 1)


def _generators(t: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """dΛ/dt Λ⁻¹ at each time."""
    whole = _whole(maps) + 1e-12 * np.eye(4)  # a map that has forgotten its input is singular
    return np.gradient(maps, t, axis=-3, edge_order=2) @ np.linalg.inv(whole)


def _whole(maps: np.ndarray) -> np.ndarray:
    """The 4 × 4 matrices that act on (1, x, y, z)."""
    return np.concatenate([np.broadcast_to(np.eye(4)[0], maps[..., :1, :].shape), maps], axis=-2)
