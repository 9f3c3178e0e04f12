"""Gaussian kernels on a row of features for each sample: measured Bloch vectors, or a table's own columns."""

from dataclasses import dataclass, replace

import numpy as np

from qnm_hw.kernel.fitted import Fitted

# The widths that validation chooses among, the smoothest first: gamma times the features' total variance.
# scikit-learn's gamma="scale" is 1.
WIDTHS = (0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
ALIKE_SPREADS = 1.5  # columns whose standard deviations lie within this factor count as standardised


def rbf(left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
    """Give exp(-gamma |a - b|²) for each row a of `left` and b of `right`."""
    from scipy.spatial.distance import cdist

    return np.exp(-gamma * cdist(left, right, "sqeuclidean"))


def rbf_stderr(
    sides: tuple[np.ndarray, np.ndarray], errors: tuple[np.ndarray, np.ndarray], gamma: float
) -> np.ndarray:
    """Propagate the independent errors of both sides' features into `rbf`, to first order.

    Noise also lengthens every distance. That bias is included, since it dominates for close states.
    """
    (left, right), (left_variance, right_variance) = sides, (np.square(error) for error in errors)

    def weighted(own: np.ndarray, variance: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (
            (variance * own**2).sum(axis=1)[:, None] - 2 * (variance * own) @ other.T + variance @ other.T**2
        )

    variance = 4 * (weighted(left, left_variance, right) + weighted(right, right_variance, left).T).clip(0)
    bias = np.add.outer(left_variance.sum(axis=1), right_variance.sum(axis=1))
    values = rbf(left, right, gamma)
    # Equal states share their counts, so their distance is exactly 0.
    return np.where(values == 1, 0.0, gamma * values * np.sqrt(variance + bias**2))


@dataclass(frozen=True, eq=False)
class RbfOverlaps:
    """A Gaussian kernel that is used as `Overlaps` are. Each fit is shaped by the training rows alone."""

    features: np.ndarray  # (samples, features)
    gamma: float | None = None  # None leaves the width to validation, and is 1 where a matrix is shown
    noise: np.ndarray | None = None  # the features' standard errors, if they are to be denoised

    def fit(self, train: np.ndarray, name: str | None = None) -> Fitted:
        """Give the kernel's matrix or, for the `name` of a candidate, that candidate."""
        if name is not None:
            return self.candidates(train)[0]
        return self._fitted(self._features(train), self.gamma or 1.0)

    def candidates(self, train: np.ndarray) -> list[Fitted]:
        """Give the one fit that models learn from. Without `gamma`, its powers give the other `WIDTHS`."""
        features = self._features(train)
        return [self._fitted(features, self.gamma or 1 / (features[train].var(axis=0).sum() or 1.0))]

    def _features(self, train: np.ndarray) -> np.ndarray:
        """Shrink each feature to its variance without shot noise, so that mean distances are unbiased.

        It pays when shots are few. Damping that mitigation left shortens the distances, and is not undone.
        """
        if self.noise is None:
            return self.features
        mean, variance = self.features[train].mean(axis=0), self.features[train].var(axis=0)
        kept = (1 - np.square(self.noise[train]).mean(axis=0) / variance.clip(1e-300)).clip(0)
        return mean + np.sqrt(kept) * (self.features - mean)

    def _fitted(self, features: np.ndarray, gamma: float) -> Fitted:
        name = "measured" if self.noise is None else "shrunk"
        return Fitted(lambda rows, columns: rbf(features[rows], features[columns], gamma), name=name)


def classical_candidates(features: np.ndarray, train: np.ndarray) -> list[Fitted]:
    """Give the kernel of a table's standardised features and, if their spreads differ, of the given ones.

    Columns in different units need the first, and principal components the second.
    """
    varying = features[:, np.ptp(features[train], axis=0) > 0]
    spread = varying[train].std(axis=0)
    versions = {"standardised": varying / spread}
    if len(spread) and spread.max() > ALIKE_SPREADS * spread.min():
        versions["as given"] = varying
    return [replace(RbfOverlaps(own).candidates(train)[0], name=name) for name, own in versions.items()]
