"""Train on one run, and predict from another's counts. That shows the bias which a run's own model learns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw.kernel.fitted import Fitted
from qnm_hw.kernel.projected import AnyGram, AnyOverlaps
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.scores import score_cells, score_headers
from qnm_hw.progress import progress_bar
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.store.analyses import Evaluation
from qnm_hw.store.runs import RunInfo
from qnm_hw.study.results.analysis import StoredScores, learning_of, learning_settings
from qnm_hw.study.results.result import rows_frame
from qnm_hw.study.results.rows import ModelRow, overlaps_name
from qnm_hw.study.results.scoring import Learning
from qnm_hw.study.results.span import has_span, onto_span
from qnm_hw.text import origin

if TYPE_CHECKING:
    import pandas as pd


class TransferRow(ModelRow):
    """One model's scores on one version of the target's overlaps."""

    trained_with: str  # the source's mitigation


@dataclass(frozen=True, eq=False, repr=False)
class Transfer(Tabular):
    """The scores of models that learnt from `source`, on held-out samples of `target`."""

    source: RunInfo
    target: RunInfo
    results: list[TransferRow]

    def as_json(self) -> dict[str, Any]:
        return {"trained_on": self.source.id, "run": self.target.id, "results": self.results}

    def to_frame(self) -> pd.DataFrame:
        """Give one line for each row of `results`."""
        return rows_frame(self.target, [{"trained_on": self.source.id, **row} for row in self.results])

    def tables(self) -> list[TextTable]:
        rows = []
        for row in self.results:
            trained = overlaps_name({"mitigation": row["trained_with"], "denoised": row["denoised"]})
            rows.append([overlaps_name(row), trained, row["model"].upper(), *score_cells(row)])
        source, target = (
            f"{run.id} on {origin(run.backend, run.simulated)}" for run in (self.source, self.target)
        )
        headers = ["Predicted from", "Trained on", "Model", *score_headers(self.results[0])]
        note = f"Models learn from {self.source.id}, and held-out samples come from {self.target.id}."
        return [TextTable(f"Transfer from {source} to {target}", headers, rows, [note])]


def why_no_transfer(source: KernelRun, target: KernelRun) -> str | None:
    """Say why the source's models cannot predict from the target's counts, or give None."""
    learning = learning_of(source)
    if reason := learning.obstacle(source.gram) or learning.obstacle(target.gram):
        return reason
    if not _same_samples(source, target):
        return "they hold different samples"
    if source.design.are_pairs != target.design.are_pairs:
        return "only one of them is a projected kernel"
    if source.gram.flips != target.gram.flips:
        return "they tolerate different numbers of flipped bits"
    if source.family and target.family:
        from qnm_hw.physics.states import fingerprint  # loads Qiskit

        if fingerprint(source.family.circuit) != fingerprint(target.family.circuit):
            return "different circuits prepare their states"
        same_qubits = source.family.system_qubits == target.family.system_qubits
    else:
        same_qubits = len({run.job.measure.test.whole_register for run in (source, target)}) == 1
    return None if same_qubits else "their overlap tests compare different qubits"


def _same_samples(source: KernelRun, target: KernelRun) -> bool:
    """Tell whether two runs hold the same samples. Imported ones are matched by label, or else by name."""
    if source.family and target.family:
        ours, theirs, tolerance = source.design.values, target.design.values, 1e-9
    elif np.isfinite(source.labels).all() and np.isfinite(target.labels).all():
        ours, theirs, tolerance = source.labels, target.labels, 1e-4 * np.ptp(source.labels)
    else:
        names = [run.record.arrays.get("sample", np.empty(0))[: len(run.labels)] for run in (source, target)]
        return np.array_equal(names[0], names[1])
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=tolerance)


def transfer(source: KernelRun, target: KernelRun) -> Transfer:
    """Score the source's models on the target's counts.

    The source gives the labels, the splits and all that a model is fitted to. The search judges each
    setting on the target's rows of training samples. Judged on an exact source, it would choose no
    regularisation, and the target's noise would swamp the predictions.
    """

    def task() -> Callable[[], Evaluation]:
        return partial(_score, source.gram, target.gram, learning_of(source))

    settings = {"trained_on": source.info.id, **learning_settings(source)}
    found, _ = StoredScores(target, settings, task).get()
    return Transfer(source.info, target.info, found["results"])


def _candidates(seen: AnyOverlaps, learnt: AnyOverlaps, train: np.ndarray) -> list[Fitted]:
    fits = seen.candidates(train)
    if not has_span(seen):
        return fits
    return [onto_span(fit, learnt.fit(train, fit.name), train) for fit in fits]


def _score(source: AnyGram, target: AnyGram, learning: Learning) -> Evaluation:
    validation = learning.validation(source)
    results: list[TransferRow] = []
    with progress_bar("Transferring", 2 * len(target.mitigations) * len(validation.folds)) as advance:
        for mitigation in target.mitigations:
            trained_with = mitigation if mitigation in source.mitigations else source.mitigations[-1]
            for denoised in (False, True):
                learnt, seen = source.overlaps(trained_with, denoised), target.overlaps(mitigation, denoised)
                for model, held_out in validation.test(
                    partial(_candidates, seen, learnt), advance, learnt.fit
                ).items():
                    results.append(
                        {
                            "mitigation": mitigation,
                            "denoised": denoised,
                            "trained_with": trained_with,
                            "model": model,
                            **held_out.scores,
                        }
                    )
    return {"results": results}, {}
