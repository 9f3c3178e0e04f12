"""The bias that minimises training misses.

A row gets the class with the largest probability plus offset. For two classes the offsets are (-b, b),
which is the rule "the second class if P + b > 1/2".
"""

from __future__ import annotations

import numpy as np


def count_misses(probabilities: np.ndarray, labels: np.ndarray, offsets: np.ndarray) -> int:
    return int(np.count_nonzero((probabilities + offsets).argmax(axis=1) != labels))


def best_offsets(probabilities: np.ndarray, labels: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Exact for two classes. For more, no single offset can be changed so that fewer rows are missed."""
    offsets = np.array(start, dtype=float)
    misses = len(labels) + 1
    while (now := count_misses(probabilities, labels, offsets)) < misses:
        misses = now
        for index in range(len(offsets)):
            offsets[index] = _best_offset(probabilities, labels, offsets, index)
    return offsets - offsets.mean()


def _best_offset(probabilities: np.ndarray, labels: np.ndarray, offsets: np.ndarray, index: int) -> float:
    """Sort and scan: the number of misses has many local minima, so bisection can miss the best."""
    rivals = probabilities + offsets
    rivals[:, index] = -np.inf
    # Above its threshold, a row goes to this class in place of its best rival.
    thresholds = rivals.max(axis=1) - probabilities[:, index]
    order = np.argsort(thresholds)
    change = (rivals.argmax(axis=1) == labels).astype(int) - (labels == index)
    misses = np.concatenate([[0], np.cumsum(change[order])])
    edges = np.concatenate([[thresholds.min() - 1e-3], thresholds[order], [thresholds.max() + 1e-3]])
    widths = np.diff(edges)
    # Of equally good gaps take the nearest, and in it move no further than to its middle half.
    candidates = np.clip(offsets[index], edges[:-1] + widths / 4, edges[1:] - widths / 4)
    usable = widths > 1e-12  # rounding cannot be trusted to split closer rows
    best = candidates[usable & (misses == misses[usable].min())]
    return float(best[np.abs(best - offsets[index]).argmin()])
