"""What reproducing the paper returns: Table 1, the claims and the figures."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from qnm_hw.learning.scores import Scores, score_cells
from qnm_hw.report.page import Page, Section
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.reproduction.claims import RULES, Claim, claims
from qnm_hw.reproduction.findings import CITATION, MODELS, PUBLISHED, ChannelFindings, Experiment, Findings
from qnm_hw.text import duration, scientific

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

NOTE_WIDTH = 110
TABLE_NOTES = (
    "MSE is the mean over all held-out predictions of repeated five-fold testing, ± its standard error. "
    "The paper's protocol measures every pair on one pair of qubits and uses raw overlaps. In the other "
    "rows, validation on the training samples chooses each model's mitigation and denoising. "
    "SVM and KRR use an RBF kernel on measured Bloch vectors. "
    "The paper gives no ranges, times or shots, so compare with its values by order of magnitude only."
)


@dataclass(frozen=True)
class _Measured:
    """A measured row of Table 1."""

    source: str
    experiment: Experiment
    raw: bool

    @property
    def scores(self) -> dict[str, Scores]:
        return {model: self.experiment.row(model, self.raw) for model in MODELS}

    @property
    def seconds(self) -> tuple[float, float]:
        """The QPU time of the kernel, and that of the classical models."""
        result = self.experiment.result
        assert result.baselines
        kernel = self.experiment.raw_seconds if self.raw else result.info.qpu_seconds
        return kernel, result.baselines.info.qpu_seconds

    def as_json(self) -> dict[str, Any]:
        info, (kernel, classical) = self.experiment.result.info, self.seconds
        row: dict[str, Any] = {"source": self.source}
        for model, scores in self.scores.items():
            row |= {
                model: scores["mse"],
                f"{model}_stderr": scores["mse_stderr"],
                f"{model}_r2": scores["r2"],
            }
        row |= {"qpu_seconds": kernel, "baseline_qpu_seconds": classical}
        return row | {"run": info.id, "backend": info.backend, "simulated": info.simulated}


def _measured(found: ChannelFindings) -> list[_Measured]:
    return [
        _Measured("Paper's protocol", found.protocol, raw=True),
        _Measured("Paper's protocol, mitigated", found.protocol, raw=False),
        _Measured("qnm-hw", found.best, raw=False),
    ]


@dataclass(frozen=True, eq=False, repr=False)
class PaperResult(Tabular):
    """The paper's table, claims and figures, as this project measured them."""

    findings: Findings
    sections: list[Section]  # one for each figure
    written: list[Path] = field(default_factory=list)

    @property
    def figures(self) -> dict[str, Figure]:
        return self.page().figures

    @property
    def claims(self) -> list[Claim]:
        return claims(self.findings)

    def rows(self) -> list[dict[str, Any]]:
        """Give Table 1, with each model's MSE under its name."""
        rows: list[dict[str, Any]] = []
        for found in self.findings.channels:
            channel = found.channel.name
            rows.append({"channel": channel, "source": "Published", **PUBLISHED[channel]})
            rows += [{"channel": channel, **line.as_json()} for line in _measured(found)]
        return rows

    def as_json(self) -> dict[str, Any]:
        return {
            "table1": self.rows(),
            "claims": list(map(asdict, self.claims)),
            "written": list(map(str, self.written)),
        }

    def to_frame(self) -> pd.DataFrame:
        """Give `rows` as a data frame."""
        import pandas as pd

        return pd.DataFrame(self.rows())

    def table1(self) -> TextTable:
        """Give the paper's Table 1 beside the measured values. Each R² stands under its MSE."""
        rows = []
        for found in self.findings.channels:
            damping = found.name.split()[0].capitalize()
            published = PUBLISHED[found.channel.name]
            rows.append([damping, "Published", *(scientific(published[model]) for model in MODELS), "-", "-"])
            for line in _measured(found):
                errors, fits = zip(*map(score_cells, line.scores.values()), strict=True)
                times = [duration(seconds) if seconds else "-" for seconds in line.seconds]
                rows.append([damping, line.source, *errors, *times])
                rows.append(["", "", *(f"R² {fit}" for fit in fits), "", ""])
        headers = ["Damping", "Source", *map(str.upper, MODELS), "QPU, kernel", "QPU, classical"]
        where = f"{len(self.findings.protocol.labels)} samples. {self.findings.sources}."
        return TextTable(f"Table 1: test MSE beside {CITATION}", headers, rows, [f"{where} {TABLE_NOTES}"])

    def claims_table(self) -> TextTable:
        """Give each claim with its verdict and evidence."""
        rows = [[claim.claim, claim.verdict, claim.evidence] for claim in self.claims]
        return TextTable("", ["Claim", "Verdict", "Evidence"], rows, [RULES])

    def tables(self) -> list[TextTable]:
        """The evidence is too wide for a terminal, and stays in the files."""
        table = self.table1()
        notes = [f"The evidence and the figures are in {self.written[0]}."] if self.written else []
        return [
            TextTable(table.title, table.headers, table.rows, wrap(table.notes[0], NOTE_WIDTH)),
            TextTable("", ["Claim", "Verdict"], [[c.claim, c.verdict] for c in self.claims], notes),
        ]

    def page(self) -> Page:
        """Put everything on one page."""
        findings, tally = self.findings, Counter(claim.verdict for claim in self.claims)
        runs = [job.result.info for channel in findings.channels for job in (channel.protocol, channel.best)]
        measured = not all(run.simulated for run in runs)
        return Page(
            "Kernel-based quantum regressor models learn non-Markovianity",
            f"A reproduction of {CITATION} · runs {', '.join(run.id for run in runs)}",
            f"{findings.sources}." if measured else f"{findings.sources}. No device was used.",
            measured,
            f"Of the paper's {tally.total()} claims: "
            + ", ".join(f"{count} {verdict}" for verdict, count in tally.most_common())
            + ".",
            {},
            [
                Section("claims", "The paper's claims", tables=[self.claims_table()]),
                Section("table1", "Table 1", tables=[self.table1()]),
                *self.sections,
            ],
        )
