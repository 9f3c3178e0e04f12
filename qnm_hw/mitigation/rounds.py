"""Find the late rounds that have decayed, and measure the slow decay of those that are kept.

A qubit that leaks, or that a reset misses, spoils the later rounds of its execution. The calibration
does not show that: how often it happens depends on how often the qubit reads 1, and so on the entry.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from qnm_hw.mitigation.readout import Readout
from qnm_hw.mitigation.shifts import LEAST_ROWS, Shifts, sample_size
from qnm_hw.work import Measured, Setup, Template

# Up to this loss a straight line describes the decay to a few per cent of itself.
MOST_DECAY = 0.1
# A round with less than half the first one's contrast lowers the information in their mean.
MOST_RESET_LOSS = 0.5
FALSE_ALARMS = 1e-4  # for each test of each round, so about 0.5% of sound runs
LEAST_ROUNDS = 4  # to fit a line to the rounds after the first, whose preparation differs


@dataclass(frozen=True, eq=False)
class RoundSample:
    """Each round's outcomes for a sample of a run's rows."""

    template: Template
    shares: np.ndarray  # shaped (rounds, rows, cells), over all kept tiles
    shots: np.ndarray  # behind each row of one round
    readouts: list[Readout]  # of each round

    @classmethod
    def of(cls, setup: Setup, pieces: Iterable[Measured], tiles: np.ndarray) -> "RoundSample":
        template = setup.templates[0]
        most = sample_size(template.rounds * template.cells)
        histograms: list[np.ndarray] = []
        readouts: list[Readout] = []
        for piece in pieces:
            if not readouts:
                readouts = [readout.of_tiles(tiles) for readout in Readout.of_each_round(setup, piece)]
            for scale in setup.templates:
                by_round = piece[scale][1].by_round
                assert by_round is not None
                histograms.append(
                    by_round[:, : most // len(setup.templates) + 1, tiles].sum(axis=2, dtype=float)
                )
            if sum(part.shape[1] for part in histograms) >= most:
                break
        joined = np.concatenate(histograms, axis=1)
        shots = joined[0].sum(axis=1)
        return cls(template, joined / shots[:, None], shots, readouts)

    def sound_rounds(self) -> tuple[int, str]:
        """Give how many leading rounds to keep, and what is wrong with the next one."""
        zeros = self.shares @ (self.template.bits - self.template.ones)
        # Noise pulls outcomes toward the uniform distribution; what is left is the signal.
        signal = np.einsum("nrc,rc->nr", self.shares, self.shares[0]) - 1 / self.template.cells
        for number in range(1, len(self.shares)):
            if (loss := self._contrast_loss(number)) > MOST_RESET_LOSS:
                return number, f"{loss:.0%} of the calibration's contrast"
            for name, score, span in (("bits that read 0", zeros, self.template.bits), ("signal", signal, 1)):
                if (loss := self._loss(score[number], score[1], span)) > MOST_DECAY:
                    return number, f"{loss:.0%} of the {name}"
        return len(self.shares), ""

    def _contrast_loss(self, number: int) -> float:
        """Give the share of the first round's readout contrast that is lost, or 0 if noise explains it."""
        first, later = self.readouts[0], self.readouts[number]
        loss = first.contrast.mean() - later.contrast.mean()
        error = np.sqrt((first.variances + later.variances).sum()) / first.contrast.size
        if first.contrast.mean() <= 0 or loss <= NormalDist().inv_cdf(1 - FALSE_ALARMS) * error:
            return 0.0
        return float(loss / first.contrast.mean())

    def _loss(self, later: np.ndarray, earlier: np.ndarray, span: float) -> float:
        """Give the share of a score that is lost over all rows, or 0 if noise explains it.

        One shot's score varies by at most `span`.
        """
        from scipy.special import stdtrit

        whole, rows = self.shots @ earlier, len(earlier)
        if whole <= 0 or rows < 2:
            return 0.0
        kept = self.shots @ later / whole
        error = np.linalg.norm(self.shots * (later - kept * earlier)) / np.sqrt(1 - 1 / rows) / whole
        # Rows also differ in how much they truly lose, so their scatter can exceed any shot noise.
        error = min(error, span * np.sqrt(self.shots.sum()) / whole)
        error = max(error, 1 / self.shots.sum())  # a few rows of few shots can agree exactly
        return float(1 - kept) if 1 - kept > stdtrit(rows - 1, 1 - FALSE_ALARMS) * error else 0.0

    def decay(self, rounds: int) -> Shifts | None:
        """Fit a linear decay, and give the bias that it causes in the mean of the first `rounds`."""
        if rounds < LEAST_ROUNDS or len(self.shots) < LEAST_ROWS:
            return None
        centred = np.arange(1, rounds) - rounds / 2
        slopes = np.tensordot(centred / (centred @ centred), self.shares[1:rounds], 1)
        return Shifts(self.shares[:rounds].mean(axis=0), slopes * (rounds - 1) / 2, self.shots)
