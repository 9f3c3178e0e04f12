"""Figures of measured curves with their fits and revivals, and of a map's concurrences and rates."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes

from qnm_hw.errors import InputError, suggest
from qnm_hw.process.assessment import CurveEstimate
from qnm_hw.process.maps.map_memory import MapMemory
from qnm_hw.report.plotting import BLUE, GREY, ORANGE, VERMILION, WIDTH, Plot, panels, plain
from qnm_hw.text import printable

_SHOWN_CURVES, _SHOWN_MAPS = 12, 6
_COLUMNS = 3


def curves_figure(series: Sequence[CurveEstimate], source: str, names: Sequence[str] | None = None) -> Plot:
    """Draw the named series; by default all, or of many those that revive most.

    A curve gets one panel, and a fully measured map gets a row of three.
    """
    shown = _chosen(series, names)
    if names is None and len(shown) < len(series):
        source = f"{source}: the {len(shown)} of {len(series)} curves that revive most"
    shown.sort(key=lambda row: row.tomography is None)
    count = sum(_COLUMNS if row.tomography else 1 for row in shown)
    columns = 2 if count == len(shown) == 4 else min(count, _COLUMNS)
    rows = ceil(count / columns)
    width, height = (6.0, 4.0) if count == 1 else (WIDTH, 2.3 * rows + 0.9)
    only_curves = count == len(shown)
    with panels(rows, columns, height, printable(source), width, sharey=only_curves) as (figure, grid):
        free = iter(grid.flat)
        for row in shown:
            _draw(next(free), row)
            if row.tomography:
                _draw_map(next(free), next(free), row.tomography)
        for axes in free:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel("Trace distance")
        unit = plain(printable(shown[0].curve.unit.replace("us", "µs")))
        for axes in figure.axes:
            axes.set_xlabel(f"Time ({unit})" if unit else "Time")
        handles = {h.get_label(): h for axes in figure.axes for h in axes.get_legend_handles_labels()[0]}
        figure.legend(handles=list(handles.values()), loc="outside upper center", ncols=4)
    return figure


def _chosen(series: Sequence[CurveEstimate], names: Sequence[str] | None) -> list[CurveEstimate]:
    if not names:
        count = _SHOWN_MAPS if any(row.tomography for row in series) else _SHOWN_CURVES
        most = sorted(series, key=lambda row: (not row.revivals, -row.non_markovianity))[:count]
        return [row for row in series if row in most]
    by_name = {row.name: row for row in series}
    for name in names:
        if name not in by_name:
            raise InputError(f"There is no series {name!r}. {suggest(name, list(by_name)[:30])}")
    return [by_name[name] for name in names]


def _draw(axes: Axes, row: CurveEstimate) -> None:
    curve, band = row.curve, row.band
    for revival in row.revivals:
        axes.axvspan(revival.start, revival.end, color=ORANGE, alpha=0.25, lw=0, label="Revival")
    axes.fill_between(band.times, band.low, band.high, color=BLUE, alpha=0.25, lw=0, label="95% band")
    axes.plot(band.times, band.middle, color=BLUE, label="Fit")
    axes.errorbar(curve.times, curve.sizes, curve.size_errors, fmt=".", color=GREY, lw=0.6, label="Measured")
    name = plain(printable(row.name if len(row.name) <= 24 else f"{row.name[:11]}…{row.name[-12:]}"))
    axes.set_title(f"{name}: {row.verdict}\nN = {row.non_markovianity:.2f} ({row.interval_text})", size=9)
    axes.set_ylim(-0.15, 1.15)


def _draw_map(left: Axes, right: Axes, memory: MapMemory) -> None:
    bands = (
        (memory.concurrence, VERMILION, "-", "Concurrence"),
        (memory.assistance, GREY, "--", "Of assistance"),
    )
    for band, colour, style, label in bands:
        left.fill_between(band.times, band.low, band.high, color=colour, alpha=0.25, lw=0)
        left.plot(band.times, band.middle, style, color=colour, label=label)
    quantum = "quantum memory" if memory.quantum_memory else "not shown to be quantum"
    left.set_title(f"{quantum}\nentanglement {memory.entanglement:.2f}", size=9)
    left.set(ylabel="Concurrence", ylim=(-0.15, 1.15))

    right.axhline(0, color=GREY, lw=0.6)
    right.plot(memory.concurrence.times, memory.rates, color="black", lw=1)
    right.set_title("a rate turns negative" if memory.negative_rate else "no negative rate shown", size=9)
    right.set_ylabel("Canonical rates")
    if len(known := np.abs(memory.rates[np.isfinite(memory.rates)])):
        limit = 2 * np.quantile(known, 0.9) + 0.01 / memory.concurrence.times[-1]  # they may diverge
        right.set(xlim=left.get_xlim(), ylim=(-limit, limit))
