"""Which pairs of states are measured, and in which order they enter the circuit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import row_hashes, scramble
from qnm_hw.kernel.gram import Gram
from qnm_hw.mitigation.estimates import Estimates

LANDMARK_PAIR_SHARE = 0.03  # about this share of the shots goes to the landmarks' own pairs, in a large run
CHECK_PAIRS = 16
USUAL_LANDMARKS = 16


def orient(states: np.ndarray, i: np.ndarray, j: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw the order of each pair from the seed and its two states.

    Noise makes K(i,j) differ from K(j,i), so a fixed order would write the samples' order into the matrix.
    """
    hashes = row_hashes(states)
    a, b = hashes[i], hashes[j]
    swap = (scramble(a ^ b ^ np.uint64(seed)) & 1).astype(bool) ^ (a < b)
    return np.where(swap, j, i), np.where(swap, i, j)


def pair_rows(states: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give a row for each pair: the first state's values, then the second's."""
    if len(first) * 2 * states.shape[1] > limits.ENTRY_VALUES:
        raise InputError(
            f"{len(first):,} pairs of {states.shape[1]} parameters each are over the limit of "
            f'{limits.ENTRY_VALUES:,} values. Use fewer samples, or design = "landmarks".'
        )
    return np.hstack([states[first], states[second]])


@dataclass(frozen=True, eq=False)
class Design:
    """The pairs of a kernel. A sample has one state for each view: each time, for a channel.

    States are numbered with the samples first and the landmarks after them. Without landmarks
    the design is the full matrix or, if `checks` lists pairs, those pairs alone.
    """

    values: np.ndarray  # (samples, views, columns)
    landmarks: np.ndarray  # (landmarks, views, columns)
    checks: np.ndarray  # (pairs, 2): samples measured directly, to test the completion
    seed: int
    queries: int = 0  # the last samples are new states, which are never paired with each other

    are_pairs: ClassVar[bool] = True  # whether a row holds two states

    def __post_init__(self) -> None:
        if self.is_listed:
            return
        if not len(self.landmarks) and self.known > limits.FULL_MATRIX_SAMPLES:
            raise InputError(
                f"data.samples: the full matrix takes at most {limits.FULL_MATRIX_SAMPLES:,} samples, not "
                f'{len(self.values):,}. Use design = "landmarks".'
            )
        known, others = self.known, len(self.landmarks)
        pairs = self.views * known * (others or (known + 1) / 2)
        if pairs > limits.PAIRS:
            raise InputError(
                f"data.samples: {known:,} samples make {pairs:,.0f} pairs, and the limit is "
                f"{limits.PAIRS:,}. Use fewer samples, times or landmarks."
            )

    @classmethod
    def full(cls, values: np.ndarray, seed: int) -> Design:
        """Pair every sample with every sample."""
        return cls(values, values[:0], np.empty((0, 2), dtype=int), seed)

    @classmethod
    def between(cls, left: np.ndarray, right: np.ndarray, seed: int) -> Design:
        """Pair each row of `left` with each of `right`. Unless the two are equal, in that order."""
        if len(left) * len(right) > limits.FULL_MATRIX_SAMPLES**2:
            raise InputError(
                f"{len(left):,} by {len(right):,} samples are too many: the full matrix takes at most "
                f'{limits.FULL_MATRIX_SAMPLES:,} by as many. Use fewer, or design="landmarks".'
            )
        if np.array_equal(left, right):
            return cls.full(left[:, None], seed)
        values = np.concatenate([left, right])[:, None]
        pairs = np.indices((len(left), len(right)), dtype=np.int32).reshape(2, -1).T
        pairs[:, 1] += len(left)
        return cls(values, values[:0], pairs, seed)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], seed: int) -> Design:
        """Read a design back from a run's record."""
        return cls(
            arrays["values"], arrays["landmarks"], arrays["checks"], seed, int(arrays.get("queries", 0))
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Give what a run's record keeps of it."""
        arrays = {"values": self.values, "landmarks": self.landmarks, "checks": self.checks}
        return {**arrays, "queries": np.array(self.queries)}

    def gram(self, estimates: Estimates, outcomes: int | None, flips: int = 0) -> Gram:
        """Arrange the estimates of its rows as a Gram matrix."""
        return Gram(
            estimates, self.pairs, len(self.values), len(self.landmarks), outcomes, self.queries, flips
        )

    @property
    def is_listed(self) -> bool:
        """Whether it has the pairs of `checks` and no others."""
        return len(self.checks) > 0 and len(self.landmarks) == 0

    @property
    def known(self) -> int:
        """How many samples come before the new states."""
        return len(self.values) - self.queries

    @property
    def views(self) -> int:
        return self.values.shape[1]

    def with_queries(self, values: np.ndarray) -> Design:
        """Give the design with these new states after its samples."""
        return replace(self, values=np.concatenate([self.values, values]), queries=len(values))

    def query_of_row(self) -> np.ndarray:
        """Give the number of the new state in each row's pair, or -1 if it has none."""
        slots = np.concatenate([np.stack(pair) for pair in self.pairs], axis=1) - self.known
        return np.where(slots < self.queries, slots, -1).max(axis=0).clip(-1)

    def states(self, view: int) -> np.ndarray:
        return np.concatenate([self.values[:, view], self.landmarks[:, view]])

    @cached_property
    def pairs(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each view, the state in the circuit's first and in its second slot."""
        return [self._pairs(self.states(view)) for view in range(self.views)]

    def _pairs(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        samples, landmarks = len(self.values), len(self.landmarks)
        if self.is_listed:
            return orient(states, self.checks[:, 0], self.checks[:, 1], self.seed)
        if not landmarks:
            i, j = np.triu_indices(self.known, m=samples)
            new = np.arange(self.known, samples)
            return orient(states, np.concatenate([i, new]), np.concatenate([j, new]), self.seed)
        # Landmarks keep the second slot, so that every sample meets the same noise.
        first, second = np.divmod(np.arange((samples + landmarks) * landmarks), landmarks)
        i, j = orient(states, self.checks[:, 0], self.checks[:, 1], self.seed)
        return np.concatenate([first, i]), np.concatenate([second + samples, j])

    def rows(self) -> np.ndarray:
        """Give the values of every pair, view after view."""
        return np.concatenate([pair_rows(self.states(view), *pair) for view, pair in enumerate(self.pairs)])

    def weights(self) -> np.ndarray:
        """Give each row's relative shots. Pairs of landmarks get more, since all entries rest on them."""
        first = np.concatenate([first for first, _ in self.pairs])
        share = LANDMARK_PAIR_SHARE * self.known / max(len(self.landmarks), 1)
        return np.where(first >= len(self.values), max(round(share), 1), 1)


def check_pairs(samples: int, seed: int) -> np.ndarray:
    """Draw the disjoint pairs of samples that are measured directly, to test the completion."""
    count = min(CHECK_PAIRS, samples // 2)
    return np.random.default_rng(seed).choice(samples, (count, 2), replace=False)


def sample_landmarks(values: np.ndarray, count: int | None) -> np.ndarray:
    """Choose landmarks among the samples by farthest-point sampling, which suits any circuit."""
    points = values.reshape(len(values), -1)
    distance = np.linalg.norm(points - points.mean(axis=0), axis=1) + 1
    chosen: list[int] = []
    while len(chosen) < (count or USUAL_LANDMARKS) and distance.max() > 0:
        chosen.append(int(distance.argmax()))
        to_last = np.linalg.norm(points - points[chosen[-1]], axis=1)
        distance = np.minimum(distance, to_last) if len(chosen) > 1 else to_last
    return values[chosen]
