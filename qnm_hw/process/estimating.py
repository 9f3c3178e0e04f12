"""`qnm estimate`: how non-Markovian measured curves are, with no job and no training run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qnm_hw.errors import InputError
from qnm_hw.files import check_output
from qnm_hw.process.assessment import CurveEstimate, assess
from qnm_hw.process.curve_files import read_series
from qnm_hw.process.idle.causes import SIZES
from qnm_hw.process.verdict import LEVEL
from qnm_hw.reading import TableSource, file_of, name_of
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAVEAT = "A revival alone does not show that memory is quantum. No revival says nothing about later times."
_SIZE_HEADERS = ("T1 (us)", "T2 (us)", "Detuning (kHz)", "Splitting (kHz)", "Spread (kHz)", "Coupling (kHz)")


@dataclass(frozen=True, repr=False)
class ProcessEstimate(Tabular):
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
        tables = [_measures(title, self.series), _maps(self.series), _causes(self.series)]
        *others, last = [table for table in tables if table.rows]
        return [*others, replace(last, notes=[*last.notes, f"Wrote {self.plot}"]) if self.plot else last]

    def figure(self, names: Sequence[str] | None = None) -> Figure:
        """The data, the fit and the revivals of the named series; by default, of those that revive most."""
        from qnm_hw.process.figures import curves_figure  # it loads Matplotlib

        return curves_figure(self.series, self.label, names)


def estimate(
    path: TableSource,
    *,
    columns: Mapping[str, str] | None = None,
    shuffled: bool = False,
    plot: str | Path | None = None,
) -> ProcessEstimate:
    """Estimate the non-Markovianity of each curve in a file, over its measured window.

    Args:
        path: A file or a data frame of values at several times; see docs/importing.md.
        columns: Headers to read under other names, as in `{"time": "Wait (us)"}`.
        shuffled: All times and bases were measured in one random order, so drift cannot make a revival.
        plot: A PNG, PDF or SVG file to draw the data, the fits and the revivals in.

    Returns:
        For each series the measure, its 95% interval, and the verdict.

    Raises:
        InputError: The file has a bad row, or a series from which nothing can be decided, such as one
            quadrature; or the plot cannot be written.
    """
    file, source = file_of(path), name_of(path)
    if plot is not None:
        from qnm_hw.report import plotting  # it loads Matplotlib

        plotting.check_format(Path(plot).suffix, "--plot")
        plot = check_output(plot, [file])
    every_series = read_series(path, columns=columns)
    try:
        rows = assess([replace(series, shuffled=shuffled or series.shuffled) for series in every_series])
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    result = ProcessEstimate(source.name, rows, plot, any(series.simulated for series in every_series))
    if plot is not None:
        plotting.save(result.figure(), plot, [file])
    return result


def _measures(title: str, series: Sequence[CurveEstimate]) -> TextTable:
    rows, named = [], defaultdict(list)
    for row in series:
        value = f"{row.non_markovianity:.2f}"
        rows.append([row.name, value, row.interval_text, row.verdict, _first_rise(row), _pair(row)])
        for note in row.notes:
            named[note].append(row.name)
    notes = [f"{listed(names)}: {note}." for note, names in named.items()]
    if len(series) > 1:
        tally = Counter(row.verdict for row in series).most_common()
        notes.append(", ".join(f"{count} {verdict}" for verdict, count in tally) + ".")
    heights = _span([f"{row.smallest_rise:.2f}" for row in series])
    durations = f"{_span([f'{row.shortest_rise:.2g}' for row in series])} {series[0].curve.unit}".strip()
    notes.append(
        f"The interval leaves out rises lower than {heights} or shorter than {durations}. "
        f"Processes without memory are rejected at the {LEVEL:.0%} level."
    )
    headers = ["Series", "N", "95% interval", "Verdict", "First rise at", "Pair"]
    return TextTable(title, headers, rows, [*notes, _CAVEAT])


def _maps(series: Sequence[CurveEstimate]) -> TextTable:
    words = {True: "yes", False: "not shown"}
    rows = [
        [row.name, f"{memory.entanglement:.2f}", words[memory.negative_rate], words[memory.quantum_memory]]
        for row in series
        if (memory := row.tomography)
    ]
    headers = ["Series", "Entanglement measure", "Negative rate", "Quantum memory"]
    return TextTable("From full tomography", headers, rows)


def _causes(series: Sequence[CurveEstimate]) -> TextTable:
    """The causes, and a column for each size that any series has."""
    sizes = {row: [getattr(row.diagnosis, name) for name in SIZES] for row in series}
    shown = [k for k in range(len(SIZES)) if any(values[k] for values in sizes.values())]
    rows = []
    for row, values in sizes.items():
        causes = row.diagnosis.causes
        if causes or any(values):
            named = "-" if causes is None else ", ".join(causes) or "none"
            rows.append([row.name, named, *(f"{values[k].value:.4g}" if values[k] else "-" for k in shown)])
    notes = ["--json gives the intervals of these sizes."] if shown else []
    return TextTable(
        "As an idle qubit", ["Series", "Causes", *(_SIZE_HEADERS[k] for k in shown)], rows, notes
    )


def _span(numbers: list[str]) -> str:
    least, most = min(map(float, numbers)), max(map(float, numbers))
    return f"{least:g}" if least == most else f"{least:g} to {most:g}"


def _pair(row: CurveEstimate) -> str:
    if row.pair is None:
        return "-"
    return "±(" + ", ".join(f"{round(part, 2) + 0.0:g}" for part in row.pair) + ")"


def _first_rise(row: CurveEstimate) -> str:
    if not row.revivals:
        return "-"
    start = float(f"{row.revivals[0].start:.3g}")  # so that 17,700 ns is not written with an exponent
    return f"{start:g} {row.curve.unit}".strip()
