"""Write this format's database: `python -m tests.databases.write`. Do it once, when the format is released.

The device is made up, and its "measurements" come from the stand-in service.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qnm_hw
from qnm_hw.store.database import Database
from qnm_hw.store.schema import REVISION
from tests.isolation import isolate
from tests.support import query, small_job

DATE = "2027-01-01T00:00:00Z"
ANGLES = np.arange(11)[:, None] / 4
JOBS = {
    "device": small_job(samples=3, backend="ibm_made_up", shots=32, zne_scales=[1, 3]),
    "landmarks": small_job("phase_damping", 25, backend="aer", overlap="bell", design="landmarks"),
    "exact": small_job(samples=3, backend="exact", overlap="swap"),
}
PROJECTED = small_job(samples=3, backend="aer", overlap="projected", shots=64)
PROBE = {"backend": "ibm_made_up", "times": 12, "shots": 200}


def _figures(**values):
    units = {"T1": "us", "T2": "us", "gate_length": "ns", "readout_length": "ns"}
    return [
        {"date": DATE, "name": name, "unit": units.get(name, ""), "value": v} for name, v in values.items()
    ]


def made_up_device(name, kind):
    errors = {"rz": 0, "sx": 3e-4, "x": 3e-4, "cz": 4e-3}
    places = {gate: [[0, 1], [1, 0]] if gate == "cz" else [[0], [1]] for gate in errors}
    common = {"backend_name": name, "backend_version": "1.0.0"}
    if kind == "conf":
        gates = [
            {"name": g, "parameters": [], "qasm_def": "", "coupling_map": on} for g, on in places.items()
        ]
        flags = dict.fromkeys(("local", "simulator", "conditional", "open_pulse"), False)
        sizes = {
            "n_qubits": 2,
            "max_shots": 100_000,
            "dt": 4,
            "default_rep_delay": 250,
            "rep_delay_range": [0, 500],
        }
        layout = {"basis_gates": list(errors), "gates": gates, "coupling_map": places["cz"]}
        layout["processor_type"] = {"family": "Made up", "revision": "1"}
        return json.dumps({**common, **flags, **sizes, **layout, "memory": True, "online_date": DATE})
    qubit = _figures(
        T1=150, T2=100, readout_error=0.02, prob_meas1_prep0=0.01, prob_meas0_prep1=0.03, readout_length=1500
    )
    gates = [
        {"gate": g, "qubits": on, "parameters": _figures(gate_error=errors[g], gate_length=40 * (g != "rz"))}
        for g in errors
        for on in places[g]
    ]
    return json.dumps(
        {**common, "last_update_date": DATE, "qubits": [qubit] * 2, "gates": gates, "general": []}
    )


def device_with_resets(name, kind):
    reply = json.loads(made_up_device(name, kind))
    if kind == "conf":
        reply["basis_gates"].append("reset")
        reply["gates"].append({"name": "reset", "parameters": [], "qasm_def": "", "coupling_map": [[0], [1]]})
    else:
        length = {"date": DATE, "name": "gate_length", "unit": "ns", "value": 1500}
        reply["gates"] += [{"gate": "reset", "qubits": [qubit], "parameters": [length]} for qubit in (0, 1)]
    return json.dumps(reply)


def kernels(db):
    """Between them they store rounds, a noise model and anchors."""
    circuit, noise = QuantumCircuit(1), NoiseModel()
    circuit.ry(Parameter("x"), 0)
    noise.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), ["cx"])
    own = {"backend": AerSimulator(noise_model=noise), "overlap": "bell", "mitigation": "zne"}
    return [
        qnm_hw.QuantumKernel(circuit, shots=64, db=db, **settings)
        for settings in ({"backend": "aer", "rounds": 3}, own)
    ]


def write(db):
    from tests.stand_in import chip, serving

    with pytest.MonkeyPatch.context() as patch, serving(patch) as service:
        patch.setattr(chip, "_bundled", device_with_resets)
        service.add_device("ibm_made_up")
        runs = {
            name: qnm_hw.run({**job, "name": name}, db, learn=name == "landmarks", yes=True)
            for name, job in JOBS.items()
        }
        qnm_hw.probe(**PROBE, db=db, yes=True)
        qnm_hw.check("ibm_made_up", db=db, yes=True)
    qnm_hw.run({**PROJECTED, "name": "projected"}, db, learn=False)
    qnm_hw.replay(runs["device"].id, db)
    qnm_hw.predict(runs["landmarks"].id, [0.5], db)
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "counts.csv")
        counts.write_text("i,j,shots,successes\n0,0,100,97\n0,1,100,60\n1,1,100,98\n")
        qnm_hw.import_counts(counts, db, name="imported")
    for kernel in kernels(db):
        kernel.evaluate(ANGLES)
    qnm_hw.note(runs["exact"].id, "a note", db)
    with Database(db).writing() as connection:  # an input's path names this machine's folders
        connection.exec_driver_sql("UPDATE runs SET inputs = json_replace(inputs, '$[0].path', 'counts.csv')")
    query(db, "VACUUM")


if __name__ == "__main__":
    target = Path(__file__).with_name(f"format_{REVISION}.db")
    if target.exists():
        raise SystemExit(f"{target.name} exists, and a released database is never written again.")
    with isolate() as home:
        write(Path(home, "qnm.db"))
        target.write_bytes(Path(home, "qnm.db").read_bytes())
