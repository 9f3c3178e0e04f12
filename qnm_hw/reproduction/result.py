"""What reproducing the paper returns: Table 1, the claims and the figures."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from qnm_hw.experiment.result import Row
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
    "MSE is the median over the folds of repeated five-fold testing. The paper's protocol measures every "
    "pair on one pair of qubits and uses raw overlaps. In the other rows, the inner cross-validation chooses "
    "each model's mitigation and denoising. SVM and KRR use an RBF kernel on measured Bloch vectors. "
    "The paper gives no ranges, times or shots, so compare with its values by order of magnitude only."
)


def markdown(table: TextTable) -> str:
    rows = [table.headers, ["---"] * len(table.headers), *table.rows]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *table.notes, ""])


def _measured(experiment: Experiment, raw: bool) -> Row:
    info, baselines = experiment.result.info, experiment.result.baselines
    assert baselines
    return {
        **{model: experiment.row(model, raw)["mse"] for model in MODELS},
        "qpu_seconds": experiment.raw_seconds if raw else info.qpu_seconds,
        "baseline_qpu_seconds": baselines.info.qpu_seconds,
        "run": info.id,
        "backend": info.backend,
        "simulated": info.simulated,
    }


def _channel_rows(found: ChannelFindings) -> list[Row]:
    rows = {
        "Published": PUBLISHED[found.channel.name],
        "Paper's protocol": _measured(found.protocol, raw=True),
        "Paper's protocol, mitigated": _measured(found.protocol, raw=False),
        "qnm-hw": _measured(found.best, raw=False),
    }
    return [{"channel": found.channel.name, "source": source, **row} for source, row in rows.items()]


@dataclass(frozen=True, eq=False, repr=False)
class PaperResult(Tabular):
    findings: Findings
    sections: list[Section]  # one for each figure
    written: list[Path] = field(default_factory=list)

    @property
    def figures(self) -> dict[str, Figure]:
        return self.page().figures

    @property
    def claims(self) -> list[Claim]:
        return claims(self.findings)

    def rows(self) -> list[Row]:
        return [row for channel in self.findings.channels for row in _channel_rows(channel)]

    def as_json(self) -> dict[str, Any]:
        return {
            "table1": self.rows(),
            "claims": list(map(asdict, self.claims)),
            "written": list(map(str, self.written)),
        }

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.rows())

    def table1(self) -> TextTable:
        rows = [
            [
                row["channel"].split("_")[0].capitalize(),
                row["source"],
                *(scientific(row[model]) for model in MODELS),
                *(
                    duration(row[key]) if row.get(key) else "-"
                    for key in ("qpu_seconds", "baseline_qpu_seconds")
                ),
            ]
            for row in self.rows()
        ]
        headers = ["Damping", "Source", *map(str.upper, MODELS), "QPU, kernel", "QPU, classical"]
        where = f"{len(self.findings.protocol.labels)} samples. {self.findings.sources}."
        return TextTable(f"Table 1: test MSE beside {CITATION}", headers, rows, [f"{where} {TABLE_NOTES}"])

    def claims_table(self) -> TextTable:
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
        findings, tally = self.findings, Counter(claim.verdict for claim in self.claims)
        runs = [job.result.info for channel in findings.channels for job in (channel.protocol, channel.best)]
        measured = not all(run.simulated for run in runs)
        return Page(
            "Kernel-based quantum regressor models learn non-Markovianity",
            f"A reproduction of {CITATION} · runs {', '.join(run.id for run in runs)}",
            f"{findings.sources}." + " No device was used." * (not measured),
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
