"""Whether a new state is like the training states: a conformal outlier test on what was measured of each.

The score is the distance to the nearest training state, over the local spacing there. The training states,
each left out in turn, calibrate it.
"""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.neighbors import NearestNeighbors

from qnm_hw.kernel.smoothing import noise_edge
from qnm_hw.learning.uncertainty import conformal_limit

# These shape the score, and so the test's power. The conformal limit sets its error rate.
NEIGHBOURS = 8
ADJACENT_AMONG = 64  # nearest states, so that a grid's rows may lie 32 times as far apart as its columns
SKELETON_ANGLE = np.radians(115)  # over a right angle, since the rows of a grid need not be parallel
SPACING_QUANTILE = 0.7  # below 1, so that neither the edge of a gap nor a lone state passes for wide spacing

# These only raise the limit.
MARGIN = 1.5  # a factor, which lowers the false alarms from at most 5% to about 1% for random samples
MID_STEP = 0.5  # the score halfway between two rows of a grid, which no state of the grid shows
SHARED_SIGMAS = 2.0  # of a new state's shared error, which are taken off its distances

# These only widen the prediction intervals at the edge of the samples.
INNER_SHARE = 0.9  # of the training states count as lying inside the samples, not at their edge
STEEPENING = 4.0  # past the edge of the samples, a label may change this much faster than just inside

MOST_DIRECTIONS = 32
ROUNDING = 1e-9
ROWS_AT_ONCE = 1_000


@dataclass(frozen=True, eq=False)
class Profiles:
    """What was measured of some states, with a row for each: its overlaps with the same reference states."""

    value: np.ndarray
    noise: np.ndarray  # the standard error from each number's own shots
    shared: np.ndarray  # the standard error that moves a whole row at once, as a calibration's does

    def __getitem__(self, rows: np.ndarray) -> "Profiles":
        return Profiles(self.value[rows], self.noise[rows], self.shared[rows])


@dataclass(frozen=True, eq=False)
class Separations:
    """Tr[(ρ - σ)²] with each training state, where a full matrix measures it.

    It is noisier than a profile, but sees what lies outside the span of the training states.
    """

    known: np.ndarray
    new: np.ndarray
    error: float  # of a self-overlap, which all of a state's separations share


