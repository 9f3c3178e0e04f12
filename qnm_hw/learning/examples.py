"""The labelled rows that a model learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of an overlap matrix with their labels, in rising order of label."""

    rows: np.ndarray
    labels: np.ndarray  # for classes, their numbers
    weights: np.ndarray
    states: np.ndarray  # equal for rows that share their counts, which are validated together

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        labels: np.ndarray,
        states: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> "Examples":
        """Sort the rows, and join those of equal state and label into one example with their summed weight.

        By default every row is a state of its own, with a weight of 1.
        """
        state_numbers = np.unique(rows if states is None else states, return_inverse=True)[1]
        _, first, joined = np.unique(
            np.column_stack([labels, state_numbers]), axis=0, return_index=True, return_inverse=True
        )
        summed = np.bincount(joined.ravel(), weights).astype(float)
        return cls(rows[first], labels[first], summed, state_numbers[first])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        return Examples(self.rows[chosen], self.labels[chosen], self.weights[chosen], self.states[chosen])

    @cached_property
    def spread(self) -> float:
        """The labels' standard deviation, or 1 if they are all equal."""
        mean = np.average(self.labels, weights=self.weights)
        return float(np.sqrt(np.average(np.square(self.labels - mean), weights=self.weights))) or 1.0

    def thinned(self, most: int) -> "Examples":
        """Keep at most this many, at even quantiles of the labels."""
        return self[self._equal_steps(most)]

    def covering(self, most: int) -> "Examples":
        """Keep at most this many. Half are spread over the labels' range, where examples may be few."""
        if len(self) <= most:
            return self
        by_label = np.searchsorted(self.labels, np.linspace(self.labels[0], self.labels[-1], most // 2))
        chosen = np.unique(by_label)
        return self[np.union1d(chosen, self._equal_steps(most - len(chosen)))]

    def folds(self, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Give each fold's training and test places. Folds are stratified by label, and grouped by state."""
        _, first, state = np.unique(self.states, return_index=True, return_inverse=True)
        fold = first.argsort().argsort()[state] % count
        return [
            (np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in np.unique(fold)
        ]

    def _equal_steps(self, most: int) -> np.ndarray:
        return np.linspace(0, len(self) - 1, min(len(self), most)).round().astype(int)
