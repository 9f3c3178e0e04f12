import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, qpy
from qiskit.circuit import Parameter
from qiskit.circuit.library import zz_feature_map
from sklearn.datasets import load_wine

import qnm_hw
from qnm_hw import InputError
from qnm_hw.study.data.dataset import load_dataset
from tests.kernel.test_quantum_kernel import true_overlaps
from tests.support import command, small_job, write_job

ROOT = Path(__file__).parents[2]
VALUES = np.array([[0.25, 1.5], [2.0, 0.75], [1.25, 3.0]])


def test_the_manuals_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, results = {}, {}
    page = (ROOT / "docs/own-data.md").read_text(encoding="utf-8")
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if kind == "python":
            exec(block, names)
        elif kind == "sh":
            for _, *arguments in map(shlex.split, block.splitlines()):
                capsys.readouterr()
                status, out, err = command(capsys, *arguments, "--json")
                assert status == 0, err
                results[arguments[0]] = json.loads(out)
        else:
            assert block in (ROOT / "jobs/wine.toml").read_text()
    assert next(row for row in results["run"]["results"] if row["recommended"])["accuracy"] > 0.93
    assert results["run"]["qpu_seconds"] <= 10 and names["search"].best_score_ > 0.8


def test_the_wine_example_is_scikit_learns_data_standardised(tmp_path):
    qnm_hw.init(tmp_path)
    wine = load_wine(as_frame=True)
    features = wine.data[["alcohol", "flavanoids", "color_intensity", "proline"]]
    table = ((features - features.mean()) / features.std()).assign(label=wine.target_names[wine.target])
    assert (tmp_path / "wine.csv").read_text() == table.to_csv(index=False, float_format="%.4f")


def test_the_thermal_example_holds_the_states_and_labels_of_a_warm_bath():
    width = np.linspace(0.2, 1.9, 80)  # of the bath's spectrum, over its coupling
    excited = 0.3 * (np.arange(80) * 0.618 % 1)
    d, t = np.sqrt(2 * width - width**2), 2.0
    kept = np.exp(-width * t / 2) * (np.cos(d * t / 2) + width / d * np.sin(d * t / 2))
    dataset = load_dataset(qnm_hw.load_job(ROOT / "jobs/thermal_damping.toml"))
    assert dataset.labels == pytest.approx(1 / np.expm1(np.pi * width / d), abs=1e-6)
    bloch = np.column_stack([kept, (1 - kept**2) * (1 - 2 * excited)])[::9]
    circuit = qasm3.load(ROOT / "jobs/thermal_damping.qasm")
    found = true_overlaps(circuit, dataset.parameter[::9], system=[0])
    assert found == pytest.approx((1 + bloch @ bloch.T) / 2, abs=1e-5)


def test_several_times_identify_what_the_last_alone_cannot(tmp_path):
    def job(time):
        data = {"range": [0.05, 3.0], "time": time, "samples": 100}
        return small_job(data=data, backend="fake_fez", shots=8192)

    with pytest.raises(InputError, match="same state"):
        qnm_hw.run(job(4.0), tmp_path / "k.db")
    result = qnm_hw.run(job([1.0, 2.0, 4.0]), tmp_path / "k.db")
    assert result.recommended["mse"] < 1e-4
    assert result.recommended["gram_rmse"] < 0.005


def own_job(folder, circuit, table, **data):
    if isinstance(circuit, str):
        (folder / "state").write_text(circuit, encoding="utf-8")
    else:
        with (folder / "state").open("wb") as file:
            qpy.dump(circuit, file)
    (folder / "table.csv").write_text(table, encoding="utf-8", newline="")
    job = {"data": {"circuit": "state", "table": "table.csv", **data}, "measure": {"backend": "exact"}}
    return write_job(folder / "job.toml", job)


@pytest.mark.parametrize(
    ("as_qasm", "table"),
    [
        (False, "x[0],x[1]\n0.25,1.5\n2,0.75\n1.25,3\n"),
        (True, "id,x1,x0\na,1.5,0.25\nb,0.75,2\nc,3,1.25\n"),
        (True, "\ufeffMy states\r\n\r\n X 1 ;X_0\r\n1,5;0,25\r\n;\r\n0,75;2\r\n3;1,25\r\n"),
    ],
)
def test_a_circuit_file_and_a_table_give_the_circuits_overlaps(tmp_path, as_qasm, table):
    circuit = zz_feature_map(2)
    job = own_job(tmp_path, qasm3.dumps(circuit) if as_qasm else circuit, table)
    result = qnm_hw.run(job, tmp_path / "k.db", learn=False)
    (tmp_path / "state").unlink()
    exported = np.load(qnm_hw.export(result.id, tmp_path / "k.npz", tmp_path / "k.db"))
    assert exported["gram_raw"] == pytest.approx(true_overlaps(circuit, VALUES), abs=1e-9)
    assert np.array_equal(exported["parameter"], VALUES)


