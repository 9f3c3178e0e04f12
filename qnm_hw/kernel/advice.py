"""What the plan of a kernel adds to its cost: cheaper settings, and the shots that fit a budget."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import ceil

from qnm_hw import limits
from qnm_hw.errors import QnmError
from qnm_hw.kernel.foresight import can_foresee
from qnm_hw.kernel.measured import MeasuredKernel
from qnm_hw.measure.backends import IDEAL
from qnm_hw.measure.planning import Plan, make_plan
from qnm_hw.measure.request import Compiled, Request
from qnm_hw.measure.summary import Affordable, PlanSummary, Saving
from qnm_hw.spec import Measure, validated

RequestOf = Callable[[MeasuredKernel], Request]  # the same samples, under another kernel's settings

SEVERAL_TIMES = 3  # a saving that is worth naming
LEAST_SECONDS = 60.0  # of a plan that is worth making cheaper
_THRIFTY = {"design": "landmarks", "tiles": "auto", "rounds": "auto"}


def cheaper_plan(kernel: MeasuredKernel, request_of: RequestOf, plan: Plan) -> tuple[Saving, Plan] | None:
    """Plan the same shots with landmarks, tiles and rounds. None unless that is several times cheaper."""
    summary, measure, defaults = plan.summary(), kernel.source.measure, Measure()
    if not plan.purchase or summary.qpu_seconds < LEAST_SECONDS:
        return None
    settings = {
        key: value for key, value in _THRIFTY.items() if getattr(measure, key) == getattr(defaults, key)
    }
    if summary.backend in IDEAL:  # no chip to fill, and no wait between executions to save
        settings = {key: value for key, value in settings.items() if key == "design"}
    without_landmarks = {key: value for key, value in settings.items() if key != "design"}
    candidates = [without_landmarks]
    if "design" in settings and measure.test.pairwise and can_foresee(kernel.family):
        candidates.insert(0, settings)
    for changes in filter(None, candidates):
        try:
            cheaper = _with_same_shots(kernel, request_of, changes, summary.entry_shots)
        except QnmError:  # the landmarks would be too few, or the run too large
            continue
        if SEVERAL_TIMES * (seconds := cheaper.summary().qpu_seconds) <= summary.qpu_seconds:
            return Saving(changes, seconds, cheaper.request.source.measure.shots), cheaper
    return None


def _replanned(
    kernel: MeasuredKernel,
    request_of: RequestOf,
    changes: Mapping[str, object],
    pinned: Compiled | None = None,
) -> Plan:
    """Plan other `[measure]` keys as if nothing were stored. Only a `pinned` plan runs `before_buying`."""
    source = kernel.source
    table = {key: value for key, value in source.measure.as_json().items() if key != "qpu_seconds"}
    measure, controls = validated(Measure, {**table, **changes}), replace(source.controls, new=True)
    request = request_of(
        replace(kernel, source=replace(source, measure=measure, controls=controls, pinned=pinned))
    )
    return make_plan(request if pinned else replace(request, before_buying=None))


def _with_same_shots(
    kernel: MeasuredKernel, request_of: RequestOf, settings: dict[str, str], entry_shots: int
) -> Plan:
    """Plan these settings with `entry_shots` for each entry, shared among the tiles and rounds they get."""

    def suited_to(compiled: Compiled) -> dict[str, object]:
        template = compiled.setup.templates[0]
        return {**settings, "shots": ceil(entry_shots / (template.tiles * template.rounds))}

    compiled = _replanned(kernel, request_of, {**settings, "shots": 1}).compiled
    if compiled.setup.templates[0].description:  # the storage limit may allow fewer rounds at more shots
        compiled = _replanned(kernel, request_of, suited_to(compiled)).compiled
    return _replanned(kernel, request_of, suited_to(compiled), compiled)


def affordable(
    kernel: MeasuredKernel,
    request_of: RequestOf,
    plan: Plan,
    settings: dict[str, str],
    seconds: float,
    is_cap: bool,
) -> Affordable:
    """Find the most shots that take these QPU seconds. A cap must hold its margin too.

    `plan` is that of the kernel with `settings` in place of its own.
    """
    shots = _most_shots(plan, seconds, is_cap)
    if plan.request.source.measure.rounds == "auto" and not plan.compiled.id:  # they depend on the shots
        plan = _replanned(kernel, request_of, {**settings, "shots": max(shots, 1)})
        shots = _most_shots(plan, seconds, is_cap)
    template = plan.compiled.setup.templates[0]
    return Affordable(seconds, settings, shots, shots * template.tiles * template.rounds)


def _most_shots(plan: Plan, seconds: float, is_cap: bool) -> int:
    assert plan.purchase and plan.request.weights is not None
    schedule, slots = plan.purchase.allocation.schedule, int(plan.request.weights.sum())
    nothing = PlanSummary.of(schedule.setup, seconds, None, [])

    def costs_too_much(shots: int) -> bool:
        cost = nothing.plus(schedule.holding(shots, slots))
        return (cost.least_cap if is_cap else cost.qpu_seconds) > seconds

    shots = bisect_left(range(1, limits.SHOTS + 1), True, key=costs_too_much)
    return shots - shots % schedule.holding(shots, slots).twirls
