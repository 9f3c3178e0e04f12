"""How many shots each entry gets, and how they split into jobs within the service's limits."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from weakref import WeakKeyDictionary

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.hashing import derived_seed
from qnm_hw.measure.budget.cost import USUAL_TARIFF, Tariff
from qnm_hw.measure.budget.margins import (
    JOB_BITS,
    JOB_EXECUTIONS,
    JOB_GATES,
    JOB_INSTRUCTIONS,
    JOB_VALUES,
    LONGEST_JOB_SECONDS,
    control_instructions,
)
from qnm_hw.measure.budget.twirls import Twirls, request_gates
from qnm_hw.spec import Measure
from qnm_hw.work import CALIBRATION_VALUES, Piece, Pub, Setup, Template, in_rounds

JOB_SECONDS = LONGEST_JOB_SECONDS // 3  # the rest is margin
# These keep a job's counts within about 1 GB of memory.
JOB_ROWS = 100_000
JOB_CELLS = 20_000_000
MOST_SHOTS = 100_000  # the devices' `max_shots`

CALIBRATION_SHARE = 0.02  # of a job; its error is then a fifth of an entry's in a job of 1,000 entries
LEAST_CALIBRATION_SHOTS = 512  # for each of its two states, counting every round
ANCHOR_SHARE = 0.04  # of a job's slots
# Under a large budget scale 1 runs three times as often as the others: that is about the ratio of its
# weight in a linear extrapolation, and the raw and readout rows rest on it alone.
BASE_SCALE_REPEATS = 3
# Each repeat is a circuit, which costs as much as six executions. With fewer shots than this it does not pay.
LEAST_SHOTS_TO_REPEAT = 32


@dataclass(frozen=True)
class Schedule:
    """The size and cost of the jobs that run `slots` slots at `shots` shots each.

    A slot is one row of values, run at every noise scale. All rows of a job have the same shots, so an
    entry that needs more takes several slots.
    """

    setup: Setup
    columns: int
    budgeted: bool  # whether scale 1 runs `BASE_SCALE_REPEATS` times in a slot
    measure: Measure
    shots: int = 0
    slots: int = 0
    tariff: Tariff = USUAL_TARIFF

    @property
    def scale_repeats(self) -> list[int]:
        """How often a slot runs each template."""
        first, *others = self.setup.templates
        folded = any(template.scale != first.scale for template in others)
        return [BASE_SCALE_REPEATS if self.budgeted and folded else 1] + [1] * len(others)

    @property
    def templates(self) -> list[Template]:
        """All that a job runs."""
        return [*self.setup.templates, *filter(None, [self.setup.calibration])]

    @cached_property
    def twirls(self) -> int:
        """How many circuits share each row's shots."""
        twirled = self.measure.twirls and self.setup.calibration
        return Twirls.of(self.templates, self.shots).each_row if twirled else 1

    def anchor_copies(self, slots: int) -> int:
        """How many slots each anchor takes in a job of this size. A small job cannot afford one."""
        if self.setup.anchors is None:
            return 0
        return int(ANCHOR_SHARE * slots / len(self.setup.anchors.values) + 0.75)

    def rows_by_template(self, slots: int) -> dict[Template, int]:
        """The rows of a job of this size, with its anchors and its readout calibration."""
        setup = self.setup
        if setup.anchors:
            slots += self.anchor_copies(slots) * len(setup.anchors.values)
        rows = {t: slots * repeats for t, repeats in zip(setup.templates, self.scale_repeats, strict=True)}
        if setup.calibration:
            least = LEAST_CALIBRATION_SHOTS / max(self.shots, 1) / setup.calibration.rounds
            rows[setup.calibration] = 2 * ceil(max(CALIBRATION_SHARE * sum(rows.values()) / 2, 2, least))
        return rows

    def job_rows(self, slots: int) -> int:
        return sum(self.rows_by_template(slots).values())

    def job_seconds(self, slots: int) -> float:
        if not self.shots:
            return 0.0
        rows = self.rows_by_template(slots)
        executing = self.shots * sum(count * template.seconds for template, count in rows.items())
        return self.tariff.seconds(self.twirls * sum(rows.values()), executing)

    def job_instructions(self, slots: int) -> int:
        """Control instructions on the busiest qubit. A simulator without a device has no such limit."""
        if self.setup.calibration is None:
            return 0
        options = self.measure.twirls, self.measure.dynamical_decoupling
        rows = self.rows_by_template(slots)
        return self.twirls * sum(
            count * _instructions(template, *options) for template, count in rows.items()
        )

    @property
    def row_cells(self) -> int:
        """How many histogram cells a row stores. With several rounds, each has its own beside their sum."""
        template = self.setup.templates[0]
        copies = 1 if template.rounds == 1 else template.rounds + 1
        return copies * template.tiles * template.cells

    def fits_one_job(self, slots: int) -> bool:
        rows = self.job_rows(slots)
        return (
            rows <= JOB_ROWS
            and rows * self.columns * self.twirls <= JOB_VALUES
            and rows * self.row_cells <= JOB_CELLS
            and rows * self.shots <= JOB_EXECUTIONS
            and rows * self.shots * self.setup.templates[0].register_bits <= JOB_BITS
            and self.job_seconds(slots) <= JOB_SECONDS
            and self.job_instructions(slots) <= JOB_INSTRUCTIONS
        )

    def job_sizes(self) -> dict[int, int]:
        """How many jobs there are of each size. Sizes differ by one slot at most."""
        if not self.slots:
            return {}
        most = bisect_left(
            range(1, min(self.slots, JOB_ROWS) + 1), True, key=lambda n: not self.fits_one_job(n)
        )
        jobs = ceil(self.slots / max(most, 1))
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
        """The schedule for these slots, each cut into equal parts if it is too large for one job."""
        templates = self.setup.templates
        least_rows = sum(self.scale_repeats) + 2 * len(CALIBRATION_VALUES)
        most = min(
            MOST_SHOTS,
            int(JOB_SECONDS / max(template.seconds for template in templates) / (least_rows + 1)),
            JOB_BITS // (templates[0].register_bits * least_rows),
        )
        parts = max(ceil(shots / most), 1)
        return replace(self, shots=ceil(shots / parts), slots=slots * parts)

    def affordable_shots(self, slots: int, seconds: float, most: int = 2**40) -> int:
        """The most shots that these slots can have for the time, and that their twirls share evenly."""
        shots = bisect_left(range(1, most + 1), True, key=lambda n: self.holding(n, slots).seconds > seconds)
        held = self.holding(shots, slots)
        return shots - held.shots % held.twirls


