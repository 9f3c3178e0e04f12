"""A mitigation is a chain of steps. This is what a step is, and what passes from one to the next."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qnm_hw.citations import Reference
from qnm_hw.mitigation.observables import asymptote
from qnm_hw.mitigation.screening import Screening
from qnm_hw.mitigation.sums import Estimate, Totals
from qnm_hw.work import Setup


@dataclass(frozen=True, eq=False)
class RunCounts:
    """What every step may read. None of it changes along a chain."""

    setup: Setup
    screening: Screening
    observables: np.ndarray  # shaped (cells, observables)
    extrapolation: str  # the user's choice
    totals: Totals  # of the distinct rows, the anchors among them
    sample: np.ndarray  # the places of the rows that corrections are fitted to
    anchors: np.ndarray | None  # the places of the anchors, if they were measured

    @property
    def scales(self) -> np.ndarray:
        return np.array([template.scale or 1.0 for template in self.setup.templates])

    @property
    def tiles(self) -> np.ndarray:
        return self.screening.kept_tiles(self.setup)

    @property
    def asymptote(self) -> np.ndarray:
        return asymptote(self.setup.templates[0], self.observables)


@dataclass(frozen=True, eq=False)
class ChainState:
    """The state of a chain after some steps. Estimates are shaped (rows, observables)."""

    estimate: Estimate
    by_scale: list[Estimate]  # what an extrapolation would take, or took
    steps: tuple[str, ...] = ()
    extrapolation: str | None = None  # the one that has been applied
    notes: tuple[str, ...] = ()  # for the user


class MitigationStep(ABC):
    """One correction of the values or of their errors."""

    name: str
    needs_calibration = False
    needs_folding = False
    # For a report's methods. It may name the mitigation's `row`, the step's `label` and the noise `scales`.
    sentence = "The {row} rows include the step “{label}”"
    references: ClassVar[tuple[Reference, ...]] = ()

    def label(self, counts: RunCounts) -> str:
        """Name the step in a table. Steps that give different results need different labels."""
        return self.name

    def fit(self, state: ChainState, counts: RunCounts) -> Any:
        """Learn what the step pools across rows, as a dataclass or a plain value. None skips the step.

        The fit is kept in the run's screening, so that later counts can be corrected in the same way.
        """
        return True

    @abstractmethod
    def apply(self, state: ChainState, counts: RunCounts, fit: Any) -> ChainState:
        """Give the state after this step."""


@dataclass(frozen=True)
class Mitigation:
    """A named chain of steps."""

    name: str
    step: str  # in words, what it adds to the mitigation before it
    steps: tuple[MitigationStep, ...] = ()
    for_reference: bool = False  # if so, it is shown and exported, but never denoised or recommended

    @property
    def corrects_readout(self) -> bool:
        return any(step.needs_calibration for step in self.steps)

    @property
    def extrapolates(self) -> bool:
        return any(step.needs_folding for step in self.steps)
