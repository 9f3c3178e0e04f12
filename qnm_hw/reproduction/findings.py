"""What a reproduction of Tancara et al. (arXiv:2209.11655) measured, and what the paper reports."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qnm_hw.experiment.results.result import RunResult
from qnm_hw.experiment.results.rows import ModelRow, prediction_key
from qnm_hw.learning.scores import HeldOut, Scores, inner_error
from qnm_hw.physics.channels import Channel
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
class Experiment:
    """One job on one channel."""

    result: RunResult
    angles: np.ndarray
    labels: np.ndarray
    raw_seconds: float  # the part of its QPU time that raw overlaps need

    @property
    def source(self) -> str:
        return origin(self.result.info.backend, self.result.info.simulated)

    def row(self, model: str, raw: bool) -> ModelRow:
        """Give the model on raw overlaps, or else on those that validation prefers."""
        assert self.result.baselines
        rows = [
            row for row in (*self.result.results, *self.result.baselines.results) if row["model"] == model
        ]
        return rows[0] if raw else min(rows, key=inner_error)

    def predictions(self, model: str, raw: bool) -> np.ndarray:
        """Give the held-out predictions of that row, shaped (repeats, samples)."""
        return self.result.predictions[prediction_key(self.row(model, raw))]

    def tested(self, model: str) -> Tested:
        """Give the model's scores and errors on raw overlaps."""
        row = self.row(model, raw=True)
        return Tested(row, self.result.errors[prediction_key(row)])


@dataclass(frozen=True, eq=False)
class ChannelFindings:
    """Both jobs of one channel, and the learning curves of the paper's."""

    channel: Channel
    protocol: Experiment  # the paper's
    best: Experiment  # this project's
    sizes: list[int]  # of the training sets of the learning curves
    curves: dict[tuple[str, bool], list[HeldOut]]  # by model and denoising, for each size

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
    def protocol(self) -> Experiment:
        return self.channels[0].protocol

    @property
    def sources(self) -> str:
        protocol, best = self.protocol.source, self.channels[0].best.source
        return best if protocol == best else f"Paper's protocol: {protocol}. qnm-hw: {best}"
