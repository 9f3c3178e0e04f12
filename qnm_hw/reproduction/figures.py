"""The paper's figures, drawn from this project's runs."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from qnm_hw.learning.intervals import half_widths
from qnm_hw.learning.scores import Scores, score_cells, score_text
from qnm_hw.report.plotting import BLUE, GREEN, GREY, ORANGE, VERMILION, Plot, letter_panels, panels
from qnm_hw.reproduction.findings import (
    OURS,
    OURS_UNROUNDED,
    PAPER,
    PAPER_MITIGATED,
    PAPER_ROUNDED,
    PUBLISHED,
    Findings,
    Fit,
    PaperRun,
)
from qnm_hw.text import duration, scientific

MODEL_LOOKS = {"qsvm": (ORANGE, "s"), "qkrr": (BLUE, "o")}
ANGLE, MEASURE = "Rotation angle θ (rad)", "Non-Markovianity"
MEAN = "Mean over held-out predictions, and its standard error"


def bloch_figure(findings: Findings) -> Plot:
    """Draw Figure 3: the Bloch components against each other, exact and sampled."""
    rows = {"Exact": (findings.exact_bloch, GREY), "Sampled": (findings.sampled_bloch, BLUE)}
    names = [rf"$\langle\sigma_{axis}\rangle$" for axis in "xyz"]
    reach = max(1.3 * np.abs(findings.sampled_bloch[:, 1]).max(), 0.01)
    with panels(2, 3, 5.2, findings.protocol.source, sharex="col", sharey="col") as (figure, grid):
        for row, (title, (vectors, colour)) in zip(grid, rows.items(), strict=True):
            for axes, (a, b) in zip(row, combinations(range(3), 2), strict=True):
                axes.plot(vectors[:, a], vectors[:, b], "o", ms=2.5, mew=0, color=colour)
                axes.set(xlabel=names[a], ylabel=names[b], title=title)
                axes.tick_params(labelbottom=True)
        grid[0, 0].set_ylim(-reach, reach)
        grid[0, 2].set_xlim(-reach, reach)
        letter_panels(grid.flat)
    return figure


def _truth(axes: Axes, run: PaperRun) -> None:
    axes.plot(run.angles, run.labels, color="black", lw=0.9, label="True", zorder=3)
    axes.set(xlabel=ANGLE, ylabel=MEASURE)


def _intervals(held_out: np.ndarray, run: PaperRun) -> np.ndarray:
    """Give the half-widths of the 95% intervals of the first repeat's predictions."""
    return half_widths(held_out, run.labels, held_out[0])


