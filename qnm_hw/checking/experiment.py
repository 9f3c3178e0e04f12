"""Plan and run a check through the job manager."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qnm_hw.checking.circuits import ROWS, compile_check, overlap_circuit
from qnm_hw.checking.result import CheckResult
from qnm_hw.errors import QnmError
from qnm_hw.experiments.base import Experiment, Overrides, Report
from qnm_hw.measure.arguments import given_options
from qnm_hw.measure.backend_objects import described
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.findings import CHECK_KIND, CHECK_SECONDS
from qnm_hw.measure.manager import finish
from qnm_hw.measure.measuring import store_request
from qnm_hw.measure.planning import Plan, make_plan
from qnm_hw.measure.request import MeasuredCircuit, Request
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Measure
from qnm_hw.spec.arguments import table_from
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import RunInfo, RunRecord, find_run

ESTIMATED_SECONDS = 7.0  # the longest job whose margin fits under a cap of `CHECK_SECONDS`
# With so few shots, the circuits cost as much as the executions, and the bill shows both.
SHOTS = 5
LEAST_REPEATS, MOST_REPEATS = 8, 200  # of each row
MEASURE_KEYS = ("tile_gap", "max_qpu_seconds", "account", "instance")  # those that a check takes


def plan_check(
    backend: object = "fake_fez",
    db: str | Path = DEFAULT_PATH,
    *,
    new: bool = False,
    require_hardware: bool = False,
    **options: Any,
) -> PlanSummary:
    """Work out what `check` would cost with the same arguments. Nothing is submitted or stored."""
    return _plan(backend, db, Controls(new=new, require_hardware=require_hardware), options).summary()


def check(
    backend: object = "fake_fez",
    db: str | Path = DEFAULT_PATH,
    *,
    new: bool = False,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    detach: bool = False,
    require_hardware: bool = False,
    **options: Any,
) -> CheckResult:
    """Measure a device's reset error, leakage, crosstalk between tiles and bill, in one short job.

    Args:
        backend: A device, `least_busy`, or a `fake_*` model of a device; by name or as Qiskit's object.
        db: The database that keeps the counts. Later plans in it use the findings.
        new: Measure again, although this check is stored.
        yes: Spend the estimated QPU time without asking.
        confirm: Asked with the plan otherwise, before anything is sent.
        detach: Submit the job, and leave collecting it to `resume`.
        require_hardware: Fail rather than simulate when there is no account.
        options: The job file's `tile_gap`, `max_qpu_seconds` (here 15 by default), `account` and `instance`.

    Raises:
        InputError: An option is faulty.
        QnmError: The cost was not confirmed or passes the cap, or the job cannot go on.
    """
    controls = Controls(new=new, yes=yes, confirm=confirm, detach=detach, require_hardware=require_hardware)
    plan = _plan(backend, db, controls, options)
    source = plan.request.source
    run = store_request(plan.request, plan)
    was_stopped = CheckResult.load(source.db, run).passed is False
    try:
        run = finish(source.db, run, source.measure, controls)
    except QnmError:
        # A job that has just run into its time limit has shown that the bill fails.
        run = find_run(source.db, run.id)
        if was_stopped or CheckResult.load(source.db, run).passed is None:
            raise
    return CheckResult.load(source.db, run)


class CheckExperiment(Experiment):
    """Measures a device's reset error, leakage and crosstalk."""

    def request(
        self, backend: object, db: str | Path, controls: Controls, options: Mapping[str, Any]
    ) -> Request:
        given = given_options("check", options, MEASURE_KEYS)
        named, model = described(backend)
        fixed = {"tiles": "auto", "rounds": "auto", "shots": SHOTS, "zne_scales": [1]}
        measure = table_from(Measure, {"max_qpu_seconds": CHECK_SECONDS, **fixed, **given, **named})
        circuit = overlap_circuit(measure)
        source = MeasuredCircuit.open(
            Database(db),
            circuit,
            measure,
            0,
            controls,
            backend=model,
            variant=CHECK_KIND,
            compiler=compile_check,
        )
        record = RunRecord(CHECK_KIND, CHECK_KIND, 0, {}, {})
        return Request(source, ROWS, record, weights=np.full(len(ROWS), LEAST_REPEATS), span=None)

    def result(self, db: Database, run: RunInfo, learn: bool) -> CheckResult:
        return CheckResult.load(db, run)

    def columns(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, object]:
        found = CheckResult.load(db, run).as_json()
        names = [name for name in ("reset_error", "leakage", "crosstalk") if found[name]]
        return {
            "quantity": names,
            "value": [found[name]["value"] for name in names],
            "low": [found[name]["interval"][0] for name in names],
            "high": [found[name]["interval"][1] for name in names],
        }

    def report(self, db: Database, run: RunInfo, overrides: Overrides) -> Report:
        from qnm_hw.report.page import Section  # it imports matplotlib

        result = CheckResult.load(db, run)
        return Report(
            [CHECK_KIND], " ".join(result.verdict), [Section(CHECK_KIND, "The check", tables=result.tables())]
        )


CHECK = CheckExperiment()


def _plan(backend: object, db: str | Path, controls: Controls, options: Mapping[str, Any]) -> Plan:
    """Repeat the rows as often as one short job allows. A first plan finds the device's timings."""
    request = CHECK.request(backend, db, controls, options)
    plan = make_plan(request)
    if plan.purchase is None:
        return plan
    schedule, repeats = plan.purchase.allocation.schedule, range(LEAST_REPEATS, MOST_REPEATS + 1)

    def is_too_many(count: int) -> bool:
        slots = count * len(ROWS)
        return schedule.job_seconds(slots) > ESTIMATED_SECONDS or not schedule.fits_one_job(slots)

    fitting = bisect_left(repeats, True, key=is_too_many)
    return make_plan(replace(request, weights=np.full(len(ROWS), repeats[max(fitting - 1, 0)])))
