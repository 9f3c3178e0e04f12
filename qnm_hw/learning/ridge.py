"""Kernel ridge regression with an intercept, which scikit-learn's `KernelRidge` lacks."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from qnm_hw.kernel.fitted import Block
from qnm_hw.learning.examples import Examples

# The strongest first, so that it wins a tie. Below 1e-10, rounding errors reach the predictions.
ALPHAS = np.logspace(1, -10, 23)
ROWS_AT_ONCE = 4_000  # bounds the memory of a block of the kernel
NEGLIGIBLE_PIVOT = 1e-13  # of the largest: a centre that the others explain this well is dropped


@dataclass(frozen=True, eq=False)
class Expansion:
    """A function that is a weighted sum of kernel values, plus a constant."""

    coefficients: np.ndarray
    intercept: float

    def predict(self, kernel: np.ndarray) -> np.ndarray:
        return kernel @ self.coefficients + self.intercept


def in_chunks(rows: np.ndarray) -> list[np.ndarray]:
    """Split rows into parts whose blocks of the kernel fit in memory."""
    return np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)


def exact_ridge(kernel: np.ndarray, examples: Examples, alpha: float) -> Expansion:
    """Solve the paper's Eq. 15, given the kernel among the examples."""
    sides = np.column_stack([examples.labels, np.ones(len(examples))])
    of_labels, of_ones = np.linalg.solve(kernel + np.diag(alpha / examples.weights), sides).T
    intercept = of_labels.sum() / of_ones.sum()
    return Expansion(of_labels - intercept * of_ones, float(intercept))


def nystrom_ridge(
    kernel: Block, examples: Examples, centres: np.ndarray, alpha: float
) -> tuple[np.ndarray, Expansion]:
    """Fit all examples in the span of a few centres, without an N×N matrix.

    Returns:
        The centres that were needed, and the function of the kernel's values with them.
    """
    among_centres = kernel(centres, centres)
    tolerance = NEGLIGIBLE_PIVOT * among_centres.diagonal().max()
    factor, pivots, rank, _ = dpstrf(among_centres, tol=tolerance)
    centres, factor = centres[pivots[:rank] - 1], factor[:rank, :rank]  # LAPACK counts from 1
    whitening = solve_triangular(factor, np.eye(rank))
    features = np.concatenate([kernel(chunk, centres) @ whitening for chunk in in_chunks(examples.rows)])

    mean_features = np.average(features, axis=0, weights=examples.weights)
    mean_label = np.average(examples.labels, weights=examples.weights)
    roots = np.sqrt(examples.weights)
    features -= mean_features
    features *= roots[:, None]
    scatter = features.T @ features + alpha * np.eye(rank)
    slopes = np.linalg.solve(scatter, features.T @ (roots * (examples.labels - mean_label)))
    return centres, Expansion(whitening @ slopes, float(mean_label - mean_features @ slopes))


def left_out_predictions(
    kernel: np.ndarray,
    examples: Examples,
    targets: np.ndarray,
    alphas: np.ndarray,
    seen: np.ndarray | None = None,
    growth: float = 1.0,
) -> np.ndarray:
    """Predict each example from the fit that leaves its state out, for every alpha, in closed form.

    Args:
        kernel: The kernel among the examples.
        examples: They give the weights and the states.
        targets: What to predict, shaped (examples, outputs).
        alphas: The penalties.
        seen: Another measurement of `kernel`, from which the left-out row is taken.
        growth: How many times more rows than these the model will be fitted on.

    Returns:
        Predictions shaped (alphas, examples, outputs). They are NaN where no stable fit exists.
    """
    # Examples of one state act as a single one, with their summed weight and mean target.
    _, first, state = np.unique(examples.states, return_index=True, return_inverse=True)
    membership = (state == np.arange(len(first))[:, None]) * examples.weights
    weights = membership.sum(axis=1)
    targets = membership @ targets / weights[:, None]
    kernel = kernel[np.ix_(first, first)]

    # (kernel + alpha / weights)⁻¹ = vectors · diag(inverse) · vectorsᵀ, for every alpha at once.
    roots = np.sqrt(weights)
    spectrum, vectors = np.linalg.eigh(kernel * np.outer(roots, roots))
    vectors *= roots[:, None]
    with np.errstate(all="ignore"):
        inverse = 1 / np.add.outer(alphas, spectrum)
        of_targets = vectors @ (inverse[:, :, None] * (vectors.T @ targets))
        of_ones = (inverse * vectors.sum(axis=0)) @ vectors.T
        shares = of_ones / of_ones.sum(axis=1, keepdims=True)
        coefficients = of_targets - shares[:, :, None] * of_targets.sum(axis=1, keepdims=True)
        # A left-out row is missed by its coefficient over its diagonal entry in the system's inverse.
        diagonal = inverse @ np.square(vectors).T - shares * of_ones
        misses = coefficients / diagonal[:, :, None]
        predictions = targets - misses
        if seen is not None:
            change = seen[np.ix_(first, first)] - kernel
            own_part = inverse @ (change @ vectors * vectors).T - shares * (of_ones @ change.T)
            predictions += change @ coefficients - own_part[:, :, None] * misses
    # Noise gives a kernel negative eigenvalues, which grow as the root of its size. A penalty that does not
    # outweigh them leaves the system nearly singular, where a good score is chance.
    predictions[(alphas < -spectrum[0] * np.sqrt(growth)) & (alphas < alphas.max())] = np.nan
    return predictions[:, state]