@dataclass(frozen=True, eq=False)
class Chart:
    """The principal components of the training states, in units of their noise."""

    centre: np.ndarray
    unit: np.ndarray
    directions: np.ndarray  # (coordinates, columns of a profile)

    @classmethod
    def of(cls, known: Profiles) -> "Chart":
        """Keep the principal directions that stand above the noise."""
        noisy = known.noise.all()
        centre = known.value.mean(axis=0)
        unit = np.sqrt(np.square(known.noise).mean(axis=0)) if noisy else np.ones(len(centre))
        _, strengths, directions = np.linalg.svd((known.value - centre) / unit, full_matrices=False)
        edge = noise_edge(*known.value.shape) if noisy else ROUNDING
        return cls(
            centre, unit, directions[: np.clip(np.count_nonzero(strengths > edge), 1, MOST_DIRECTIONS)]
        )

    def places(self, profiles: Profiles) -> np.ndarray:
        """Give each state's coordinates."""
        return (profiles.value - self.centre) / self.unit @ self.directions.T

    def heights(self, profiles: Profiles) -> np.ndarray:
        """Give the norm of each state's residual."""
        rest = (profiles.value - self.centre) / self.unit - self.places(profiles) @ self.directions
        return np.linalg.norm(rest, axis=1)

    def error_along(self, profiles: Profiles, steps: np.ndarray) -> np.ndarray:
        """Give the standard error of each state's place, in the direction of its step."""
        lengths = np.linalg.norm(steps, axis=1, keepdims=True).clip(ROUNDING)
        weights = steps / lengths @ self.directions / self.unit
        # A shared error moves all overlaps together, and partly each in its own way.
        apart = np.linalg.norm(weights * np.hypot(profiles.noise, profiles.shared), axis=1)
        return np.hypot(apart, (weights * profiles.shared).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Likeness:
    """Where each new state lies among the training states."""

    strangeness: np.ndarray  # its score over the test's limit
    neighbours: np.ndarray  # the rows of the nearest training states, the nearest first
    overshoot: np.ndarray  # how far it lies beyond the usual distance, as a share of those neighbours' extent

    @property
    def unlike(self) -> np.ndarray:
        """Which states the test rejects as outliers."""
        return ~(self.strangeness <= 1)

    def label_change(self, labels: np.ndarray) -> np.ndarray:
        """Give what to add to the intervals of states that lie farther from the training states than usual.

        There the label may go on changing as fast as among the neighbours, whatever the model does.
        """
        return self.overshoot * np.ptp(labels[self.neighbours], axis=1)

    @classmethod
    def of(cls, known: Profiles, new: Profiles, direct: Separations | None = None) -> "Likeness":
        """Test the new states against the known ones. A shift within their shared error does not count."""
        distinct = np.unique(known.value, axis=0, return_index=True)[1]  # equal states share their counts
        chart = Chart.of(known[distinct])
        old, fresh = (np.column_stack([chart.places(p), chart.heights(p)]) for p in (known[distinct], new))
        search = NearestNeighbors(n_neighbors=min(ADJACENT_AMONG, len(old) - 1)).fit(old)
        apart, around = search.kneighbors()
        spacing = _local_spacing(old, around)
        left_out = (apart / spacing[around])[:, :NEIGHBOURS].min(axis=1)
        limit = MARGIN * max(conformal_limit(left_out), MID_STEP)

        away, nearby = search.kneighbors(fresh)
        excused = SHARED_SIGMAS * np.linalg.norm(new.shared / chart.unit, axis=1)
        away, nearest = (away[:, :NEIGHBOURS] - excused[:, None]).clip(0), nearby[:, :NEIGHBOURS]
        strangeness = (away / (limit * spacing[nearest])).min(axis=1)

        usual = np.quantile(left_out, INNER_SHARE)
        usual_protrusion = np.quantile(_protrusion(old, old, around), INNER_SHARE).clip(0)
        beyond = np.maximum(
            (away - usual * spacing[nearest]).min(axis=1),
            STEEPENING * (_protrusion(fresh, old, nearby) - usual_protrusion - excused),
        )
        extent = np.linalg.norm(old[nearest] - old[nearest[:, :1]], axis=2).max(axis=1).clip(ROUNDING)
        overshoot = beyond.clip(0) / extent
        likeness = cls(strangeness, distinct[nearest], overshoot)
        if direct is None:
            return likeness
        # A second conformal test, on the mean separation from the same neighbours.
        among = np.take_along_axis(direct.known[distinct], distinct[around[:, :NEIGHBOURS]], axis=1)
        square_limit = conformal_limit(among.mean(axis=1).clip(ROUNDING)) + direct.error
        square = np.take_along_axis(direct.new, likeness.neighbours, axis=1).mean(axis=1)
        return likeness.at_least(np.sqrt(square.clip(0) / square_limit) / MARGIN)

    def at_least(self, strangeness: np.ndarray) -> "Likeness":
        """Add the evidence of another test."""
        return replace(self, strangeness=np.maximum(self.strangeness, strangeness))


def _protrusion(places: np.ndarray, known: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Give how far each place sticks out past all known places around it. Among them, it is negative."""
    outward = places - known[around[:, :NEIGHBOURS]].mean(axis=1)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True).clip(ROUNDING)
    return np.min([((places - known[others]) * outward).sum(axis=1) for others in around.T], axis=0)


def _local_spacing(places: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Give the usual distance between adjacent places near each one. `around` lists its nearest."""
    steps = _longest_step(places, around)[around[:, :NEIGHBOURS]]
    return np.quantile(steps, SPACING_QUANTILE, axis=1).clip(ROUNDING)


def _longest_step(places: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Give each place's distance to the farthest adjacent one.

    Two are adjacent in the β-skeleton: if no third sees them under more than `SKELETON_ANGLE`.
    """
    longest = []
    for rows in np.array_split(np.arange(len(places)), len(places) // ROWS_AT_ONCE + 1):
        steps = places[around[rows]] - places[rows, None]
        products = steps @ steps.swapaxes(1, 2)  # (rows, the other end, the third)
        squares = products.diagonal(axis1=1, axis2=2)
        whole, near = squares[:, :, None], squares[:, None]
        far = (whole + near - 2 * products).clip(0)
        between = near - products < np.cos(SKELETON_ANGLE) * np.sqrt(near * far) - ROUNDING * whole
        longest.append(np.sqrt(np.where(between.any(axis=2), 0, squares).max(axis=1)))
    return np.concatenate(longest)
