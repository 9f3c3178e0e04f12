"""`qnm probe`: measure a device's idle qubits through the job manager, and estimate their memory."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.experiments.base import Experiment, Overrides, Report
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.manager import finish
from qnm_hw.measure.measuring import store_request
from qnm_hw.measure.planning import Plan, make_plan
from qnm_hw.measure.request import MeasuredCircuit, Request
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.process.curve_files import KET_MARKS
from qnm_hw.process.probe_circuits import (
    NEIGHBOUR_STATES,
    SETTINGS,
    TIMES,
    WINDOW_US,
    ProbeDesign,
    ramsey_circuit,
)
from qnm_hw.process.probe_result import ProbeResult
from qnm_hw.spec import Measure, validated
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import RunInfo, RunRecord

QPU_SECONDS = 28.0  # about 190 shots for each circuit of a Heron, and a bill under 30 s
_LEAST_QPU_SECONDS = 4.0  # a job's overhead takes more than half of this


class ProbeOptions(TypedDict, total=False):
    """What a probe measures. The last five are the job file's keys of the same names."""

    qubits: Iterable[int] | None  # by default, all that work
    neighbours: str  # "0" rests them; "+" puts them on the equator, which shows ZZ
    window_us: float | None  # the longest delay
    times: int | None  # how many delays
    shots: int | None
    qpu_seconds: float | None
    max_qpu_seconds: float | None
    account: str | None
    instance: str | None


def plan_probe(
    backend: str = "fake_fez",
    db: str | Path = DEFAULT_PATH,
    *,
    new: bool = False,
    require_hardware: bool = False,
    **options: Unpack[ProbeOptions],
) -> PlanSummary:
    """Work out what `probe` would cost with the same arguments. Nothing is submitted or stored."""
    return _plan(backend, db, Controls(new=new, require_hardware=require_hardware), options).summary()


def probe(
    backend: str = "fake_fez",
    db: str | Path = DEFAULT_PATH,
    *,
    new: bool = False,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    detach: bool = False,
    require_hardware: bool = False,
    **options: Unpack[ProbeOptions],
) -> ProbeResult:
    """Measure the coherence of idle qubits in one job, and estimate how non-Markovian each is.

    Args:
        backend: A device, `least_busy`, or a `fake_*` model of a device.
        db: The database that keeps the counts.
        new: Measure again, although this probe is stored.
        yes: Spend the estimated QPU time without asking.
        confirm: Asked with the plan otherwise, before anything is sent.
        detach: Submit the job, and leave collecting it to `resume`.
        require_hardware: Fail rather than simulate when there is no account.
        options: `qubits`, `neighbours`, `window_us`, `times`, `shots` or `qpu_seconds`, `max_qpu_seconds`,
            `account` and `instance`; see docs/process.md.

    Returns:
        An estimate for each qubit, and the qubits to avoid. After a detach it holds none yet.

    Raises:
        InputError: An option is faulty, or the probe would not fit into one job.
        QnmError: The cost was not confirmed or passes the cap, or the job cannot go on.
    """
    controls = Controls(new=new, yes=yes, confirm=confirm, detach=detach, require_hardware=require_hardware)
    plan = _plan(backend, db, controls, options)
    source = plan.request.source
    run = finish(source.db, store_request(plan.request, plan), source.measure, controls)
    return ProbeResult.load(source.db, run)


class ProbeExperiment(Experiment):
    """Ramsey experiments on a device's idle qubits."""

    def request(self, backend: str, db: str | Path, controls: Controls, options: ProbeOptions) -> Request:
        if unknown := sorted(options.keys() - ProbeOptions.__annotations__.keys()):
            raise InputError(
                f"A probe has no option {unknown[0]!r}. Use: {', '.join(ProbeOptions.__annotations__)}."
            )
        neighbours = str(options.get("neighbours", "0"))
        neighbours = NEIGHBOUR_STATES.get(neighbours.strip(KET_MARKS).lower(), neighbours)
        window_us, times = options.get("window_us"), options.get("times")
        if window_us == WINDOW_US and neighbours == "0":  # a default that is written out buys nothing again
            window_us = None
        design = ProbeDesign(
            window_us and float(window_us), TIMES if times is None else int(times), neighbours
        )
        measure = _measure(backend, options)
        circuit = ramsey_circuit(0)
        circuit.measure_all()
        # The budget is in the key, so that a larger one measures afresh and is not pooled with an older job.
        variant = ["probe", asdict(design), measure.qpu_seconds]
        source = MeasuredCircuit.open(
            Database(db), circuit, measure, 0, controls, variant=variant, compiler=design.compile
        )
        record = RunRecord("probe", "probe", 0, {"probe": asdict(design)}, {})
        return Request(source, np.array(list(SETTINGS))[:, None], record, span=None)

    def result(self, db: Database, run: RunInfo, learn: bool) -> ProbeResult:
        return ProbeResult.load(db, run)

    def columns(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, object]:
        counts = ProbeResult.load(db, run).counts
        assert counts is not None
        return dict(counts.items())

    def report(self, db: Database, run: RunInfo, overrides: Overrides) -> Report:
        result = ProbeResult.load(db, run)
        return Report(["probe"], result.summary, result.sections())


PROBE = ProbeExperiment()


def _plan(backend: str, db: str | Path, controls: Controls, options: ProbeOptions) -> Plan:
    plan = make_plan(PROBE.request(backend, db, controls, options))
    if (jobs := plan.summary().jobs) > 1:
        raise InputError(
            f"This probe would take {jobs} jobs, and a qubit's beat changes from one job to the next. "
            "Use fewer shots, QPU seconds, times or qubits."
        )
    return plan


def _measure(backend: str, options: ProbeOptions) -> Measure:
    """No folding, twirling or decoupling: they would change what an idle qubit does."""
    given = {
        key: value for key, value in options.items() if value is not None and key in Measure.model_fields
    }
    if (qubits := options.get("qubits")) is not None:
        given["qubits"] = sorted(set(np.array(list(qubits)).tolist()))
    if "shots" not in given:
        given.setdefault("qpu_seconds", QPU_SECONDS)
    measure = validated(Measure, {"backend": backend, "zne_scales": [1], **given})
    if measure.qpu_seconds and measure.qpu_seconds < _LEAST_QPU_SECONDS:
        raise InputError(f"--qpu-seconds is {measure.qpu_seconds:g}. Give at least {_LEAST_QPU_SECONDS:g}.")
    return measure
