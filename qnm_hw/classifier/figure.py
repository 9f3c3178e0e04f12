"""A figure of the training loss and, for two features, the decision boundary."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from qnm_hw.classifier.model import Model
from qnm_hw.classifier.results import training_title
from qnm_hw.text import printable

GRID = 200  # even, so that no grid point is the zero row
MOST_POINTS = 2_000  # of each class
MARKERS = "os^vD"


def plot_training(model: Model, X: np.ndarray, labels: np.ndarray, path: Path) -> None:
    """`labels` are places in `model.classes`."""
    with mpl.rc_context({"text.parse_math": False}):  # names from the user's table are not TeX
        panels = 2 if X.shape[1] == 2 else 1
        figure = Figure(figsize=(5 * panels, 4), layout="constrained")
        loss, *boundary = figure.subplots(1, panels, squeeze=False)[0]
        loss.plot(np.arange(1, len(model.losses) + 1), model.losses, marker=".", markersize=3)
        loss.set(xlabel="Step", ylabel="Loss", title=training_title(model))
        loss.set_ylim(bottom=0)
        if boundary:
            _draw_boundary(boundary[0], model.without_noise(), X, labels)
        figure.savefig(path, dpi=150)


def _draw_boundary(axes: Axes, model: Model, X: np.ndarray, labels: np.ndarray) -> None:
    margin = 0.1 * np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    across, up = np.meshgrid(*np.linspace(X.min(axis=0) - margin, X.max(axis=0) + margin, GRID).T)
    regions = model.decide(model.probabilities(np.column_stack([across.ravel(), up.ravel()])))
    colors = [f"C{index}" for index in range(len(model.classes))]
    shading = {"cmap": ListedColormap(colors), "vmin": 0, "vmax": len(colors) - 1, "alpha": 0.25}
    axes.pcolormesh(across, up, regions.reshape(GRID, GRID), rasterized=True, **shading)  # type: ignore[arg-type]
    dots = []
    for index, color in enumerate(colors):
        points = X[labels == index]
        points = points[:: len(points) // MOST_POINTS + 1]
        dots.append(
            axes.scatter(points[:, 0], points[:, 1], 14, color=color, marker=MARKERS[index % len(MARKERS)])
        )
    axes.legend(dots[:10], [printable(str(name))[:30] for name in model.classes[:10]])
    first, second = (printable(name)[:50] for name in model.features or ("x0", "x1"))
    axes.set(xlabel=first, ylabel=second, title="Decision boundary without noise")
