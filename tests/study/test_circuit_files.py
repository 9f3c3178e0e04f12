import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector

from qnm_hw import InputError
from qnm_hw.physics.states import StateFamily
from qnm_hw.study.data.circuit_files import read_circuit
from tests.support import exported

HEAD = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
# What PennyLane's to_openqasm gives.
BOUND = """OPENQASM 2.0;
include "qelib1.inc";
qreg q[2];
creg c[2];
rx(0.5) q[0];
cx q[0],q[1];
measure q[0] -> c[0];
measure q[1] -> c[1];
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "c.qasm").write_text(text)
        return read_circuit(tmp_path / "c.qasm")

    return read


def test_every_angle_that_qiskit_exports_is_read(read):
    a, b = ParameterVector("x", 2)
    inner = QuantumCircuit(1, name="inner")
    inner.ry((np.pi - a) * (np.pi - b), 0)
    circuit = QuantumCircuit(1)
    circuit.append(inner.to_gate(), [0])
    for angle in (0.8 * a.arccos(), -b.arcsin(), a.arctan() / 2, a**2, (a * b).sin(), b.exp().log(), abs(b)):
        circuit.rx(angle, 0)
        circuit.rz(1 + angle.cos(), 0)
    found = read(qasm3.dumps(circuit))
    states = [Statevector(each.assign_parameters([0.3, -0.6])) for each in (circuit, found)]
    assert states[0].equiv(states[1])


def test_the_remedy_for_a_bound_circuit_works(read):
    with pytest.raises(InputError, match=r"has no parameters.*input float x0"):
        read(BOUND)
    edited = HEAD + "input float x0;\n" + BOUND.split("\n", 2)[2].replace("0.5", "x0")
    state = Statevector(StateFamily.of(read(edited)).circuit.assign_parameters([1.0]))
    assert state.data == pytest.approx([np.cos(0.5), 0, 0, -1j * np.sin(0.5)])


@pytest.mark.parametrize(("angle", "bad"), [("arccos(u)", 2), ("log(u)", 0), ("1/u", 0), ("sqrt(u)", -1)])
def test_values_that_leave_an_angle_undefined_are_refused(read, angle, bad):
    family = StateFamily.of(read(f"{HEAD}input float u; qubit q; ry({angle}) q;"))
    assert family.encoded(np.array([[0.5], [1.0]])).tolist() == [[0.5], [1.0]]
    with pytest.raises(InputError, match=f"no real number at {bad}"):
        family.encoded(np.array([[0.5], [bad]]))


def test_a_job_takes_a_data_frame_for_its_table(read, tmp_path):
    read(f"{HEAD}input float u; qubit q; ry(acos(u)) q;")
    data = {"circuit": tmp_path / "c.qasm", "table": pd.DataFrame({"U": [0, 0.5]})}
    overlaps = exported({"data": data, "measure": {"backend": "exact"}}, tmp_path)["gram_raw"]
    assert overlaps[0, 1] == pytest.approx(np.cos(np.pi / 12) ** 2)
