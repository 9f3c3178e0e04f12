"""What reproducing the paper returns: Table 1, the claims and the figures."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from qnm_hw.learning.scores import Scores, score_cells
from qnm_hw.report.page import Page, Section
from qnm_hw.report.table import Tabular, TextTable, jsonable
from qnm_hw.reproduction.claims import RULES, Claim, claims
from qnm_hw.reproduction.findings import CITATION, MODELS, ONE_CHANGE, PUBLISHED, Findings, TableLine
from qnm_hw.text import duration, scientific

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

NOTE_WIDTH = 110
TABLE_NOTES = (
    "MSE is the mean over all held-out predictions of repeated five-fold testing, ± its standard error. "
    "The paper's protocol measures every pair on one pair of qubits and uses raw overlaps. In the mitigated "
    "and qnm-hw rows, validation on the training samples chooses each model's mitigation and denoising. "
    "Rounding smooths the peak of the paper's exponential kernel function, and costs no QPU time. "
    "SVM and KRR use an RBF kernel on measured Bloch vectors. "
    "The paper gives no ranges, times or shots, so compare with its values by order of magnitude only."
)


def _line_json(line: TableLine) -> dict[str, Any]:
    info, row = line.run.result.info, dict[str, Any](rounding=line.run.rounding)
    for model in MODELS:
        scores = line.tested[model].scores if model in line.tested else Scores()
        row[model], row[f"{model}_stderr"] = scores.get("mse"), scores.get("mse_stderr")
        row[f"{model}_r2"] = scores.get("r2")
    row |= {"qpu_seconds": line.kernel_seconds, "baseline_qpu_seconds": line.classical_seconds}
    return row | {"run": info.id, "backend": info.backend, "simulated": info.simulated}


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
            rows += [
                {"channel": channel, "source": source, **_line_json(line)}
                for source, line in found.lines.items()
            ]
        return rows

    def as_json(self) -> dict[str, Any]:
        return {
            "table1": self.rows(),
            "gains": {found.channel.name: jsonable(found.gains) for found in self.findings.channels},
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
            for source, line in found.lines.items():
                cells = [
                    score_cells(line.tested[m].scores) if m in line.tested else ["-", ""] for m in MODELS
                ]
                times = [duration(s) if s else "-" for s in (line.kernel_seconds, line.classical_seconds)]
                rows.append([damping, source, *(error for error, _ in cells), *times])
                rows.append(["", "", *(fit and f"R² {fit}" for _, fit in cells), "", ""])
        headers = ["Damping", "Source", *map(str.upper, MODELS), "QPU, kernel", "QPU, classical"]
        samples = dict.fromkeys(str(len(found.protocol.labels)) for found in self.findings.channels)
        where = f"{' and '.join(samples)} samples. {self.findings.sources}."
        return TextTable(f"Table 1: test MSE beside {CITATION}", headers, rows, [f"{where} {TABLE_NOTES}"])

    def gains_table(self) -> TextTable:
        """Give what mitigation, rounding and the protocol each gain, with the others held fixed."""
        channels = self.findings.channels
        rows = [[name, *(str(found.gains[name]) for found in channels)] for name in ONE_CHANGE]
        headers = ["Change", *(found.name.capitalize() for found in channels)]
        note = "qnm-hw's protocol saves QPU time, as Table 1 shows. It need not lower the error."
        return TextTable("QKRR's MSE, with one change at a time", headers, rows, [note])

    def claims_table(self) -> TextTable:
        """Give each claim with its verdict and evidence."""
        rows = [[claim.claim, claim.verdict, claim.evidence] for claim in self.claims]
        return TextTable("", ["Claim", "Verdict", "Evidence"], rows, [RULES])

    def tables(self) -> list[TextTable]:
        """Give the tables for a terminal. The claims' evidence is too wide, and stays in the files."""
        table = self.table1()
        notes = [f"The evidence and the figures are in {self.written[0]}."] if self.written else []
        return [
            TextTable(table.title, table.headers, table.rows, wrap(table.notes[0], NOTE_WIDTH)),
            self.gains_table(),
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
                Section("table1", "Table 1", tables=[self.table1(), self.gains_table()]),
                *self.sections,
            ],
        )
