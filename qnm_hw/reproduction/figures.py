"""The paper's figures, drawn from this project's runs."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from qnm_hw.report.plotting import BLUE, GREEN, GREY, ORANGE, VERMILION, Plot, panels
from qnm_hw.reproduction.findings import PUBLISHED, Experiment, Findings, Fit
from qnm_hw.text import duration, scientific

MODEL_LOOKS = {"qsvm": (ORANGE, "s"), "qkrr": (BLUE, "o")}
ANGLE, MEASURE = "Rotation angle θ (rad)", "Non-Markovianity"


def bloch_figure(findings: Findings) -> Plot:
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
    return figure


def _truth(axes: Axes, experiment: Experiment) -> None:
    axes.plot(experiment.angles, experiment.labels, color="black", lw=0.9, label="True", zorder=3)
    axes.set(xlabel=ANGLE, ylabel=MEASURE)


def fits_figure(fits: Mapping[str, Fit], experiment: Experiment, rows: int) -> Plot:
    shape = (rows, len(fits) // rows)
    with panels(*shape, 0.8 + 2.7 * rows, experiment.source, sharex=True, sharey=True) as (figure, grid):
        for axes, (name, fit) in zip(grid.flat, fits.items(), strict=True):
            _truth(axes, experiment)
            look = {"ms": 3.2, "mew": 0, "alpha": 0.8}
            training = "Training set, as in the paper (C = 0.5, ε = 0.01)"
            axes.plot(experiment.angles, fit.training, "s", color=ORANGE, label=training, **look)
            axes.plot(experiment.angles, fit.held_out, "o", color=BLUE, label="Held out, tuned", **look)
            held_out = scientific(float(np.median(fit.fold_mse)))
            scores = f"Training MSE {scientific(fit.training_mse)}\nTest MSE {held_out}"
            axes.text(0.97, 0.95, scores, ha="right", va="top", transform=axes.transAxes)
            axes.set_title(name)
            axes.label_outer()
        handles = grid[0, 0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=3, markerscale=2)
    return figure


def models_figure(findings: Findings) -> Plot:
    with panels(2, len(findings.channels), 6.2, findings.sources, sharey="col") as (figure, grid):
        for column, channel in zip(grid.T, findings.channels, strict=True):
            for axes, experiment in zip(column, (channel.protocol, channel.best), strict=True):
                raw = experiment is channel.protocol
                _truth(axes, experiment)
                for model, (colour, marker) in MODEL_LOOKS.items():
                    label = f"{model.upper()}, test MSE {scientific(experiment.row(model, raw)['mse'])}"
                    predicted = experiment.predictions(model, raw)[0]
                    size = 4 if model == "qsvm" else 3
                    axes.plot(experiment.angles, predicted, marker, color=colour, ms=size, mew=0, label=label)
                how = "the paper's protocol" if raw else "qnm-hw"
                axes.set_title(f"{channel.name.capitalize()}, {how}")
                axes.legend(markerscale=1.5)
    return figure


def learning_figure(findings: Findings) -> Plot:
    source = f"{findings.protocol.source}. Median and quartiles over test folds"
    with panels(1, len(findings.channels), 3.8, source) as (figure, (row,)):
        for axes, channel in zip(row, findings.channels, strict=True):
            for (model, denoised), errors in channel.curves.items():
                colour, marker = MODEL_LOOKS[model]
                low, median, high = np.quantile(errors, [0.25, 0.5, 0.75], axis=1)
                label = f"{model.upper()}, {'denoised' if denoised else 'raw'}"
                look = {"ls": "--", "mfc": "white"} if denoised else {}
                axes.plot(channel.sizes, median, marker=marker, color=colour, label=label, **look)
                axes.fill_between(channel.sizes, low, high, color=colour, alpha=0.12, lw=0)
            axes.set(xscale="log", yscale="log", xlabel="Training samples", ylabel="Test MSE")
            axes.set_title(channel.name.capitalize())
            axes.set_xticks(channel.sizes, map(str, channel.sizes))
            axes.xaxis.set_minor_locator(NullLocator())
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def headline_figure(findings: Findings) -> Plot:
    """QKRR's error and QPU time under each protocol, with the classical model that competes with it."""
    source = f"{findings.sources}. Median and quartiles over test folds"
    names = ["Paper's protocol, QKRR", "qnm-hw, QKRR", "qnm-hw, classical KRR"]
    with panels(1, len(findings.channels), 2.5, source, sharex=True, sharey=True) as (figure, (row,)):
        for axes, channel in zip(row, findings.channels, strict=True):
            protocol, best = channel.protocol, channel.best
            assert best.result.baselines
            entries = [
                (protocol.row("qkrr", raw=True), protocol.raw_seconds, VERMILION),
                (best.row("qkrr", raw=False), best.result.info.qpu_seconds, BLUE),
                (best.row("krr", raw=False), best.result.baselines.info.qpu_seconds, GREEN),
            ]
            published = PUBLISHED[channel.channel.name]["qkrr"]
            axes.axvline(published, color=GREY, ls=":", lw=1)
            axes.text(published, len(names) - 0.47, " published QKRR", color=GREY, size=8)
            for place, (score, seconds, colour) in enumerate(entries):
                axes.plot(score["mse_quartiles"], [place, place], color=colour, lw=2.5, alpha=0.5)
                axes.plot(score["mse"], place, "o", color=colour, ms=7)
                text = scientific(score["mse"]) + f" in {duration(round(seconds)).replace('.0', '')}" * bool(
                    seconds
                )
                backing = {"fc": "white", "ec": "none", "pad": 0.5}
                axes.text(score["mse"], place - 0.22, text, ha="center", bbox=backing)
            axes.set(xscale="log", xlabel="Test MSE, labelled with QPU time", title=channel.name.capitalize())
            axes.margins(x=0.2)
            axes.tick_params(axis="y", length=0)
        row[0].set_yticks(range(len(names)), names)
        row[0].set_ylim(len(names) - 0.35, -0.7)
    return figure
