"""A figure of the training loss and, for two features, the decision boundary."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from qnm_hw.classifier.model import Model
from qnm_hw.classifier.results import training_title
from qnm_hw.report.plotting import BLUE, MARKERS, PALETTE, WIDTH, Plot, letter_panels, panels, plain
from qnm_hw.text import printable

GRID = 200  # even, so that no grid point is the zero row
MOST_POINTS = 2_000  # of each class


def training_figure(model: Model, X: np.ndarray, labels: np.ndarray) -> Plot:
    """Draw the training of a model on the rows `X`, whose `labels` are places in `model.classes`."""
    columns = 2 if X.shape[1] == 2 else 1
    with panels(1, columns, 3.8, training_title(model), WIDTH * columns / 2) as (figure, (row,)):
        row[0].plot(np.arange(1, len(model.losses) + 1), model.losses, marker=".", color=BLUE)
        row[0].set(xlabel="Step", ylabel="Loss", title="Training", ylim=(0, None))
        if columns == 2:
            _draw_boundary(row[1], model.without_noise(), X, labels)
        letter_panels(row)
    return figure


def _draw_boundary(axes: Axes, model: Model, X: np.ndarray, labels: np.ndarray) -> None:
    margin = 0.1 * np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    across, up = np.meshgrid(*np.linspace(X.min(axis=0) - margin, X.max(axis=0) + margin, GRID).T)
    regions = model.decide(model.probabilities(np.column_stack([across.ravel(), up.ravel()])))
    colors = [PALETTE[index % len(PALETTE)] for index in range(len(model.classes))]
    shading = {"cmap": ListedColormap(colors), "vmin": 0, "vmax": len(colors) - 1, "alpha": 0.25}
    axes.pcolormesh(across, up, regions.reshape(GRID, GRID), rasterized=True, **shading)  # type: ignore[arg-type]
    dots = []
    for index, color in enumerate(colors):
        points = X[labels == index]
        points = points[:: len(points) // MOST_POINTS + 1]
        dots.append(
            axes.scatter(points[:, 0], points[:, 1], 14, color=color, marker=MARKERS[index % len(MARKERS)])
        )
    axes.legend(dots[:10], [plain(printable(str(name))[:30]) for name in model.classes[:10]], frameon=True)
    first, second = (plain(printable(name)[:50]) for name in model.features or ("x0", "x1"))
    axes.set(xlabel=first, ylabel=second, title="Decision boundary without noise")
