"""What a stored probe found. It is worked out from the counts alone."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qnm_hw.citations import BAECKER, BREUER, Method
from qnm_hw.device import Device
from qnm_hw.diagnosis import tables
from qnm_hw.diagnosis.counts import load_counts, neighbours_of
from qnm_hw.diagnosis.findings import findings_of
from qnm_hw.diagnosis.memory import chip_memory
from qnm_hw.errors import QnmError
from qnm_hw.measure.offline.calibration import Calibration
from qnm_hw.measured_value import MeasuredValue
from qnm_hw.physics.chip_memory import ChipMemory
from qnm_hw.process.assessment import CurveEstimate
from qnm_hw.process.idle.causes import CAUSES
from qnm_hw.process.idle.choice import LEVEL
from qnm_hw.process.idle.loss import LONGEST_WAIT_US, error_without_memory
from qnm_hw.progress import log
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.store.database import Database
from qnm_hw.store.probes import RECENT
from qnm_hw.store.runs import RunInfo, require_complete
from qnm_hw.store.setups import load_device
from qnm_hw.text import duration, listed, origin

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from qiskit import QuantumCircuit

    from qnm_hw.measure.offline.sampler import MemorySampler
    from qnm_hw.report.page import Section

AVOID_FACTOR = 2.0  # a qubit to avoid loses this many times what the chip's median qubit does
_LEAST_GAIN = 1.02  # a qubit without memory has a gain of 1, but for rounding
_SHOWN_QUBITS, _DRAWN_QUBITS = 20, 12  # in a terminal, and in the figure of fits


@dataclass(frozen=True, eq=False, repr=False)
class ProbeResult(Tabular):
    """The memory of a device's idle qubits.

    Attributes:
        run: The stored run.
        neighbours: The state in which neighbours waited during the Ramsey curves, "0" or "+".
        device: The calibration that the probe was compiled for.
        qubits: Each probed qubit's N, with its `diagnosis`. It is empty until the run is complete.
        couplers: The ZZ in kHz of each coupler, by its two qubits; None where the counts do not fix it.
        counts: All counts, as a table that `estimate` reads.
        notes: What to do next.
    """

    run: RunInfo
    neighbours: str
    device: Device
    qubits: dict[int, CurveEstimate] = field(default_factory=dict)
    couplers: dict[tuple[int, int], MeasuredValue | None] = field(default_factory=dict)
    counts: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def load(cls, db: Database, run: RunInfo) -> ProbeResult:
        """Give the diagnosis of every qubit and coupler of a stored probe."""
        device = load_device(db, run.setup_id)
        assert device
        result = cls(run, neighbours_of(db, run), device)
        if not run.complete:
            return replace(result, notes=(f"Not finished. Go on with {db.command('resume', run.id)}.",))
        qubits, couplers, _ = findings_of(db, run)
        notes = (
            f"The counts are from {run.created[:16].replace('T', ' ')} UTC or later; --new measures again.",
            f"{db.command('report', run.id)} shows the map, the curves, and every qubit and coupler.",
        )
        return replace(result, qubits=qubits, couplers=couplers, counts=load_counts(db, run), notes=notes)

    @property
    def id(self) -> str:
        return self.run.id

    @property
    def series(self) -> list[CurveEstimate]:
        return list(self.qubits.values())

    @cached_property
    def memory(self) -> ChipMemory:
        """The fitted qubits and couplers, as the simulator takes them."""
        return chip_memory(self.qubits, self.couplers)

    def sampler(self, seed: int | None = None) -> MemorySampler:
        """Give a Qiskit sampler that simulates the device's ISA circuits with what this probe measured.

        Gates have their published errors. Gates or ZZ may connect at most 10 qubits, defects included.

        Raises:
            QnmError: The probe is unfinished, or fitted no qubit.
        """
        from qnm_hw.measure.offline.sampler import MemorySampler  # it loads Aer

        return MemorySampler(self.device, self._usable_memory(), seed)

    def transpile(self, circuit: QuantumCircuit, seed: int = 0) -> QuantumCircuit:
        """Give a scheduled ISA circuit on the qubits that suit it best, with staggered decoupling.

        Qubits that were not probed are judged by the calibration. Run it without the Runtime's decoupling.

        Raises:
            InputError: The circuit does not fit the device, or has control flow or an unbound delay.
            QnmError: The probe is unfinished, or fitted no qubit.
        """
        from qnm_hw.measure.compile.decoupling import transpile_for  # it loads Qiskit's transpiler

        memory = self._usable_memory()
        if self.run.simulated:
            log.warning(
                f"Probe {self.id} was simulated, so its choice of qubits says nothing about a device."
            )
        return transpile_for(circuit, self.device, memory, seed)

    def _usable_memory(self) -> ChipMemory:
        require_complete(self.run)
        if not self.memory.qubits:
            raise QnmError(
                f"Probe {self.id} has no fit of a qubit's decay and coherence. Run `qnm probe --new`."
            )
        if datetime.now(UTC) - datetime.fromisoformat(self.run.created) > RECENT:
            log.warning(
                f"Probe {self.id} is from {self.run.created[:10]}, and qubits change from day to day."
            )
        return self.memory

    @cached_property
    def typical_error(self) -> float:
        """The decoupled error of the chip's median qubit. The calibration stands in for those not probed."""
        calibration = Calibration.of(self.device)
        longest = min([LONGEST_WAIT_US, *(row.curve.times[-1] for row in self.series[:1])])
        errors = error_without_memory(1e6 * calibration.t1, 1e6 * calibration.t2, longest)
        for qubit, row in self.qubits.items():
            if row.diagnosis.decoupled_error:
                errors[qubit] = row.diagnosis.decoupled_error.value
        return float(np.median(errors))

    @property
    def has_echoes(self) -> bool:
        """False for a probe by release 0.2.0, which measured Ramsey curves alone."""
        return self.counts is not None and bool((self.counts["sequence"] == "echo").any())

    @cached_property
    def avoid(self) -> list[int]:
        """The qubits that lose most while idle, even with decoupling; the worst first.

        Those with no signal lead the list. Where no echoes were measured, it holds the qubits that revive.
        """
        if not self.has_echoes:
            return [qubit for qubit, row in self.qubits.items() if row.interval[0] > 0]
        errors = {qubit: row.diagnosis.decoupled_error for qubit, row in self.qubits.items()}
        limit = AVOID_FACTOR * self.typical_error
        lossy = {qubit: error.value for qubit, error in errors.items() if error and error.interval[0] > limit}
        dead = [qubit for qubit, row in self.qubits.items() if row.diagnosis.no_signal]
        return dead + sorted(lossy, key=lambda qubit: -lossy[qubit])

    @cached_property
    def need_echo(self) -> list[int]:
        """The qubits outside `avoid` whose error an echo lowers; those that gain most first."""
        gains = {
            qubit: row.diagnosis.echo_gain for qubit, row in self.qubits.items() if qubit not in self.avoid
        }
        clear = {
            qubit: gain.value for qubit, gain in gains.items() if gain and gain.interval[0] > _LEAST_GAIN
        }
        return sorted(clear, key=lambda qubit: -clear[qubit])

    @property
    def summary(self) -> str:
        """A few sentences on what was found."""
        return " ".join(self._findings())

    def _findings(self) -> list[str]:
        causes = [row.diagnosis.causes for row in self.series]
        tally = Counter(cause for found in causes for cause in found or ())
        counted = {cause: tally[cause] for cause in CAUSES} | {
            "no memory seen": causes.count([]),
            "open": causes.count(None),
        }
        found = ", ".join(f"{name} {count}" for name, count in counted.items() if count)
        findings = [f"Qubits by cause, with neighbours in |{self.neighbours}>: {found}."]
        if not self.has_echoes:
            return [
                *findings,
                f"No echoes were measured. Qubits that revive: {listed(self.avoid, 40) or 'none'}.",
            ]
        findings.append(f"Avoid, worst first: {listed(self.avoid, 40) or 'none'}.")
        findings.append(f"Only need an echo, largest gain first: {listed(self.need_echo, 20) or 'none'}.")
        if sizes := {pair: abs(zz.value) for pair, zz in self.couplers.items() if zz}:
            a, b = max(sizes, key=sizes.__getitem__)
            median = np.median(list(sizes.values()))
            findings.append(
                f"ZZ is {median:.1f} kHz in the median, and at most {sizes[a, b]:.1f} kHz, on {a}-{b}."
            )
        return findings

    def as_json(self) -> dict[str, Any]:
        return {
            **self.run.as_json(),
            "neighbours": self.neighbours,
            "series": [{"qubit": qubit, **row.as_json()} for qubit, row in self.qubits.items()],
            "couplers": [
                {"qubits": list(pair), "zz_khz": zz and zz.as_json()} for pair, zz in self.couplers.items()
            ],
            "avoid": self.avoid,
            "need_echo": self.need_echo,
        }

    @property
    def _source(self) -> str:
        return f"Probe {self.id} on {origin(self.run.backend, self.run.simulated)}"

    def tables(self) -> list[TextTable]:
        title = f"{self._source}, {duration(self.run.billed_seconds or self.run.qpu_seconds)} of QPU time"
        if not self.qubits:
            return [TextTable(title, [], [], self.notes)]
        if len(self.qubits) > _SHOWN_QUBITS:
            title += ": the worst qubits, and those that an echo helps most"
        return [tables.brief_table(title, self._notable(_SHOWN_QUBITS), [*self._findings(), *self.notes])]

    def _notable(self, most: int) -> list[CurveEstimate]:
        """All qubits or, of more than `most`, the first of `avoid` and of `need_echo`."""
        if len(self.qubits) <= most:
            return self.series
        avoid = self.avoid[: max(most // 2, most - len(self.need_echo))]
        return [self.qubits[qubit] for qubit in (avoid + self.need_echo)[:most]]

    def methods(self) -> list[Method]:
        """What was done, for the report's paragraph of methods."""
        times = self.series[0].curve.times
        others = ", echoes, decays and the ZZ of each coupler" if self.has_echoes else ""
        design = f"Ramsey curves of up to {times[-1]:.3g} µs with neighbours in |{self.neighbours}>{others}"
        methods = [
            Method(f"{design} were measured in one job in random order"),
            Method(
                "The non-Markovianity N sums the rises of the trace distance within that window", (BREUER,)
            ),
            Method(
                "Each qubit's curves were fitted together, and two frequencies, slow Gaussian noise and a "
                f"defect were each tested for by a likelihood ratio, at a level of at most {LEVEL:.1%}"
            ),
            Method("A qubit whose best model failed a test of fit at that level is reported as unexplained"),
        ]
        witness = Method(
            "Memory is called quantum where the fitted process passes a local witness", (BAECKER,)
        )
        return [*methods, witness] if self.has_echoes else methods

    def figures(self) -> dict[str, Figure]:
        """The map of the chip, the curves that revive most, and the fits of the most notable qubits."""
        from qnm_hw.diagnosis.figures import cause_map, fits_figure  # these load Matplotlib
        from qnm_hw.process.figures import curves_figure

        if not self.qubits:
            return {}
        causes = {qubit: row.diagnosis.causes for qubit, row in self.qubits.items()}
        figures: dict[str, Figure] = {
            "map": cause_map(self.device, causes, self.couplers, self.avoid, self._source),
            "curves": curves_figure(self.series, self._source),
        }
        fitted = {row.name: row.diagnosis for row in self._notable(_DRAWN_QUBITS) if row.diagnosis.fit}
        return figures | {"fits": fits_figure(fitted, self._source)} if fitted else figures

    def sections(self) -> list[Section]:
        """The parts of the run's report."""
        from qnm_hw.report.page import Section  # it loads Matplotlib

        figures = self.figures()
        about = "Each curve is the size of a qubit's coherence over its value at time 0. N sums its rises."
        sections = [
            Section("map", "The chip", figure=figures["map"]),
            Section("curves", "Curves", about, figure=figures["curves"]),
            Section("qubits", "Every qubit", tables=tables.full_tables(self.series)),
        ]
        if "fits" in figures:
            about = (
                "The sizes of the Ramsey coherence and of the echo, and the survival of |1>, with their fits."
            )
            sections.insert(1, Section("fits", "Fits", about, figure=figures["fits"]))
        if self.couplers:
            sections.append(
                Section("couplers", "Every coupler", tables=[tables.coupler_table(self.couplers)])
            )
        return sections