# Counting is slow, and a plan asks many times. A probe has hundreds of templates, so none is ever evicted.
_counted: WeakKeyDictionary[Template, dict[tuple[bool, bool], int]] = WeakKeyDictionary()


def _instructions(template: Template, twirled: bool, decoupled: bool) -> int:
    """Count a template's control instructions. Every round after the first adds as many as the second."""
    known = _counted.setdefault(template, {})
    if (twirled, decoupled) not in known:
        count = control_instructions(template.one_round, twirled, decoupled)
        if template.rounds > 1:
            each = control_instructions(in_rounds(template.one_round, 2), twirled, decoupled) - count
            count += (template.rounds - 1) * each
        known[twirled, decoupled] = count
    return known[twirled, decoupled]


@dataclass(frozen=True, eq=False)
class Allocation:
    """A schedule, and how its slots are shared among the entries."""

    schedule: Schedule
    repeats: np.ndarray  # slots for each entry
    entry_shots: int  # at scale 1, for an entry of weight 1, earlier measurements included

    def pieces(self, rows: np.ndarray, seed: int) -> Iterator[Piece]:
        """Deal the entries' rows out to jobs. They are shuffled, so that drift cannot follow their order."""
        schedule = self.schedule
        rng = np.random.default_rng(seed)
        slots = rng.permutation(np.repeat(np.arange(len(rows)), self.repeats))
        sizes = [size for size, jobs in schedule.job_sizes().items() for _ in range(jobs)]
        for number, (size, end) in enumerate(zip(sizes, np.cumsum(sizes), strict=True)):
            pubs = self._pubs(rows[slots[end - size : end]], rng)
            # Shuffled too, so that drift within jobs does not add up to a trend with the noise scale.
            shuffled = tuple(pubs[k] for k in rng.permutation(len(pubs)))
            yield Piece(shuffled, schedule.shots, derived_seed(seed, number), schedule.job_seconds(size))

    def _pubs(self, entries: np.ndarray, rng: np.random.Generator) -> list[Pub]:
        schedule, setup = self.schedule, self.schedule.setup
        slots = entries
        if setup.anchors:
            anchors = setup.anchors.rows(schedule.columns)
            slots = np.vstack([entries, np.tile(anchors, (schedule.anchor_copies(len(entries)), 1))])
        pubs = [
            Pub(template, slots[rng.permutation(np.tile(np.arange(len(slots)), repeats))])
            for template, repeats in zip(setup.templates, schedule.scale_repeats, strict=True)
        ]
        if setup.calibration:
            rows = schedule.rows_by_template(len(entries))[setup.calibration]
            pubs.append(Pub(setup.calibration, np.tile(CALIBRATION_VALUES, (rows // 2, 1))))
        return pubs


def allocate(
    setup: Setup,
    columns: int,
    weights: np.ndarray,
    held: np.ndarray,
    shots: int,
    budget: float | None,
    spent: float,
    measure: Measure,
    tariff: Tariff = USUAL_TARIFF,
) -> Allocation:
    """Plan the shots that are missing.

    Args:
        setup: The templates to run.
        columns: The length of a row of values.
        weights: How many times the plainest entry's shots each entry should have.
        held: The shots at scale 1 that each entry has already.
        shots: For the plainest entry at scale 1, where there is no `budget`. 0 asks for exact probabilities.
        budget: The QPU seconds that all entries may take together.
        spent: The part of the budget that earlier runs used.
        measure: The job's settings. If they have a budget, the scales share the shots as under one.
        tariff: What the device bills.

    Raises:
        InputError: The budget buys nothing, or the run would be too large to store.
    """
    empty = Schedule(setup, columns, budgeted=True, measure=measure, tariff=tariff)
    if budget is None:
        under_budget = measure.qpu_seconds is not None
        empty = replace(empty, budgeted=under_budget and shots >= BASE_SCALE_REPEATS * LEAST_SHOTS_TO_REPEAT)
        shots //= empty.scale_repeats[0]
    else:
        empty, shots = _spending(empty, weights, budget)
        if not shots and held.all():
            return Allocation(empty, np.zeros(len(weights), dtype=np.int64), 0)
        if not shots:
            raise InputError(
                f"measure.qpu_seconds: {budget:g} s does not buy one shot for {len(weights):,} entries. "
                f"Give at least {ceil(empty.holding(1, int(weights.sum())).seconds)} s, or use "
                'design = "landmarks", zne_scales = [1] or fewer samples.'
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
        if not unit:
            repeats[:] = 0
    slots = int(repeats.sum())
    schedule = empty.holding(unit if shots else 0, slots)
    _check_size(schedule)
    return Allocation(schedule, repeats * (schedule.slots // max(slots, 1)), shots * base)


def _spending(empty: Schedule, weights: np.ndarray, budget: float) -> tuple[Schedule, int]:
    """How to share a budget among the scales, and the shots of a slot that it then buys."""
    slots = int(weights.sum())
    shots = empty.affordable_shots(slots, budget)
    if shots < LEAST_SHOTS_TO_REPEAT:
        empty = replace(empty, budgeted=False)
        shots = empty.affordable_shots(slots, budget)
    return empty, shots


def _check_size(schedule: Schedule) -> None:
    """Refuse a schedule whose smallest job is too large to send, or whose counts are too many to store."""
    if schedule.slots and not schedule.setup.simulated:
        gates = request_gates(schedule.templates, schedule.measure.twirls)
        if gates > JOB_GATES:
            raise InputError(
                f"The circuits of one entry hold {gates:,} gates, and a request may have {JOB_GATES:,}. "
                'Use rounds = "auto", fewer tiles, smaller zne_scales or a shorter circuit.'
            )
    if schedule.slots and schedule.job_instructions(1) > JOB_INSTRUCTIONS:
        raise InputError(
            f"One entry needs {schedule.job_instructions(1):,} control instructions on a qubit, and a job "
            f"may have {JOB_INSTRUCTIONS:,}. Use fewer rounds, smaller zne_scales or a shorter circuit."
        )
    cells, template = schedule.row_cells, schedule.setup.templates[0]
    if schedule.measure.rounds == "auto":  # they were fitted to the setup's first run
        cells = template.tiles * template.cells
    numbers = schedule.rows * (cells + schedule.columns)
    if numbers > limits.STORED_NUMBERS or schedule.jobs > limits.JOBS:
        raise InputError(
            f"The run would take {schedule.jobs:,} jobs and store {numbers:,} numbers; the limits are "
            f"{limits.JOBS:,} and {limits.STORED_NUMBERS:,}. "
            'Use design = "landmarks", or fewer samples, shots, tiles, rounds or scales.'
        )
