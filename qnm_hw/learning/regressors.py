"""Support vector and kernel ridge regression on a precomputed kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVR

from qnm_hw.kernel.fitted import Block

Settings = dict[str, float]
EXACT_ROWS = 3_000  # above it kernel ridge uses Nyström centres, and the SVM is left out
CENTRES = 300
ROWS_AT_ONCE = 4_000
SVM_TOLERANCE = 1e-3  # of the labels' spread
# C and epsilon. Raw kernels want a small C, and smooth denoised ones a large one.
SVM_GRID = [(0.2, 0.01), (1.0, 0.01), *((c, e) for c in (5.0, 50.0, 1e3) for e in (0.004, 0.04))]
SVM_STEPS_PER_ROW = 200  # raw kernels are not positive semidefinite, and may never converge


def ridge_solutions(
    kernel: np.ndarray, labels: np.ndarray, alphas: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Dual coefficients (rows, alphas) and intercepts. scikit-learn's `KernelRidge` has no intercept."""
    sides = np.column_stack([labels, np.ones(len(labels))])
    if len(alphas) == 1:
        solved = np.linalg.solve(kernel + alphas[0] * np.eye(len(labels)), sides).T[:, :, None]
    else:
        spectrum, vectors = np.linalg.eigh(kernel)
        solved = vectors @ ((sides.T @ vectors)[:, :, None] / np.add.outer(spectrum, alphas))
    intercepts = solved[0].sum(axis=0) / solved[1].sum(axis=0)
    return solved[0] - intercepts * solved[1], intercepts


def _ridge(
    kernel: Block, train: np.ndarray, labels: np.ndarray, test: np.ndarray, grid: list[Settings]
) -> np.ndarray:
    alphas = [settings["alpha"] for settings in grid]
    if len(train) > EXACT_ROWS:
        return nystrom_ridge(kernel, train, labels, test, alphas)
    coefficients, intercepts = ridge_solutions(kernel(train, train), labels, alphas)
    return kernel(test, train) @ coefficients + intercepts


def nystrom_ridge(
    kernel: Block, train: np.ndarray, labels: np.ndarray, test: np.ndarray, alphas: Sequence[float]
) -> np.ndarray:
    """Kernel ridge in the span of a few centres, without an N×N matrix."""
    # Half of the centres follow the samples and half the labels' range, where samples may be few.
    order = np.argsort(labels, kind="stable")
    by_rank = np.linspace(0, len(train) - 1, CENTRES // 2).astype(int)
    by_label = np.searchsorted(labels[order], np.linspace(labels.min(), labels.max(), CENTRES // 2))
    centres = train[order[np.union1d(by_rank, by_label)]]
    spectrum, vectors = np.linalg.eigh(kernel(centres, centres))
    usable = spectrum > 1e-12 * spectrum[-1]
    whitening = vectors[:, usable] / np.sqrt(spectrum[usable])

    def features(rows: np.ndarray) -> np.ndarray:
        chunks = np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)
        return np.concatenate([kernel(chunk, centres) @ whitening for chunk in chunks])

    known = features(train)
    centre = known.mean(axis=0)
    known -= centre
    scatter, directions = np.linalg.eigh(known.T @ known)
    pull = directions.T @ (known.T @ (labels - labels.mean()))
    weights = directions @ (pull[:, None] / np.add.outer(scatter.clip(0), alphas))
    return (features(test) - centre) @ weights + labels.mean()


def _svm(
    kernel: Block, train: np.ndarray, labels: np.ndarray, test: np.ndarray, grid: list[Settings]
) -> np.ndarray:
    # C and epsilon are in units of the labels' spread, so that one grid suits any labels.
    spread = labels.std() or 1.0
    known, new = kernel(train, train), kernel(test, train)
    predictions = []
    for settings in grid:
        svm = SVR(
            kernel="precomputed", tol=SVM_TOLERANCE, max_iter=SVM_STEPS_PER_ROW * len(train), **settings
        )
        svm.fit(known, labels / spread)
        predictions.append(new[:, svm.support_] @ svm.dual_coef_[0] + svm.intercept_[0])
    return spread * np.column_stack(predictions)


@dataclass(frozen=True)
class Regressor:
    """`predict` trains once for each point of a grid, and returns a column of predictions for each."""

    predict: Callable[[Block, np.ndarray, np.ndarray, np.ndarray, list[Settings]], np.ndarray]
    grid: list[Settings]


REGRESSORS = {
    "qsvm": Regressor(_svm, [{"C": c, "epsilon": e} for c, e in SVM_GRID]),
    "qkrr": Regressor(_ridge, [{"alpha": alpha} for alpha in np.logspace(-9, 1, 21).tolist()]),
}


def models_for(training_rows: int) -> list[str]:
    return list(REGRESSORS) if training_rows <= EXACT_ROWS else ["qkrr"]
