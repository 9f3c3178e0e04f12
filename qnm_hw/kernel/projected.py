"""Projected kernels: each state is measured alone, and states are compared by their qubits' Bloch vectors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.gram import BaseGram, Gram, Overlaps
from qnm_hw.kernel.pairs import Design
from qnm_hw.kernel.rbf import RbfOverlaps, rbf, rbf_stderr
from qnm_hw.mitigation.estimates import Estimates
from qnm_hw.mitigation.methods import RAW
from qnm_hw.physics.overlap_tests.projected import BASES, bloch_rows
from qnm_hw.spec import Learn

FALSE_SIGNALS = 1e-3  # how often shot noise alone passes for a signal
NO_SIGNAL = (
    "There is no signal: the Bloch vectors differ no more than shot noise explains. Use more shots, another "
    "scale, or a circuit that entangles less."
)


@dataclass(frozen=True, eq=False)
class BlochDesign(Design):
    """Three rows for each state and view, and no pairs."""

    are_pairs: ClassVar[bool] = False

    def __post_init__(self) -> None:
        samples, views, columns = self.values.shape
        if samples * views * len(BASES) * columns > limits.ENTRY_VALUES:
            raise InputError(
                f"{samples:,} states of {columns} parameters in three bases are over the limit of "
                f"{limits.ENTRY_VALUES:,} values. Use fewer samples."
            )

    def rows(self) -> np.ndarray:
        return bloch_rows(self.values)

    def weights(self) -> np.ndarray:
        return np.ones(len(self.values) * self.views * len(BASES), dtype=int)

    def query_of_row(self) -> np.ndarray:
        states = np.arange(len(self.values)) - self.known
        return states.clip(-1).repeat(self.views * len(BASES))


@dataclass(frozen=True, eq=False)
class ProjectedGram(BaseGram):
    """The measured Bloch vectors of a run, and the kernel exp(-gamma Σ |r - r′|²) on them.

    It is used as a `Gram` is. The sum runs over the system's qubits, and over the views.
    """

    estimates: Estimates  # shaped (rows of a `BlochDesign`, qubits)
    samples: int
    gamma: float | None  # None leaves the models' width to validation, and is 1 where a matrix is shown

    # Nothing is completed from landmarks, and no shot is a success or a failure.
    landmarks, flips, refusal = 0, 0, None

    def vectors(self, mitigation: str) -> tuple[np.ndarray, np.ndarray]:
        """Give the Bloch vectors and their standard errors, shaped (samples, views, 3, qubits)."""
        found = self.estimates[mitigation]
        shape = (self.samples, -1, len(BASES), found.value.shape[1])
        return found.value.reshape(shape), found.stderr.reshape(shape)

    def by_sample(self, values: np.ndarray | float) -> np.ndarray:
        """Rearrange one of an `Estimate`'s arrays into a row for each sample."""
        return np.broadcast_to(values, self.estimates[RAW.name].value.shape).reshape(self.samples, -1)

    def overlaps(self, mitigation: str, denoised: bool) -> RbfOverlaps:
        """Give the kernel between all samples, ready to be fitted on training rows."""
        found = self.estimates[mitigation]
        return RbfOverlaps(
            self.by_sample(found.value), self.gamma, self.by_sample(found.noise) if denoised else None
        )

    def measured(
        self, mitigation: str, rows: slice = slice(None), columns: slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the kernel between these samples, and its standard errors."""
        found, gamma = self.estimates[mitigation], self.gamma or 1.0
        value, stderr = self.by_sample(found.value), self.by_sample(found.stderr)
        sides, errors = (value[rows], value[columns]), (stderr[rows], stderr[columns])
        return rbf(*sides, gamma), rbf_stderr(sides, errors, gamma)

    def completion_check(self) -> None:
        return None

    @cached_property
    def has_signal(self) -> bool:
        """Whether the samples' vectors differ by more than shot noise, in a chi-squared test."""
        from scipy.special import chdtri

        raw = self.estimates[RAW.name]
        value, first = np.unique(self.by_sample(raw.value), axis=0, return_index=True)
        variance = np.square(self.by_sample(raw.noise)[first]).mean(axis=0)
        if len(value) < 2 or not variance.all():
            return True
        freedom = (len(value) - 1) * value.shape[1]
        return bool(len(value) * (value.var(axis=0) / variance).sum() > chdtri(freedom, FALSE_SIGNALS))

    @property
    def warnings(self) -> list[str]:
        """What anyone who uses this kernel must be told."""
        return [] if self.has_signal else [NO_SIGNAL]


AnyGram: TypeAlias = Gram | ProjectedGram
AnyOverlaps: TypeAlias = Overlaps | RbfOverlaps


def projected_gram(design: Design, estimates: Estimates, learn: Learn) -> ProjectedGram:
    """Arrange the estimates of a `BlochDesign`'s rows."""
    return ProjectedGram(estimates, len(design.values), None if learn.gamma == "auto" else learn.gamma)
