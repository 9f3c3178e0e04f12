"""Figures of measured curves with their fits and revivals."""

from collections.abc import Sequence
from math import ceil

from matplotlib.axes import Axes

from qnm_hw.errors import InputError, suggest
from qnm_hw.process.assessment import CurveEstimate
from qnm_hw.report.plotting import BLUE, GREY, ORANGE, WIDTH, Plot, panels, plain
from qnm_hw.text import printable

SHOWN_CURVES = 12
_COLUMNS = 3


def curves_figure(series: Sequence[CurveEstimate], source: str, names: Sequence[str] | None = None) -> Plot:
    """A panel for each named series; by default for all, or of many for those that revive most."""
    shown = _chosen(series, names)
    if names is None and len(shown) < len(series):
        source = f"{source}: the {len(shown)} of {len(series)} curves that revive most"
    columns = 2 if len(shown) == 4 else min(len(shown), _COLUMNS)
    rows = ceil(len(shown) / columns)
    width, height = (6.0, 4.0) if len(shown) == 1 else (WIDTH, 2.3 * rows + 0.6)
    with panels(rows, columns, height, printable(source), width, sharey=True) as (figure, grid):
        for axes, row in zip(grid.flat, shown, strict=False):
            _draw(axes, row)
        for axes in grid.flat[len(shown) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel("Trace distance")
        handles = {h.get_label(): h for axes in figure.axes for h in axes.get_legend_handles_labels()[0]}
        figure.legend(handles=list(handles.values()), loc="outside upper center", ncols=len(handles))
    return figure


def _chosen(series: Sequence[CurveEstimate], names: Sequence[str] | None) -> list[CurveEstimate]:
    if not names:
        most = sorted(series, key=lambda row: (not row.revivals, -row.non_markovianity))[:SHOWN_CURVES]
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
    unit = plain(printable(curve.unit.replace("us", "µs")))
    axes.set_title(f"{name}: {row.verdict}\nN = {row.non_markovianity:.2f} ({row.interval_text})", size=9)
    axes.set(xlabel=f"Time ({unit})" if unit else "Time", ylim=(-0.15, 1.15))
