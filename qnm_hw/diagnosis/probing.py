"""`qnm probe`: measure a device's idle qubits through the job manager, and diagnose their memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qnm_hw.device import Device
from qnm_hw.diagnosis.changes import ProbeComparison, compare_probes
from qnm_hw.diagnosis.circuits import compile_probe, sequence_circuit
from qnm_hw.diagnosis.counts import SETTINGS, load_counts
from qnm_hw.diagnosis.result import ProbeResult
from qnm_hw.errors import InputError
from qnm_hw.experiments.base import Experiment, Overrides, Report
from qnm_hw.measure.arguments import given_options
from qnm_hw.measure.backend_objects import described
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.measuring import measure_plan
from qnm_hw.measure.offline.calibration import device_with_memory
from qnm_hw.measure.planning import Plan, make_plan
from qnm_hw.measure.request import MeasuredCircuit, Request
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.spec import Measure, Probe, validated
from qnm_hw.spec.probe import MEASURE_KEYS, WINDOW_US
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import RunInfo, RunRecord

QPU_SECONDS = 28.0  # about 110 shots for each circuit of a Heron, with room for the bill to stay under 30 s
_BASE_SECONDS = 14.0  # a few qubits get this by default, and a second for each
_LEAST_QPU_SECONDS = 6.0  # the job and its circuits cost over 4 s before the first shot


def plan_probe(
    backend: object = "fake_fez",
    db: str | Path = DEFAULT_PATH,
    *,
    new: bool = False,
    require_hardware: bool = False,
    **options: Any,
) -> PlanSummary:
    """Work out what `probe` would cost with the same arguments. Nothing is submitted or stored."""
    return _plan(backend, db, Controls(new=new, require_hardware=require_hardware), options).summary()


def probe(
    backend: object = "fake_fez",
    db: str | Path = DEFAULT_PATH,
    *,
    new: bool = False,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    detach: bool = False,
    require_hardware: bool = False,
    **options: Any,
) -> ProbeResult:
    """Measure Ramsey, echo, decay and ZZ of idle qubits in one job, and say why each has memory.

    Args:
        backend: A device's name, `least_busy`, a `fake_*` model, or one of Qiskit's backend objects.
        db: The database that keeps the counts.
        new: Measure again, although this probe is stored.
        yes: Spend the estimated QPU time without asking.
        confirm: Asked with the plan otherwise, before anything is sent.
        detach: Submit the job, and leave collecting it to `resume`.
        require_hardware: Fail rather than simulate when there is no account.
        options: `qubits`, `neighbours`, `window_us`, `times`, `shots` or `qpu_seconds`, `max_qpu_seconds`,
            `noise`, `account` and `instance`, as `qnm probe --help` describes them.

    Returns:
        Each qubit's diagnosis, each coupler's ZZ, and the qubits to avoid. After a detach it holds none yet.

    Raises:
        InputError: An option is faulty, or the probe would not fit into one job.
        QnmError: The cost was not confirmed or passes the cap, or the job cannot go on.
    """
    controls = Controls(new=new, yes=yes, confirm=confirm, detach=detach, require_hardware=require_hardware)
    plan = _plan(backend, db, controls, options)
    return ProbeResult.load(plan.request.source.db, measure_plan(plan))


class ProbeExperiment(Experiment):
    """Ramsey, echo, decay and ZZ experiments on a device's idle qubits."""

    def request(
        self, backend: object, db: str | Path, controls: Controls, options: Mapping[str, Any]
    ) -> Request:
        named, chosen = described(backend)
        design, measure = _settings(named, options)
        circuit = sequence_circuit("ramsey", 0)
        circuit.measure_all()
        # The amount is in the key, so that a larger one measures afresh and is not pooled with an older job.
        variant = [
            "diagnosis",
            design.model_dump(),
            measure.qpu_seconds or measure.shots,
            not measure.qpu_seconds,
        ]
        compiler = partial(compile_probe, design)
        source = MeasuredCircuit.open(
            Database(db), circuit, measure, 0, controls, backend=chosen, variant=variant, compiler=compiler
        )
        record = RunRecord("probe", "probe", 0, {"probe": design.model_dump()}, {})
        return Request(source, np.array(list(SETTINGS))[:, None], record, span=None)

    def result(self, db: Database, run: RunInfo, learn: bool) -> ProbeResult:
        return ProbeResult.load(db, run)

    def columns(self, db: Database, run: RunInfo, overrides: Overrides) -> Mapping[str, object]:
        return dict(load_counts(db, run).items())

    def report(self, db: Database, run: RunInfo, overrides: Overrides) -> Report:
        result = ProbeResult.load(db, run)
        return Report(["probe"], result.summary, result.sections(), methods=result.methods())

    def replay_device(self, db: Database, run: RunInfo, device: Device) -> Device:
        return device_with_memory(device, ProbeResult.load(db, run).memory)

    def compare(
        self, db: Database, runs: Sequence[RunInfo], train_on: RunInfo | None, overrides: Overrides
    ) -> ProbeComparison:
        if train_on or overrides:
            raise InputError("Probes train no model. Name two or more of them, without options for learning.")
        return compare_probes(db, runs)


PROBE = ProbeExperiment()


def _plan(backend: object, db: str | Path, controls: Controls, options: Mapping[str, Any]) -> Plan:
    plan = make_plan(PROBE.request(backend, db, controls, options))
    if (jobs := plan.summary().jobs) > 1:
        raise InputError(
            f"This probe would take {jobs} jobs, and a qubit's beat changes from one job to the next. "
            "Use fewer shots, QPU seconds, times or qubits."
        )
    return plan


def _settings(named: Mapping[str, str], options: Mapping[str, Any]) -> tuple[Probe, Measure]:
    """Validate the options, of which None stands for the default. `named` gives the backend."""
    given = given_options("probe", options, [*Probe.model_fields, *MEASURE_KEYS])
    design = validated(Probe, {key: given.pop(key) for key in Probe.model_fields if key in given})
    if design.window_us == WINDOW_US and design.neighbours == "0":  # a default written out buys nothing again
        design = design.changed(window_us=None)
    seconds = QPU_SECONDS
    if isinstance(given.get("qubits"), Iterable):
        given["qubits"] = np.unique(list(given["qubits"])).tolist()
        seconds = min(_BASE_SECONDS + len(given["qubits"]), seconds)
    if "shots" not in given:
        given.setdefault("qpu_seconds", seconds)
    measure = validated(Measure, {**named, "zne_scales": [1], **given})
    if measure.qpu_seconds and measure.qpu_seconds < _LEAST_QPU_SECONDS:
        raise InputError(f"qpu_seconds is {measure.qpu_seconds:g}. Give at least {_LEAST_QPU_SECONDS:g}.")
    return design, measure
