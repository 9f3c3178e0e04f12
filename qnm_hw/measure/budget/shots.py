"""How many shots each entry gets, and how they split into jobs within the service's limits."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import derived_seed
from qnm_hw.measure.budget.cost import JOB_OVERHEAD_SECONDS
from qnm_hw.work import CALIBRATION_VALUES, Piece, Pub, Setup

JOB_EXECUTIONS = 10_000_000
JOB_SECONDS = 3_600  # the service allows three hours; the rest is margin
JOB_VALUES = 2_000_000  # 16 MB of parameter values, against a payload limit of 64 MB
JOB_CELLS = 20_000_000
JOB_ROWS = 100_000
MOST_SHOTS = 100_000
CALIBRATION_SHARE = 0.02
LEAST_CALIBRATION_SHOTS = 512  # for each of its two states
# Under a budget scale 1 runs three times as often as the others: that is about the ratio of its
# weight in a linear extrapolation, and the raw and readout rows rest on it alone.
BASE_SCALE_REPEATS = 3


@dataclass(frozen=True)
class Schedule:
    """Jobs have one shot count, so an entry that needs more shots takes several slots.

    A slot is one row of values, run at every noise scale.
    """

    setup: Setup
    columns: int
    budgeted: bool
    shots: int = 0
    slots: int = 0

    @property
    def scale_repeats(self) -> list[int]:
        folded = len(self.setup.templates) - 1
        return [BASE_SCALE_REPEATS if self.budgeted and folded else 1] + [1] * folded

    def calibration_rows(self, slots: int) -> int:
        if self.setup.calibration is None:
            return 0
        share = CALIBRATION_SHARE * slots * sum(self.scale_repeats) / 2
        return 2 * ceil(max(share, 2, LEAST_CALIBRATION_SHOTS / self.shots))

    def job_rows(self, slots: int) -> int:
        return slots * sum(self.scale_repeats) + self.calibration_rows(slots)

    def job_seconds(self, slots: int) -> float:
        if not self.shots:
            return 0.0
        each = sum(n * t.seconds for n, t in zip(self.scale_repeats, self.setup.templates, strict=True))
        calibration = self.setup.calibration.seconds if self.setup.calibration else 0.0
        return JOB_OVERHEAD_SECONDS + self.shots * (slots * each + self.calibration_rows(slots) * calibration)

    @property
    def row_cells(self) -> int:
        return self.setup.templates[0].tiles * 2 ** self.setup.templates[0].bits

    def job_sizes(self) -> dict[int, int]:
        """How many jobs there are of each size. Sizes differ by one slot at most."""
        if not self.slots:
            return {}
        rows = min(
            JOB_ROWS,
            JOB_EXECUTIONS // max(self.shots, 1),
            JOB_VALUES // self.columns,
            JOB_CELLS // self.row_cells,
        )
        too_large = bisect_left(
            range(JOB_ROWS + 1),
            True,
            key=lambda n: self.job_rows(n) > rows or self.job_seconds(n) > JOB_SECONDS,
        )
        jobs = ceil(self.slots / max(too_large - 1, 1))
        size, larger = divmod(self.slots, jobs)
        return {size + 1: larger, size: jobs - larger}

    @property
    def jobs(self) -> int:
        return sum(self.job_sizes().values())

    @property
    def rows(self) -> int:
        return sum(jobs * self.job_rows(size) for size, jobs in self.job_sizes().items())

    @property
    def seconds(self) -> float:
        return sum(jobs * self.job_seconds(size) for size, jobs in self.job_sizes().items())

    def holding(self, shots: int, slots: int) -> "Schedule":
        """The schedule for these slots, each cut into equal parts if it is too long for one job."""
        slowest = max(template.seconds for template in self.setup.templates)
        most = min(MOST_SHOTS, int(JOB_SECONDS / slowest / (sum(self.scale_repeats) + 4)))
        parts = max(ceil(shots / most), 1)
        return replace(self, shots=ceil(shots / parts), slots=slots * parts)

    def affordable_shots(self, slots: int, seconds: float, most: int = 2**40) -> int:
        return bisect_left(range(1, most + 1), True, key=lambda n: self.holding(n, slots).seconds > seconds)


@dataclass(frozen=True, eq=False)
class Allocation:
    schedule: Schedule
    repeats: np.ndarray  # slots for each entry
    entry_shots: int  # at scale 1, for an entry of weight 1, earlier measurements included

    def pieces(self, rows: np.ndarray, seed: int) -> Iterator[Piece]:
        """Entries are shuffled, so that drift cannot follow the order of the samples."""
        schedule, setup = self.schedule, self.schedule.setup
        rng = np.random.default_rng(seed)
        slots = rng.permutation(np.repeat(np.arange(len(rows)), self.repeats))
        sizes = [size for size, jobs in schedule.job_sizes().items() for _ in range(jobs)]
        for number, (size, end) in enumerate(zip(sizes, np.cumsum(sizes), strict=True)):
            pubs = [
                Pub(template, rows[rng.permutation(np.tile(slots[end - size : end], repeats))])
                for template, repeats in zip(setup.templates, schedule.scale_repeats, strict=True)
            ]
            if setup.calibration:
                pubs.append(
                    Pub(
                        setup.calibration,
                        np.tile(CALIBRATION_VALUES, (schedule.calibration_rows(size) // 2, 1)),
                    )
                )
            # Shuffled too, so that drift within jobs does not add up to a trend with the noise scale.
            order = rng.permutation(len(pubs))
            yield Piece(
                tuple(pubs[k] for k in order),
                schedule.shots,
                derived_seed(seed, number),
                schedule.job_seconds(size),
            )


def allocate(
    setup: Setup,
    columns: int,
    weights: np.ndarray,
    held: np.ndarray,
    shots: int,
    budget: float | None,
    spent: float,
) -> Allocation:
    """Plan the shots that are missing.

    An entry should have `weights` times as many shots as the plainest one, and holds `held` at scale 1.
    `shots` applies when there is no `budget`; 0 asks for exact probabilities. `spent` is the part of the
    budget that earlier runs used.
    """
    empty = Schedule(setup, columns, budgeted=budget is not None)
    if budget is not None:
        shots = empty.affordable_shots(int(weights.sum()), budget)
        if not shots:
            least = ceil(empty.holding(1, int(weights.sum())).seconds)
            raise InputError(
                f"measure.qpu_seconds: {budget:g} s does not buy one shot for {len(weights):,} entries. "
                f'Give at least {least} s, or use design = "landmarks" or fewer samples.'
            )
    base = empty.scale_repeats[0]
    missing = np.maximum(max(shots, 1) - held / base / weights, 0)
    # The slot is as large as the smallest common shortfall, but no entry takes very many.
    short = missing[missing > 0]
    unit = max(ceil(np.quantile(short, 0.05, method="lower")), ceil(short.max() / 16)) if len(short) else 1
    repeats = np.rint(missing * weights / unit).astype(np.int64)
    if budget is not None:
        # New entries may cost up to the whole budget; a top-up gets what is left of it.
        available = budget if (held == 0).any() else budget - spent
        unit = empty.affordable_shots(int(repeats.sum()), available, most=unit)
        repeats *= unit > 0
    slots = int(repeats.sum())
    schedule = empty.holding(unit if shots else 0, slots)
    _check_size(schedule)
    return Allocation(schedule, repeats * (schedule.slots // max(slots, 1)), shots * base)


def _check_size(schedule: Schedule) -> None:
    numbers = schedule.rows * (schedule.row_cells + schedule.columns)
    if numbers > limits.STORED_NUMBERS or schedule.jobs > limits.JOBS:
        raise InputError(
            f"The run would take {schedule.jobs:,} jobs and store {numbers:,} numbers; the limits are "
            f"{limits.JOBS:,} and {limits.STORED_NUMBERS:,}. "
            'Use design = "landmarks", or fewer samples, shots, tiles or scales.'
        )