def fits_figure(fits: Mapping[str, Fit], run: PaperRun, rows: int) -> Plot:
    """Draw Figure 4 or 6: one panel for each of QSVM's fits."""
    shape = (rows, len(fits) // rows)
    with panels(*shape, 0.8 + 2.7 * rows, run.source, sharex=True, sharey=True) as (figure, grid):
        for axes, (name, fit) in zip(grid.flat, fits.items(), strict=True):
            _truth(axes, run)
            look = {"ms": 3.2, "mew": 0, "alpha": 0.8}
            training = "Training set, as in the paper (C = 0.5, ε = 0.01)"
            axes.plot(run.angles, fit.training, "s", color=ORANGE, label=training, **look)
            held_out = fit.held_out.predictions
            bars = {"fmt": "o", "color": BLUE, "elinewidth": 0.6, "label": "Held out, with 95% interval"}
            axes.errorbar(run.angles, held_out[0], _intervals(held_out, run), **bars, **look)
            mse, r2 = score_cells(fit.held_out.scores)
            scores = f"Training MSE {scientific(fit.training_mse)}\nTest MSE {mse}\nTest R² {r2}"
            axes.text(0.97, 0.95, scores, ha="right", va="top", transform=axes.transAxes)
            axes.set_title(name)
            axes.label_outer()
        letter_panels(grid.flat)
        handles = grid[0, 0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=3, markerscale=2)
    return figure


def models_figure(findings: Findings) -> Plot:
    """Draw Figure 5: both models under both protocols, each above a strip of its errors."""
    shape, heights = (4, len(findings.channels)), [2.2, 1, 2.2, 1]
    with panels(*shape, 8.2, findings.sources, sharex="col", height_ratios=heights) as (figure, grid):
        for column, channel in zip(grid.T, findings.channels, strict=True):
            _predictions(column[0], column[1], channel.protocol, raw=True)
            _predictions(column[2], column[3], channel.best, raw=False)
            column[0].set_title(f"{channel.name.capitalize()}, the paper's protocol")
            column[2].set_title(f"{channel.name.capitalize()}, qnm-hw with rounding")
        letter_panels(grid[::2].flat)
    return figure


def _predictions(axes: Axes, strip: Axes, run: PaperRun, raw: bool) -> None:
    _truth(axes, run)
    strip.axhline(0, color="black", lw=0.8)
    for model, (colour, marker) in MODEL_LOOKS.items():
        held_out = run.predictions(model, raw)
        look: dict[str, Any] = {"color": colour, "ms": 3, "mew": 0}
        label = f"{model.upper()}: {score_text(run.row(model, raw))}"
        axes.plot(run.angles, held_out[0], marker, label=label, **look)
        bars = _intervals(held_out, run) if model == "qkrr" else None
        strip.errorbar(run.angles, held_out[0] - run.labels, bars, fmt=marker, elinewidth=0.5, **look)
    axes.set_xlabel("")
    axes.legend(markerscale=1.5, fontsize=8)
    strip.set(xlabel=ANGLE, ylabel="Predicted − true")
    strip.tick_params(labelbottom=True)


def learning_figure(findings: Findings) -> Plot:
    """Draw the test error against the number of training samples."""
    source = f"{findings.protocol.source}. {MEAN}"
    with panels(1, len(findings.channels), 3.8, source) as (figure, (row,)):
        for axes, channel in zip(row, findings.channels, strict=True):
            for (model, denoised), curve in channel.curves.items():
                colour, marker = MODEL_LOOKS[model]
                mse = np.array([held_out.scores["mse"] for held_out in curve])
                stderr = np.array([held_out.scores["mse_stderr"] for held_out in curve])
                label = f"{model.upper()}, {'denoised' if denoised else 'raw'}"
                look = {"ls": "--", "mfc": "white"} if denoised else {}
                bars = _logarithmic_bars(mse, stderr)
                axes.errorbar(
                    channel.sizes, mse, bars, marker=marker, color=colour, label=label, capsize=2, **look
                )
            axes.set(xscale="log", yscale="log", xlabel="Training samples", ylabel="Test MSE")
            axes.set_title(channel.name.capitalize())
            axes.set_xticks(channel.sizes, map(str, channel.sizes))
            axes.xaxis.set_minor_locator(NullLocator())
            _add_r2_axis(axes, float(channel.protocol.labels.var()))
        letter_panels(row)
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _add_r2_axis(axes: Axes, variance: float) -> None:
    conversions: Any = (lambda mse: mse / variance, lambda share: share * variance)
    axes.secondary_yaxis("right", conversions).set_ylabel("1 − R²")


def _logarithmic_bars(mse: np.ndarray, stderr: np.ndarray) -> np.ndarray:
    """Give the standard error of the logarithm, below and above. A plain bar could reach down to zero."""
    factor = np.exp(stderr / mse)
    return np.array([mse - mse / factor, mse * factor - mse])


def headline_figure(findings: Findings) -> Plot:
    """Draw QKRR's error and QPU time by protocol and kernel function, beside the classical KRR."""
    source = f"{findings.sources}. {MEAN}"
    colours = {PAPER: VERMILION, PAPER_MITIGATED: VERMILION, PAPER_ROUNDED: VERMILION}
    colours |= {OURS_UNROUNDED: BLUE, OURS: BLUE}
    names = [*(name.replace(", ", ",\n", 1) for name in colours), "Classical KRR"]
    with panels(1, len(findings.channels), 4.2, source, sharex=True, sharey=True) as (figure, (row,)):
        for axes, channel in zip(row, findings.channels, strict=True):
            lines, ours = channel.lines, channel.lines[OURS]
            entries: list[tuple[Scores, float | None, str]] = [
                (lines[name].tested["qkrr"].scores, lines[name].kernel_seconds, colour)
                for name, colour in colours.items()
            ]
            if "krr" in ours.tested:
                entries.append((ours.tested["krr"].scores, ours.classical_seconds, GREEN))
            published = PUBLISHED[channel.channel.name]["qkrr"]
            axes.axvline(published, color=GREY, ls=":", lw=1)
            axes.text(published, len(names) - 0.47, " published QKRR", color=GREY, size=8)
            for place, (scores, seconds, colour) in enumerate(entries):
                mse = scores["mse"]
                bars = _logarithmic_bars(np.array([mse]), np.array([scores["mse_stderr"]]))
                axes.errorbar(mse, place, xerr=bars, fmt="o", color=colour, ms=7, capsize=3)
                text = f"{scientific(mse)}, R² {score_cells(scores)[1]}"
                if seconds:
                    text += f", {duration(round(seconds)).replace('.0', '')}"
                backing = {"fc": "white", "ec": "none", "pad": 0.5}
                axes.text(mse, place - 0.22, text, ha="center", size=8, bbox=backing)
            axes.set(
                xscale="log",
                xlabel="QKRR's test MSE, labelled with QPU time",
                title=channel.name.capitalize(),
            )
            axes.margins(x=0.35)
            axes.tick_params(axis="y", length=0)
        row[0].set_yticks(range(len(names)), names)
        row[0].set_ylim(len(names) - 0.35, -0.7)
        letter_panels(row)
    return figure
