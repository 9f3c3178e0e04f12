"""What a reproduction of Tancara et al. (arXiv:2209.11655) measured, and what the paper reports."""

from dataclasses import dataclass

import numpy as np

from qnm_hw.experiment.result import Row, RunResult, prediction_key
from qnm_hw.physics.channels import Channel
from qnm_hw.text import origin

CITATION = "Tancara et al., arXiv:2209.11655"
MODELS = ("qsvm", "qkrr", "svm", "krr")
# The test MSEs of the paper's Table 1.
PUBLISHED = {
    "amplitude_damping": dict(zip(MODELS, (6.0e-5, 2.7e-5, 2.6e-6, 1.4e-5), strict=True)),
    "phase_damping": dict(zip(MODELS, (3.3e-4, 1.6e-4, 5.9e-5, 1.8e-4), strict=True)),
}
TEST_NAMES = {"inversion": "Inversion", "swap": "Swap", "ancilla": "Ancilla-based", "bell": "Bell-basis"}


def fold_errors(predictions: np.ndarray, labels: np.ndarray, tests: list[np.ndarray]) -> np.ndarray:
    """The MSE of each test fold, from predictions shaped (repeats, samples)."""
    squared = np.square(predictions - labels).repeat(len(tests) // len(predictions), axis=0)
    return np.array([errors[test].mean() for errors, test in zip(squared, tests, strict=True)])


@dataclass(frozen=True, eq=False)
class Fit:
    """QSVM on one raw kernel."""

    training: np.ndarray  # as in the paper's Figure 4: fixed settings, predicting the training set
    training_mse: float
    held_out: np.ndarray  # tuned by grid search, predicting unseen samples
    fold_mse: np.ndarray


@dataclass(frozen=True, eq=False)
class Experiment:
    """One job on one channel."""

    result: RunResult
    angles: np.ndarray
    labels: np.ndarray
    tests: list[np.ndarray]  # the samples of each test fold
    raw_seconds: float  # the part of its QPU time that raw overlaps need

    @property
    def source(self) -> str:
        return origin(self.result.info.backend, self.result.info.simulated)

    def row(self, model: str, raw: bool) -> Row:
        """The model on raw overlaps, or else on those that the inner cross-validation prefers."""
        assert self.result.baselines
        rows = [row for row in self.result.results + self.result.baselines.results if row["model"] == model]
        return rows[0] if raw else min(rows, key=lambda row: row["inner_mse"])

    def predictions(self, model: str, raw: bool) -> np.ndarray:
        return self.result.predictions[prediction_key(self.row(model, raw))]

    def fold_mse(self, model: str) -> np.ndarray:
        return fold_errors(self.predictions(model, raw=True), self.labels, self.tests)


@dataclass(frozen=True, eq=False)
class ChannelFindings:
    channel: Channel
    protocol: Experiment  # the paper's
    best: Experiment  # this project's
    sizes: list[int]  # of the training sets of the learning curves
    curves: dict[tuple[str, bool], np.ndarray]  # MSE by model and denoising, shaped (sizes, folds)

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
