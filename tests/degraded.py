"""Runs on a device model that is worse than the calibration which the plan was made from."""

import copy
from dataclasses import replace

import qnm_hw
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.measuring import store_plan
from qnm_hw.measure.planning import make_plan
from qnm_hw.spec import load_job
from qnm_hw.store.database import Database
from qnm_hw.study.prepared import PreparedJob


def degrade(device, qubits, gate_error=None, readout_error=None):
    properties = copy.deepcopy(device.properties)
    for gate in properties["gates"]:
        if gate_error and len(gate["qubits"]) == 2 and set(gate["qubits"]) <= set(qubits):
            next(p for p in gate["parameters"] if p["name"] == "gate_error")["value"] = gate_error
    for qubit in qubits if readout_error else ():
        for figure in properties["qubits"][qubit]:
            if figure["name"].startswith("prob_meas"):
                figure["value"] = readout_error
    return replace(device, properties=properties)


def run_with_a_bad_tile(job, db, learn=True, **fault):
    plan = make_plan(PreparedJob(load_job(job), Controls()).kernel_request(Database(db)))
    compiled = plan.compiled
    worse = degrade(compiled.device, compiled.setup.qubits[0], **fault)
    store_plan(replace(plan, compiled=replace(compiled, device=worse)))
    return qnm_hw.run(job, db, learn=learn)
