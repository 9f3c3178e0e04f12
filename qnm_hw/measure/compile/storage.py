"""Whether counts are stored as histograms or as bit strings, and the rounds that they have room for."""

from dataclasses import dataclass

from qnm_hw import limits
from qnm_hw.measure.budget.cost import USUAL_REP_DELAY_MICROSECONDS
from qnm_hw.measure.budget.shots import JOB_CELLS
from qnm_hw.spec import Measure

FEW_EXECUTIONS = 256  # of a row. Their bit strings take little room, and are quick to simulate
LEAST_WIDE_BITS = 6  # the histograms of narrower tiles are small anyway
STORAGE_SHARE = 0.8  # of the limit, for the entries' histograms. The rest is for calibration and values


def reads_bit_strings(measure: Measure) -> bool:
    """Tell whether the job's kernel can be estimated without a histogram of all outcomes."""
    return measure.test.whole_register or not measure.test.pairwise


@dataclass(frozen=True)
class Storage:
    """The size of a first run. Every tile and round has a histogram of 2^bits cells for each row."""

    measure: Measure
    rows: int
    tiles: int
    bits: int

    @property
    def most_rounds(self) -> int:
        """The rounds that stay within the limit on a run's size."""
        is_wide = self.bits > limits.MEASURED_QUBITS or self.keeps_bit_strings(rounds=2)
        cells = self._histograms * (self.bits + 1 if is_wide else 2**self.bits)
        return int(STORAGE_SHARE * limits.STORED_NUMBERS / cells) - 1

    def keeps_bit_strings(self, rounds: int) -> bool:
        """Tell whether to keep single shots. Mostly empty histograms would split a run into more jobs."""
        measure = self.measure
        if not (1 < self.bits <= limits.MEASURED_QUBITS and reads_bit_strings(measure)):
            return False
        if self._executions > max(FEW_EXECUTIONS, 2**self.bits):
            return False
        splits_jobs = self._histograms * 2**self.bits * (rounds + 1) > JOB_CELLS
        if not measure.test.pairwise:  # only single shots show how a qubit's rounds are correlated
            return rounds > 1 or splits_jobs
        return rounds > 1 and measure.rounds == "auto" and self.bits >= LEAST_WIDE_BITS and splits_jobs

    @property
    def _histograms(self) -> int:
        return self.rows * len(self.measure.zne_scales) * self.tiles

    @property
    def _executions(self) -> float:
        """Of one row, at most."""
        if budget := self.measure.qpu_seconds:
            return budget / (self.rows * len(self.measure.zne_scales) * USUAL_REP_DELAY_MICROSECONDS * 1e-6)
        return self.measure.shots
