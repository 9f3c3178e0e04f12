"""How a tuned RBF model on a table's own features does beside the quantum kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from qnm_hw.learning.scores import Scores, inner_error, score_cells, score_headers, score_text
from qnm_hw.report.table import TextTable
from qnm_hw.study.results.gains import Change

if TYPE_CHECKING:
    from qnm_hw.learning.suitability import Suitability

CLASSICAL = "classical_"  # before a model's name, it names that model's predictions and errors


class ClassicalRow(Scores):
    """One classical model's scores."""

    model: str


@dataclass(frozen=True, eq=False)
class Contest:
    """The recommended quantum model against the classical one that validated best, on the same splits."""

    quantum: Scores
    classical: ClassicalRow
    change: Change  # from the classical model's held-out errors to the quantum one's

    @property
    def winner(self) -> Literal["quantum", "classical", "tie"]:
        if not self.change.clear:
            return "tie"
        return "quantum" if self.change.improved else "classical"

    def __str__(self) -> str:
        quantum, classical = score_text(self.quantum), score_text(self.classical)
        return {
            "quantum": f"The quantum kernel ({quantum}) is better than the classical model ({classical}).",
            "classical": f"The classical model ({classical}) is better than the quantum kernel ({quantum}).",
            "tie": f"The quantum kernel ({quantum}) and the classical model ({classical}) tie: neither is "
            "clearly better.",
        }[self.winner]


def best_classical(rows: Sequence[ClassicalRow]) -> ClassicalRow:
    """Choose by validation on the training samples, as the quantum model is chosen."""
    return min(rows, key=inner_error)


def classical_table(rows: Sequence[ClassicalRow], contest: Contest | None) -> TextTable:
    """List the classical models, and say which side is better."""
    return TextTable(
        "Classical RBF kernel on the table's features: tuned, same splits, no QPU time",
        ["Model", *score_headers(rows[0])],
        [[row["model"].upper(), *score_cells(row)] for row in rows],
        [str(contest)] if contest else [],
    )


def suitability_table(found: Suitability) -> TextTable:
    """Give the three figures, each with what to hold it against."""
    limit = np.sqrt(found["samples"])
    rows = [
        ["Spread of the overlaps", f"{found['spread']:.2g}", "It must exceed their standard error."],
        [
            "Alignment with the labels",
            f"{found['alignment']:.2f}",
            f"From 0 to 1. The classical kernel has {found['classical_alignment']:.2f}.",
        ],
        [
            "Geometric difference",
            f"{found['geometric_difference']:.1f}",
            f"Far below √N = {limit:.1f}, a classical kernel learns any labels about as well.",
        ],
    ]
    note = (
        f"From the denoised overlaps of {found['samples']} samples. The geometric difference is that of "
        "Huang et al. (arXiv:2011.01938), from the nearest RBF kernel. Noise raises it."
    )
    return TextTable("Does the kernel suit the data?", ["Figure", "Value", "How to read it"], rows, [note])
