"""`qnm estimate`: how non-Markovian measured curves are, with no job and no training run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnm_hw.errors import InputError
from qnm_hw.files import check_output
from qnm_hw.process.assessment import CurveEstimate, assess
from qnm_hw.process.curve_files import read_series
from qnm_hw.process.verdict import NO_REVIVAL
from qnm_hw.reading import TableSource, file_of, name_of
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAVEAT = (
    "A revival shows memory, but not that the memory is quantum. No revival says nothing about later times."
)


@dataclass(frozen=True, repr=False)
class Estimate(Tabular):
    """What `estimate` found: one entry in `series` for each curve, in the order of the file."""

    source: str
    series: list[CurveEstimate]
    plot: Path | None = None
    simulated: bool = False  # the file marks some of its curves so

    @property
    def label(self) -> str:
        return f"{self.source} (simulated)" if self.simulated else self.source

    def as_json(self) -> dict[str, Any]:
        rows = [row.as_json() for row in self.series]
        return {"series": rows, "simulated": self.simulated, "plot": self.plot and str(self.plot)}

    def tables(self) -> list[TextTable]:
        title = f"Non-Markovianity N of {self.label}, over the measured window"
        return [series_table(title, "Series", self.series, [f"Wrote {self.plot}"] if self.plot else [])]

    def figure(self, names: Sequence[str] | None = None) -> Figure:
        """The data, the fit and the revivals of the named series; by default, of those that revive most."""
        from qnm_hw.process.figures import curves_figure

        return curves_figure(self.series, self.label, names)


def estimate(
    path: TableSource, *, columns: Mapping[str, str] | None = None, plot: str | Path | None = None
) -> Estimate:
    """Estimate the non-Markovianity of each curve in a file, over its measured window.

    Args:
        path: A file or a data frame of values at several times; see docs/importing.md.
        columns: Headers to read under other names, as in `{"time": "Wait (us)"}`.
        plot: A PNG, PDF or SVG file to draw the data, the fits and the revivals in.

    Returns:
        For each series the measure, its 95% interval, and the verdict.

    Raises:
        InputError: The file has a bad row, or a series from which nothing can be decided, such as one
            quadrature; or the plot cannot be written.
    """
    source, file, path = path, file_of(path), name_of(path)
    if plot is not None:
        from qnm_hw.report import plotting

        plotting.check_format(Path(plot).suffix, "--plot")
        plot = check_output(plot, [file])
    every_series = read_series(source, columns=columns)
    try:
        rows = assess(every_series)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    result = Estimate(path.name, rows, plot, any(series.simulated for series in every_series))
    if plot is not None:
        plotting.save(result.figure(), plot, [file])
    return result


def series_table(
    title: str, heading: str, series: Sequence[CurveEstimate], more: Sequence[str], brief: bool = False
) -> TextTable:
    """A row for each series, with their notes, the tally of verdicts, and `more` below.

    A brief table only counts the series that have no revival.
    """
    rows, named = [], defaultdict(list)
    for row in series:
        if brief and row.verdict == NO_REVIVAL:
            continue
        value = f"{row.non_markovianity:.2f}"
        rows.append([row.name, value, row.interval_text, row.verdict, _first_rise(row)])
        for note in row.notes:
            named[note].append(row.name)
    notes = [f"{listed(names)}: {note}." for note, names in named.items()]
    if len(series) > 1:
        tally = Counter(row.verdict for row in series).most_common()
        notes.append(", ".join(f"{count} {verdict}" for verdict, count in tally) + ".")
    headers = [heading, "N", "95% interval", "Verdict", "First rise at"]
    return TextTable(title, headers if rows else [], rows, [*notes, CAVEAT, *more])


def _first_rise(row: CurveEstimate) -> str:
    if not row.revivals:
        return "-"
    start = float(f"{row.revivals[0].start:.3g}")  # so that 17,700 ns is not written with an exponent
    return f"{start:g} {row.curve.unit}".strip()
