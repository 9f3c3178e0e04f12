"""A check's verdicts: what passed, and what to set."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from qnm_hw.measure.compile.rounds import MOST_AUTO_ROUNDS
from qnm_hw.measure.findings import MOST_CROSSTALK, MOST_LEAKAGE, MOST_RESET_ERROR, CheckFindings, exceeds
from qnm_hw.measured_value import MeasuredValue
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.submissions import submissions_of_run
from qnm_hw.text import duration

BILL_SLACK = 1.0  # seconds; bills are rounded up to one


class CheckRow(NamedTuple):
    """One of the four things that a check looks at."""

    name: str
    found: str
    limit: str
    failed: bool | None  # None if it could not be measured
    advice: str  # if it failed


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult(Tabular):
    """Whether a device bears out what plans assume.

    Attributes:
        info: The stored run.
        findings: The measured values and the settings that follow. None until the run is complete.
        billed_seconds: The job's bill. None for a simulation, and while the service's accounting is pending.
        notes: What to do next.
    """

    info: RunInfo
    findings: CheckFindings | None = None
    billed_seconds: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def load(cls, db: Database, run: RunInfo) -> Self:
        """Analyse a stored check."""
        jobs, resume = submissions_of_run(db, run.id), db.command("resume", run.id)
        if not run.complete and jobs and jobs[-1].ran_too_long:
            note = f"The job was stopped at its time limit. To measure the rest, give {resume} a higher cap."
            return cls(run, None, jobs[-1].billed_seconds or float(jobs[-1].max_seconds), (note,))
        if not run.complete:
            return cls(run, notes=(f"Not finished. Go on with {resume}.",))
        bills = [job.billed_seconds for job in jobs if job.state == "done"]
        billed = bills[-1] if bills else None
        notes = [
            f"The counts are from {run.created[:16].replace('T', ' ')} UTC or later; --new checks again."
        ]
        if run.simulated:
            notes.append("This checked a simulation. It says nothing about a device, and no plan uses it.")
        else:
            notes.append(
                f'Plans for {run.backend} in this database now follow it, where rounds or tiles are "auto".'
            )
        if bills and billed is None:
            notes.append(f"The bill is still pending: {db.command('status', run.id)} fetches it.")
        return cls(run, CheckFindings.of(db, run), billed, tuple(notes))

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def estimated_seconds(self) -> float:
        return self.info.qpu_seconds

    @property
    def passed(self) -> bool | None:
        """Whether every measured quantity passed. None while nothing has been measured."""
        return not any(row.failed for row in self.rows) if self.rows else None

    @property
    def rows(self) -> list[CheckRow]:
        found = self.findings
        if found is None:
            return [] if self.billed_seconds is None else [self._bill]
        resets = "Resets often fail. Readout correction undoes that on average, but the error bars widen."
        leaks = f"Qubits stick at 1, which spoils the later of {MOST_AUTO_ROUNDS} rounds."
        crowding = (
            "Tiles disturb each other. Leave more room between them, and confirm that with "
            f"`qnm check --backend {self.info.backend} --tile-gap {found.tile_gap}`."
        )
        return [
            _row("Reset error", found.reset_error, MOST_RESET_ERROR, resets, "the device has no reset"),
            _row("Leakage", found.leakage, MOST_LEAKAGE, leaks, "the device has no reset"),
            _row("Crosstalk", found.crosstalk, MOST_CROSSTALK, crowding, "only one tile fits"),
            self._bill,
        ]

    @property
    def _bill(self) -> CheckRow:
        billed, most = self.billed_seconds, self.estimated_seconds + BILL_SLACK
        return CheckRow(
            "Bill",
            f"{'none' if billed is None else duration(billed)}, estimated {duration(self.estimated_seconds)}",
            duration(most),
            None if billed is None else billed > most,
            "The device bills more than was estimated. Later estimates allow for that.",
        )

    @property
    def verdict(self) -> list[str]:
        """Sentences that say what failed, and what to set."""
        if self.passed is None:
            return []
        sentences = [f"The check {'passed' if self.passed else 'failed'}."]
        sentences += [row.advice for row in self.rows if row.failed]
        if found := self.findings:
            sentences.append(f"Set rounds = {found.rounds} and tile_gap = {found.tile_gap}.")
        return sentences

    def as_json(self) -> dict[str, Any]:
        values = {
            name: getattr(self.findings, name, None) for name in ("reset_error", "leakage", "crosstalk")
        }
        return {
            **self.info.as_json(),
            **{name: value and value.as_json() for name, value in values.items()},
            "estimated_seconds": self.estimated_seconds,
            "billed_seconds": self.billed_seconds,
            "rounds": self.findings and self.findings.rounds,
            "tile_gap": self.findings and self.findings.tile_gap,
            "passed": self.passed,
            "failed": [row.name.lower() for row in self.rows if row.failed],
            "notes": [*self.verdict, *self.notes],
        }

    def tables(self) -> list[TextTable]:
        if not self.rows:
            return [TextTable(self.info.headline, [], [[note] for note in self.notes])]
        words = {True: "FAILED", False: "passed", None: "not measured"}
        rows = [[each.name, each.found, each.limit, words[each.failed]] for each in self.rows]
        headers = ["", "Found (95% interval)", "Limit", "Verdict"]
        return [TextTable(self.info.headline, headers, rows, [*self.verdict, *self.notes])]


def _row(name: str, found: MeasuredValue | None, limit: float, advice: str, why_not: str) -> CheckRow:
    if found is None:
        return CheckRow(name, why_not, f"{limit:.1%}", None, advice)
    return CheckRow(name, f"{found:.2%}", f"{limit:.1%}", exceeds(found, limit), advice)