def test_a_job_says_when_its_landmarks_are_too_few(tmp_path):
    rows = np.random.default_rng(0).uniform(0, 6, (30, 2))
    job = own_job(tmp_path, zz_feature_map(2), "x0,x1\n" + "".join(f"{a},{b}\n" for a, b in rows))
    enough = qnm_hw.load_job(job).measuring(design="landmarks", landmarks=20)  # the rank is at most 16
    result = qnm_hw.run(enough, tmp_path / "k.db", learn=False)
    assert result.completion_check["passed"] and result.overlaps[0]["gram_rmse"] < 1e-6
    few = qnm_hw.run(enough.measuring(landmarks=4), tmp_path / "k.db", learn=False)
    assert not few.completion_check["passed"]
    assert "gram_raw_denoised" not in np.load(qnm_hw.export("last", tmp_path / "k.npz", tmp_path / "k.db"))
    assert not qnm_hw.figures("last", tmp_path / "k.db")


def test_qasm_with_loops_and_gates_of_its_own(tmp_path):
    program = """OPENQASM 3.0; include "stdgates.inc"; input float w; input angle a; qubit[2] q;
        gate turn(theta, phi) m, n { ry(theta / 2) m; rx(phi) m; cx m, n; }
        for int k in [1:2] { turn(w, 0.3) q[0], q[1]; }
        ctrl @ rx(a) q[1], q[0];"""
    dataset = load_dataset(qnm_hw.load_job(own_job(tmp_path, program, "w,a,Label\n1,2,7\n3,4,8\n")))
    assert dataset.names == ("a", "w") and dataset.labels.tolist() == [7, 8]
    circuit, w = QuantumCircuit(2), Parameter("w")
    for _ in range(2):
        circuit.ry(w / 2, 0)
        circuit.rx(0.3, 0)
        circuit.cx(0, 1)
    circuit.crx(Parameter("a"), 1, 0)
    found = true_overlaps(dataset.family.circuit, dataset.values[:, 0])
    assert found == pytest.approx(true_overlaps(circuit, [[2, 1], [4, 3]]))


QASM = (
    'OPENQASM 3.0;\ninclude "stdgates.inc";\ninput float a;\ninput float b;\nqubit q;\nrx(a) q;\nrz(b) q;\n'
)


@pytest.mark.parametrize(
    ("circuit", "table", "data", "message"),
    [
        (zz_feature_map(2), "x1,x2\n1,2\n3,4\n", {}, r"no column for the circuit's 'x\[0\]'"),
        (zz_feature_map(2), "x0,x_0,x1\n1,2,3\n3,4,5\n", {}, "could each be the parameter"),
        (QASM.replace("float b", "float A").replace("(b)", "(A)"), "a,c\n1,2\n3,4\n", {}, "'A' or 'a'"),
        (QASM, "a,b\n1,2\n3,\n5,6\n7,8\n", {}, "line 3, column 'b'"),
        (QASM, "a,b,target\n1,2,0\n3,4,1\n", {"label": "targt"}, "Did you mean 'target'"),
        (QASM, "a,b\n1,2\n3,4\n", {"system_qubits": [1]}, "qubits from 0 to 0"),
        (QASM.replace("rx(a) q;", "rx(a) q"), "a,b\n1,2\n3,4\n", {}, "line 7"),
        (QASM + "reset q;", "a,b\n1,2\n3,4\n", {}, "'reset' is not a unitary gate"),
        (QuantumCircuit(1), "a,b\n1,2\n3,4\n", {}, "has no parameters"),
        ([zz_feature_map(2)] * 2, "a,b\n1,2\n3,4\n", {}, "holds 2 circuits"),
        ("QISKIT damaged", "a,b\n1,2\n3,4\n", {}, "not a readable QPY file"),
    ],
)
def test_bad_files_are_named(tmp_path, circuit, table, data, message):
    with pytest.raises(InputError, match=message):
        qnm_hw.plan(own_job(tmp_path, circuit, table, **data), tmp_path / "k.db")
