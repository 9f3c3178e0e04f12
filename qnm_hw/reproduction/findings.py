"""What a reproduction of Tancara et al. (arXiv:2209.11655) measured, and what the paper reports."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qnm_hw.learning.scores import HeldOut, Scores, inner_error
from qnm_hw.physics.channels import Channel
from qnm_hw.study.results.gains import Change
from qnm_hw.study.results.result import RunResult
from qnm_hw.study.results.rows import ModelRow, prediction_key
from qnm_hw.text import origin

CITATION = "Tancara et al., arXiv:2209.11655"
QUANTUM, CLASSICAL = ("qsvm", "qkrr"), ("svm", "krr")
MODELS = QUANTUM + CLASSICAL
# The test MSEs of the paper's Table 1.
PUBLISHED = {
    "amplitude_damping": dict(zip(MODELS, (6.0e-5, 2.7e-5, 2.6e-6, 1.4e-5), strict=True)),
    "phase_damping": dict(zip(MODELS, (3.3e-4, 1.6e-4, 5.9e-5, 1.8e-4), strict=True)),
}
TESTS = ("inversion", "swap", "ancilla", "bell")  # that the paper compares, its own choice first
# The sources of Table 1's measured rows: each protocol, with and without a rounded kernel function.
PAPER, PAPER_MITIGATED = "Paper's protocol", "Paper's protocol, mitigated"
PAPER_ROUNDED = "Paper's protocol, mitigated, rounded"
OURS_UNROUNDED, OURS = "qnm-hw, not rounded", "qnm-hw"
ONE_CHANGE = {  # pairs of rows that differ in nothing else
    "mitigation and denoising, under the paper's protocol": (PAPER, PAPER_MITIGATED),
    "rounding, under the paper's protocol": (PAPER_MITIGATED, PAPER_ROUNDED),
    "rounding, under qnm-hw's protocol": (OURS_UNROUNDED, OURS),
    "qnm-hw's protocol, without rounding": (PAPER_MITIGATED, OURS_UNROUNDED),
    "qnm-hw's protocol, with rounding": (PAPER_ROUNDED, OURS),
}


class Tested(NamedTuple):
    """What a claim is judged on."""

    scores: Scores
    errors: np.ndarray  # one for each state

    @classmethod
    def of(cls, held_out: HeldOut) -> "Tested":
        return cls(held_out.scores, held_out.errors)


@dataclass(frozen=True, eq=False)
class Fit:
    """QSVM on one raw kernel."""

    training: np.ndarray  # as in the paper's Figure 4: fixed settings, predicting the training set
    training_mse: float
    held_out: HeldOut  # tuned by grid search, predicting unseen samples


@dataclass(frozen=True, eq=False)
class PaperRun:
    """One job on one channel."""

    result: RunResult
    angles: np.ndarray
    labels: np.ndarray
    raw_seconds: float  # the part of its QPU time that raw overlaps need
    rounding: float | str  # of the exponential kernel function; 0 is the paper's

    @property
    def source(self) -> str:
        return origin(self.result.info.backend, self.result.info.simulated)

    def rows(self, model: str) -> list[ModelRow]:
        """Give the model's rows, raw first. A run without baselines has none for a classical model."""
        classical = self.result.baselines.results if self.result.baselines else []
        return [row for row in (*self.result.results, *classical) if row["model"] == model]

    def row(self, model: str, raw: bool) -> ModelRow:
        """Give the model on raw overlaps, or else on those that validation prefers."""
        return self.rows(model)[0] if raw else min(self.rows(model), key=inner_error)

    def predictions(self, model: str, raw: bool) -> np.ndarray:
        """Give the held-out predictions of that row, shaped (repeats, samples)."""
        return self.result.predictions[prediction_key(self.row(model, raw))]

    def tested(self, model: str, raw: bool = True) -> Tested:
        """Give that row's scores and errors."""
        row = self.row(model, raw)
        return Tested(row, self.result.errors[prediction_key(row)])


@dataclass(frozen=True, eq=False)
class TableLine:
    """A measured row of Table 1."""

    run: PaperRun
    raw: bool  # or else with the mitigation and denoising that validation prefers

    @property
    def tested(self) -> dict[str, Tested]:
        """The scores and errors of each model that the run has."""
        return {model: self.run.tested(model, self.raw) for model in MODELS if self.run.rows(model)}

    @property
    def kernel_seconds(self) -> float:
        return self.run.raw_seconds if self.raw else self.run.result.info.qpu_seconds

    @property
    def classical_seconds(self) -> float | None:
        baselines = self.run.result.baselines
        return baselines.info.qpu_seconds if baselines else None


@dataclass(frozen=True, eq=False)
class ChannelFindings:
    """Both protocols on one channel, and the learning curves of the paper's."""

    channel: Channel
    lines: dict[str, TableLine]  # by their source
    sizes: list[int]  # of the training sets of the learning curves
    curves: dict[tuple[str, bool], list[HeldOut]]  # by model and denoising, for each size

    @property
    def protocol(self) -> PaperRun:
        """The run with the paper's protocol."""
        return self.lines[PAPER].run

    @property
    def best(self) -> PaperRun:
        """The run with this project's."""
        return self.lines[OURS].run

    @property
    def gains(self) -> dict[str, Change]:
        """How QKRR's error moves with each change alone."""
        errors = {source: line.tested["qkrr"].errors for source, line in self.lines.items()}
        return {
            name: Change.of_predictions(errors[before], errors[after])
            for name, (before, after) in ONE_CHANGE.items()
        }

    @property
    def name(self) -> str:
        return self.channel.name.replace("_", " ")


@dataclass(frozen=True, eq=False)
class Findings:
    """As in the paper, all but `channels` are of amplitude damping."""

    channels: list[ChannelFindings]
    exact_bloch: np.ndarray  # (samples, 3)
    sampled_bloch: np.ndarray
    bloch_stderr: np.ndarray
    by_test: dict[str, Fit]
    noiseless_by_test: dict[str, float]  # the training MSE
    by_kernel: dict[str, Fit]

    @property
    def protocol(self) -> PaperRun:
        return self.channels[0].protocol

    @property
    def sources(self) -> str:
        """Say where each protocol ran. The channels may differ, if the user gave a run for one."""
        protocol, best = {c.protocol.source for c in self.channels}, {c.best.source for c in self.channels}
        if len(protocol | best) == 1:
            return best.pop()
        ours = ", ".join(f"{channel.best.source} for {channel.name}" for channel in self.channels)
        return f"Paper's protocol: {self.protocol.source}. qnm-hw: {best.pop() if len(best) == 1 else ours}"
