"""A sweep's plot. A point is the mean over all seeds, and its bar the standard error."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from qnm_hw.learning.uncertainty import standard_error
from qnm_hw.report.plotting import (
    BLUE,
    GREEN,
    MARKERS,
    PALETTE,
    VERMILION,
    Plot,
    letter_panels,
    panels,
    plain,
)
from qnm_hw.study.sweeps.grid import value_text
from qnm_hw.text import origin

# Keys that make a logarithmic axis, in order of preference.
AMOUNTS = {
    "qpu_seconds": "QPU time budget (s)",
    "shots": "Shots per circuit",
    "samples": "Samples",
    "scale": "Scale of the features",
}
ACCURACY = "Test accuracy"
MOST_CURVES = 14  # each of the palette's colours, solid and dashed
Row = Mapping[str, Any]  # of `SweepResult.rows`
Looks = Mapping[str, tuple[str, str]]  # from a score's key to its title and colour
MODELS: Looks = {  # by the prefix of their scores
    "raw_": ("Raw overlaps", VERMILION),
    "": ("Recommended model", BLUE),
    "baseline_": ("Projected kernel", GREEN),
}


def sweep_figure(swept: Sequence[str], rows: Sequence[Row]) -> Plot:
    """Draw curves against the budget where one was swept, and otherwise a line for each setting."""
    varied = [key for key in swept if len({value_text(row[key]) for row in rows}) > 1]
    score, quantity = ("accuracy", ACCURACY) if "accuracy" in rows[0] else ("mse", "Test MSE")
    looks = {prefix + score: look for prefix, look in MODELS.items()}
    scores = {key: look for key, look in looks.items() if any(row.get(key) for row in rows)}
    if not scores:
        scores, quantity = {"raw_gram_rmse": MODELS["raw_"]}, "Gram RMSE"
    source = ", ".join(dict.fromkeys(origin(row["backend"], row["simulated"]) for row in rows))
    source += ". Mean and standard error"
    if "seed" in varied:
        varied.remove("seed")
        source += ", seeds pooled"
    if fits := [row["r2"] for row in rows if row["r2"] is not None]:
        source += f". Recommended models' R²: {min(fits):.5f} to {max(fits):.5f}"
    amount = next((key for key in AMOUNTS if key in varied), None)
    curves = _grouped(rows, [key for key in varied if key != amount])
    if amount and len(curves) <= MOST_CURVES:
        return _curves(curves, amount, scores, quantity, source)
    return _lines(_grouped(rows, varied), scores, quantity, source)


def _grouped(rows: Sequence[Row], keys: Sequence[str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        words = [
            value_text(row[key]) if isinstance(row[key], str) else f"{key} {value_text(row[key])}"
            for key in keys
        ]
        groups.setdefault(plain(", ".join(words)), []).append(row)
    return groups


def _pooled(groups: Sequence[Sequence[Row]], score: str) -> tuple[np.ndarray, np.ndarray]:
    """Give each group's mean score and its standard error.

    That is the larger of what the cells' own errors give and what their scatter shows.
    """
    means, errors = np.full((2, len(groups)), np.nan)
    for number, group in enumerate(groups):
        if rows := [row for row in group if row.get(score)]:
            values = np.array([row[score] for row in rows])
            own = np.linalg.norm([row.get(f"{score}_stderr", 0.0) for row in rows]) / len(rows)
            means[number], errors[number] = values.mean(), max(float(own), standard_error(values))
    return means, errors


def _scale_axis(axes: Axes, axis: str, quantity: str) -> None:
    drawn = getattr(axes.dataLim, f"{axis}max")
    axes.set(**{f"{axis}scale": "log" if drawn > 0 and quantity != ACCURACY else "linear"})
    axes.grid(color="#e8e8e8")


def _curves(curves: dict[str, list[Row]], amount: str, scores: Looks, quantity: str, source: str) -> Plot:
    legend_rows = (len(curves) + 1) // 2 if len(curves) > 1 else 0
    with panels(1, len(scores), 3.8 + 0.2 * legend_rows, source, sharey=True) as (figure, (row,)):
        for axes, (score, (title, _)) in zip(row, scores.items(), strict=True):
            looks = zip(curves.items(), cycle(PALETTE), cycle(MARKERS), strict=False)
            for number, ((name, cells), colour, marker) in enumerate(looks):
                amounts = sorted({cell[amount] for cell in cells})
                groups = [[cell for cell in cells if cell[amount] == value] for value in amounts]
                line = "-" if number < len(PALETTE) else "--"
                axes.errorbar(
                    amounts, *_pooled(groups, score), fmt=marker + line, color=colour, label=name, capsize=2
                )
            axes.set(title=title, xlabel=AMOUNTS[amount], xscale="log")
            axes.set_xticks(amounts, map(value_text, amounts))
            axes.xaxis.set_minor_locator(NullLocator())
            _scale_axis(axes, "y", quantity)
        row[0].set_ylabel(quantity)
        letter_panels(row)
        if legend_rows:
            figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _lines(groups: dict[str, list[Row]], scores: Looks, quantity: str, source: str) -> Plot:
    with panels(1, 1, min(1.5 + 0.3 * len(groups), 60), source) as (figure, ((axes,),)):
        for number, (score, (title, colour)) in enumerate(scores.items()):
            mean, stderr = _pooled(list(groups.values()), score)
            place = np.arange(len(groups)) + 0.2 * (number - (len(scores) - 1) / 2)
            axes.errorbar(mean, place, xerr=stderr, fmt=MARKERS[number], color=colour, label=title, capsize=2)
        axes.set_yticks(range(len(groups)), [name or "all cells" for name in groups])
        axes.set(xlabel=quantity, ylabel="Setting", ylim=(len(groups) - 0.5, -0.5))
        _scale_axis(axes, "x", quantity)
        figure.legend(loc="outside upper center", ncols=len(scores))
    return figure
