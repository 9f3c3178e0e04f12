"""Figures of a run's predictions and overlaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.ticker import MaxNLocator

from qnm_hw.report.plotting import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    VERMILION,
    WIDTH,
    Plot,
    letter_panels,
    panels,
    plain,
)
from qnm_hw.text import printable, scientific

SHOWN_EIGENVALUES = 30
PREDICTION_LOOKS: dict[str, dict[str, Any]] = {
    "raw": {"color": VERMILION, "marker": "x", "mew": 0.7},
    "baseline": {"color": GREEN, "marker": "^", "mew": 0.6, "mfc": "none"},
    "recommended": {"color": BLUE, "marker": "o", "mew": 0},
}


@dataclass(frozen=True, eq=False)
class PlottedModel:
    """One model's predictions, each made while its sample was held out."""

    caption: str
    predicted: np.ndarray
    half_widths: np.ndarray | None = None  # of its intervals


def prediction_figure(
    labels: np.ndarray,
    predictions: Mapping[str, PlottedModel],
    quantity: str,
    parameter: tuple[str, np.ndarray] | None,
    source: str,
) -> Plot:
    """Draw predictions against the labels, and their errors against a named `parameter` if there is one.

    The keys of `predictions` are among those of `PREDICTION_LOOKS`.
    """
    quantity = plain(quantity)
    across, position = parameter or (f"True {quantity}", labels)
    with panels(1, 2, 4.0, source) as (figure, ((against, errors),)):
        ends = [labels.min(), labels.max()]
        against.plot(ends, ends, color="black", lw=0.8)
        errors.axhline(0, color="black", lw=0.8)
        for role, model in predictions.items():
            look = {"ls": "", "ms": 3.5, "alpha": 0.85, **PREDICTION_LOOKS[role]}
            against.plot(labels, model.predicted, label=model.caption, **look)
            errors.plot(position, model.predicted - labels, **look)
            if model.half_widths is not None:
                bars = {"fmt": "none", "ecolor": look["color"], "elinewidth": 0.6, "alpha": 0.4, "zorder": 1}
                against.errorbar(labels, model.predicted, model.half_widths, **bars)
                errors.errorbar(position, model.predicted - labels, model.half_widths, **bars)
        against.set(xlabel=f"True {quantity}", ylabel=f"Predicted {quantity}")
        errors.set(xlabel=plain(across), ylabel="Predicted − true")
        # A few samples at the edge of the data would flatten all the others on a linear scale.
        sizes = np.abs([model.predicted - labels for model in predictions.values()])
        if sizes.max() > 10 * (usual := np.quantile(sizes, 0.9)) > 0:
            errors.set_yscale("symlog", linthresh=10 ** np.round(np.log10(usual)))
        figure.legend(loc="outside upper center", ncols=2, markerscale=1.7, handletextpad=0.1)
        letter_panels([against, errors])
    return figure


def confusion_figure(classes: Sequence[str], counts: np.ndarray, source: str) -> Plot:
    """Draw a confusion matrix, whose rows are the true classes."""
    names, side = [plain(printable(name)[:20]) for name in classes], min(3 + 0.3 * len(classes), WIDTH)
    with panels(1, 1, side, source, side + 0.8) as (figure, ((axes,),)):
        axes.imshow(counts, cmap="Blues", vmin=0, interpolation="none")
        for (true, given), count in np.ndenumerate(counts):
            if count:
                colour = "white" if count > counts.max() / 2 else "black"
                axes.text(given, true, count, ha="center", va="center", color=colour)
        axes.set_xticks(range(len(names)), names, rotation=45 if len(names) > 4 else 0)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Predicted class", ylabel="True class")
    return figure


