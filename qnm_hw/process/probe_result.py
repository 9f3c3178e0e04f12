"""What a stored probe found. It is worked out from the counts alone."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw.device import Device
from qnm_hw.process.assessment import CurveEstimate, assess
from qnm_hw.process.estimating import series_table
from qnm_hw.process.probe_circuits import SETTINGS
from qnm_hw.process.series import BASES, Readings, Series, shot_noise
from qnm_hw.process.verdict import UNDECIDED
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_measured, pieces_of_run
from qnm_hw.store.runs import RunInfo, load_record
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.text import duration, origin

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from qnm_hw.report.page import Section

_SHOWN_QUBITS = 20  # in a terminal; of more, those without a revival are only counted


@dataclass(frozen=True, eq=False, repr=False)
class ProbeResult(Tabular):
    """The memory of a device's idle qubits.

    Attributes:
        run: The stored run.
        neighbours: The state in which the neighbours of each probed qubit waited, "0" or "+".
        device: The calibration that the probe was compiled for.
        qubits: The estimate for each probed qubit, by its number. It is empty until the run is complete.
        counts: All counts, as a table that `estimate` reads.
        notes: What to do next.
    """

    run: RunInfo
    neighbours: str
    device: Device
    qubits: dict[int, CurveEstimate] = field(default_factory=dict)
    counts: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def load(cls, db: Database, run: RunInfo) -> ProbeResult:
        """Estimate every qubit of a stored probe."""
        device = load_device(db, run.setup_id)
        assert device
        result = cls(run, load_record(db, run.id).job["probe"]["neighbours"], device)
        if not run.complete:
            return replace(result, notes=(f"Not finished. Go on with {db.command('resume', run.id)}.",))
        counts = _counts(db, run, device.target.dt)
        series = {qubit: _series(rows) for qubit, rows in counts.groupby("qubit")}
        estimates = assess(list(series.values()))
        notes = (
            f"The counts are from {run.created[:16].replace('T', ' ')} UTC or later; --new measures again.",
            f"{db.command('report', run.id)} shows the map of the chip, the curves and every qubit.",
        )
        return replace(result, qubits=dict(zip(series, estimates, strict=True)), counts=counts, notes=notes)

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def series(self) -> list[CurveEstimate]:
        return list(self.qubits.values())

    @property
    def avoid(self) -> list[int]:
        """The qubits whose coherence revives, with those that do so too fast for the delays to follow."""
        return [qubit for qubit, row in self.qubits.items() if row.interval[0] > 0]

    @property
    def summary(self) -> str:
        """A few sentences on what was found."""
        window = f"within {self.series[0].curve.times[-1]:.3g} µs, with neighbours in |{self.neighbours}>"
        found = f"Qubits seen to revive {window}: {len(self.avoid)} of {len(self.qubits)}."
        if unknown := sum(row.verdict == UNDECIDED and not row.interval[0] for row in self.series):
            found += f" For {unknown} it remains open."
        if not self.avoid:
            return found
        if self.neighbours == "+":
            found += " ZZ adds beats of its own here."
        return f"{found} Qubits to avoid: {', '.join(map(str, self.avoid))}."

    def as_json(self) -> dict[str, Any]:
        rows = [{"qubit": qubit, **row.as_json()} for qubit, row in self.qubits.items()]
        return {**self.run.as_json(), "neighbours": self.neighbours, "series": rows, "avoid": self.avoid}

    def tables(self) -> list[TextTable]:
        seconds = duration(self.run.billed_seconds or self.run.qpu_seconds)
        title = f"Probe {self.id} on {origin(self.run.backend, self.run.simulated)}, {seconds} of QPU time"
        if not self.qubits:
            return [TextTable(title, [], [], self.notes)]
        brief = len(self.qubits) > _SHOWN_QUBITS
        return [series_table(title, "Qubit", self.series, [self.summary, *self.notes], brief)]

    def figures(self) -> dict[str, Figure]:
        """The map of the chip, and the curves of the qubits that revive most."""
        from qnm_hw.process.figures import curves_figure, verdict_map

        source = f"Probe {self.id} on {origin(self.run.backend, self.run.simulated)}"
        if not self.qubits:
            return {}
        return {
            "map": verdict_map(self.device, self.qubits, source),
            "curves": curves_figure(self.series, source),
        }

    def sections(self) -> list[Section]:
        """The parts of the run's report."""
        from qnm_hw.report.page import Section

        figures = self.figures()
        about = "Each curve is the size of a qubit's coherence over its value at time 0. N sums its rises."
        return [
            Section("map", "The chip", figure=figures["map"]),
            Section("curves", "Curves", about, figure=figures["curves"]),
            Section("qubits", "Every qubit", tables=[series_table("", "Qubit", self.series, [])]),
        ]


def _counts(db: Database, run: RunInfo, dt: float) -> pd.DataFrame:
    import pandas as pd

    setup, rows = load_setup(db, run.setup_id), []
    tile_of = {qubit: tile for tile, (qubit,) in enumerate(setup.measured)}
    for piece in load_measured(db, setup, pieces_of_run(db, run.id)):
        for template in setup.templates:
            assert template.description
            qubits, delay = template.description["qubits"], template.description["delay_dt"]
            angles, counts = piece[template]
            for (angle,), histograms in zip(angles.tolist(), counts.histograms.tolist(), strict=True):
                for qubit in qubits:
                    zeros, ones = histograms[tile_of[qubit]]
                    rows.append((qubit, round(delay * dt * 1e6, 6), *SETTINGS[angle], zeros + ones, ones))
    columns = ["qubit", "time_us", "prepared", "basis", "shots", "ones"]
    return pd.DataFrame(rows, columns=columns).groupby(columns[:4], as_index=False).sum()


def _series(rows: pd.DataFrame) -> Series:
    """One qubit's rows, which are complete and sorted by time, preparation and basis."""
    times = rows["time_us"].unique()
    shots, ones = (rows[name].to_numpy().reshape(len(times), 2, 2) for name in ("shots", "ones"))
    values, stderr = np.full((2, len(times), 2, len(BASES)), np.nan)
    values[..., :2] = 1 - 2 * ones / shots
    stderr[..., :2] = shot_noise(values[..., :2], shots)
    bloch = {prepared: Readings(values[:, k], stderr[:, k]) for k, prepared in enumerate("+-")}
    return Series(f"q{rows['qubit'].iloc[0]}", times, "us", bloch, shuffled=True)