def gram_figure(
    matrices: Mapping[tuple[str, bool], np.ndarray],
    truth: np.ndarray | None,
    samples: int,
    quantity: str,
    source: str,
) -> Plot:
    """Draw the error of each mitigation's overlaps, plain and denoised, or without `truth` the overlaps."""
    mitigations = {mitigation for mitigation, _ in matrices}
    shown = {key: matrix if truth is None else matrix - truth for key, matrix in matrices.items()}
    everything = np.array(list(shown.values()))
    if truth is None:
        norm, colours, meaning = Normalize(np.nanmin(everything), np.nanmax(everything)), "cividis", quantity
    else:
        # Denoised errors are often a hundred times smaller, and would be blank on a linear scale.
        top = 10 ** np.ceil(np.log10(max(np.nanmax(np.abs(everything)), 1e-6)))
        norm = SymLogNorm(top / 100, linscale=0.7, vmin=-top, vmax=top)
        colours, meaning = "PuOr_r", "Overlap − noiseless overlap"
    shape = (2, len(mitigations)) if len(mitigations) > 1 else (1, len(matrices))
    height = 5.4 if shape[0] == 2 else 4.0
    width = {(1, 1): 5.0, (2, 2): 6.6}.get(shape, WIDTH)
    with panels(*shape, height, source, width, "compressed", sharex=True, sharey=True) as (figure, grid):
        order = sorted(matrices, key=lambda key: key[1])  # the denoised ones below
        for axes, key in zip(grid.flat, order, strict=True):
            extent = (-0.5, samples - 0.5, samples - 0.5, -0.5)
            image = axes.imshow(shown[key], cmap=colours, norm=norm, extent=extent, interpolation="none")
            error = "" if truth is None else f": RMS {scientific(np.sqrt(np.nanmean(shown[key] ** 2)))}"
            mitigation, denoised = key
            name = f"{mitigation} + denoise" if denoised else mitigation
            axes.set(title=f"{name}{error}", xlabel="Sample j", ylabel="Sample i")
            axes.title.set_size(9)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(4, integer=True))
            axes.label_outer()
        figure.colorbar(image, ax=grid, label=meaning, shrink=0.85, aspect=30)
        letter_panels(grid.flat)
    return figure


def spectrum_figure(
    spectra: Mapping[str, tuple[np.ndarray, float]], noiseless: np.ndarray | None, source: str
) -> Plot:
    """Draw each mitigation's eigenvalues, the largest first, and the floor that noise sets."""
    least = min(floor for _, floor in spectra.values()) / 100
    with panels(1, len(spectra), 3.2, source, 3 + 2 * len(spectra), sharey=True) as (figure, (row,)):
        for axes, (mitigation, (spectrum, floor)) in zip(row, spectra.items(), strict=True):
            leading = spectrum[:SHOWN_EIGENVALUES]
            place = np.arange(1, len(leading) + 1)
            axes.axhspan(least / 3, floor, color=GREY, alpha=0.15, lw=0, label="Below the noise floor")
            if noiseless is not None:
                true = np.where(noiseless > least, noiseless, np.nan)[: len(place)]
                axes.plot(place, true, "o", ms=8, mfc="none", color="black", mew=0.7, label="Noiseless")
            axes.plot(place, leading.clip(least / 2), "o", color=BLUE, label="Measured")
            above = np.count_nonzero(spectrum > floor)
            axes.set(yscale="log", xlabel="Place in the spectrum", xlim=(0.2, len(place) + 0.8))
            axes.set_title(f"{mitigation}: {above} of {len(spectrum)} above the floor")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        row[0].set_ylabel("Eigenvalue")
        row[0].set_ylim(bottom=least / 3)
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
        letter_panels(row)
    return figure


@dataclass(frozen=True, eq=False)
class ZneCurve:
    """One entry of the Gram matrix."""

    name: str
    raw: float
    values: np.ndarray  # corrected, at each noise scale
    errors: np.ndarray
    extrapolated: float
    extrapolated_error: float
    fit: np.ndarray  # Mitiq's, at equal steps from no noise to the last scale
    noiseless: float | None


def zne_figure(scales: Sequence[float], curves: Sequence[ZneCurve], quantity: str, source: str) -> Plot:
    """Draw each entry against the noise scale, with the fit through it."""
    with panels(1, len(curves), 3.2, source) as (figure, (row,)):
        for axes, curve in zip(row, curves, strict=True):
            if curve.noiseless is not None:
                axes.axhline(curve.noiseless, color="black", lw=0.8, label="Noiseless")
            axes.plot(np.linspace(0, max(scales), len(curve.fit)), curve.fit, "--", color=GREY)
            axes.plot(1, curve.raw, "x", ms=6, color=VERMILION, label="Raw")
            axes.errorbar(
                scales, curve.values, curve.errors, fmt="o", color=ORANGE, label="Readout corrected"
            )
            axes.errorbar(0, curve.extrapolated, curve.extrapolated_error, fmt="D", color=BLUE, label="ZNE")
            axes.set(title=curve.name, xlabel="Noise scale")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        row[0].set_ylabel(quantity)
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
        letter_panels(row)
    return figure
