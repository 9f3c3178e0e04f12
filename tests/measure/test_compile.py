from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import transpile
from qiskit.quantum_info import Operator
from qiskit_ibm_runtime.utils.utils import is_isa_circuit

import qnm_hw
from qnm_hw.hashing import RowIndex
from qnm_hw.kernel.pairs import orient
from qnm_hw.measure.budget.shots import allocate
from qnm_hw.measure.offline.parts import split
from qnm_hw.work import used_columns
from tests.compiled import DEVICES, compiled, device
from tests.support import small_job

TESTS = ["inversion", "bell", "swap", "ancilla"]


def two_qubit_gates(circuit):
    return sum(len(step.qubits) == 2 and step.name != "barrier" for step in circuit.data)


def unitary(template):
    (part,) = split(template.circuit)
    return Operator(part.gates.assign_parameters(used_columns(part.gates, np.array([[0.7, 2.1]]))[0]))


@pytest.mark.parametrize("backend", DEVICES)
@pytest.mark.parametrize("test", TESTS)
def test_folds_are_valid_equal_as_unitaries_and_one_to_three_to_five(backend, test):
    setup = compiled(backend, test)
    for template in (*setup.templates, setup.calibration):
        assert not is_isa_circuit(template.circuit, device(backend).target)
    plain = two_qubit_gates(setup.templates[0].circuit)
    assert [two_qubit_gates(template.circuit) for template in setup.templates] == [
        plain,
        3 * plain,
        5 * plain,
    ]
    assert [template.scale for template in setup.templates] == [1, 3, 5]
    assert all(unitary(template).equiv(unitary(setup.templates[0])) for template in setup.templates[1:])


def test_folds_survive_another_transpilation():
    folded = compiled("fake_manila", "bell").templates[2].circuit
    again = transpile(folded, basis_gates=["rz", "sx", "x", "cx"], optimization_level=2)
    assert two_qubit_gates(again) == two_qubit_gates(folded)


def test_an_even_scale_records_what_it_achieved():
    plain, folded = compiled("fake_manila", "inversion", zne_scales=(1, 2)).templates
    assert folded.scale == two_qubit_gates(folded.circuit) / two_qubit_gates(plain.circuit)
    assert 1 < folded.scale < 3
    assert unitary(folded).equiv(unitary(plain))


@pytest.mark.parametrize("test", TESTS)
def test_calibration_reads_the_qubits_that_the_routed_circuit_reads(test):
    setup = compiled("fake_brisbane", test)
    for circuit in (setup.templates[0].circuit, setup.calibration.circuit):
        read = {
            circuit.find_bit(s.clbits[0]).index: circuit.find_bit(s.qubits[0]).index
            for s in circuit.data
            if s.clbits
        }
        assert [read[bit] for bit in sorted(read)] == setup.measured[0]


def test_qubits_are_chosen_by_their_calibration():
    target = device("fake_fez").target
    ((a, b),) = compiled("fake_fez", "inversion").qubits

    def error(a, b):
        return 6 * target["cz"][a, b].error + target["measure"][a,].error + target["measure"][b,].error

    assert error(a, b) < np.quantile([error(*edge) for edge in target["cz"]], 0.05)


@pytest.mark.parametrize(("test", "least"), [("inversion", 35), ("bell", 20), ("swap", 14), ("ancilla", 14)])
def test_tiles_fill_the_chip_with_an_idle_qubit_between(test, least):
    setup, target = compiled("fake_fez", test, tiles="auto", zne_scales=(1,)), device("fake_fez").target
    owner = {qubit: tile for tile, qubits in enumerate(setup.qubits) for qubit in qubits}
    assert len(setup.qubits) >= least
    assert len(owner) == sum(map(len, setup.qubits))
    assert all(owner[a] == owner[b] for a, b in target["cz"] if a in owner and b in owner)
    circuit = setup.templates[0].circuit
    assert not is_isa_circuit(circuit, target)
    used = {
        tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        for step in circuit.data
        if step.name == "cz"
    }
    assert max(target["cz"][edge].error for edge in used) < 0.1


def test_orientation_depends_on_the_states_and_not_on_their_order():
    states = np.linspace(0, 1, 60)[:, None]
    i, j = np.triu_indices(60, 1)
    first, second = orient(states, i, j, seed=3)
    assert np.array_equal((first, second), orient(states, j, i, seed=3))
    assert np.array_equal(59 - first, orient(states[::-1], 59 - i, 59 - j, seed=3)[0])
    assert np.mean(first == i) == pytest.approx(0.5, abs=0.05)
    assert not np.array_equal(first, orient(states, i, j, seed=4)[0])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(1, 3000),
    st.sampled_from([1, 100, 8192, 100_000, 350_000]),
    st.sampled_from(["fake_manila", "fake_berlin"]),
)
def test_jobs_keep_the_services_limits_and_run_each_entry_once(entries, shots, backend):
    entries = min(entries, 10**8 // shots)
    setup, rows = compiled(backend, "inversion"), np.arange(2.0 * entries).reshape(-1, 2)
    allocation = allocate(setup, 2, np.ones(entries), np.zeros(entries), shots, None, 0)
    pieces = list(allocation.pieces(rows, seed=1))
    held = Counter()
    for piece in pieces:
        assert piece.executions <= 10_000_000 and piece.shots <= 100_000 and piece.seconds < 3 * 3600
        values = {pub.template: pub.values for pub in piece.pubs}
        assert len(values[setup.calibration]) >= 4
        assert len({tuple(np.sort(values[template][:, 0])) for template in setup.templates}) == 1
        for value in values[setup.templates[0]][:, 0]:
            held[value] += piece.shots
    assert len(held) == entries and set(held.values()) == {shots}
    assert len({piece.seed for piece in pieces}) == len(pieces)
    assert sum(piece.seconds for piece in pieces) == pytest.approx(allocation.schedule.seconds)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 2000), st.floats(10, 1e5), st.floats(1, 4))
def test_a_budget_is_nearly_used_and_never_passed_even_after_a_top_up(entries, budget, growth):
    setup, weights = compiled("fake_manila", "inversion"), np.where(np.arange(entries) < 4, 2.0, 1.0)
    first = allocate(setup, 2, weights, np.zeros(entries), 0, budget, 0)
    spent = first.schedule.seconds
    assert 0.6 * budget < spent <= budget
    held = first.repeats * first.schedule.shots * first.schedule.scale_repeats[0]
    assert (
        spent + allocate(setup, 2, weights, held, 0, budget * growth, spent).schedule.seconds
        <= budget * growth
    )


def test_the_order_of_circuits_does_not_follow_the_samples():
    setup, rows = compiled("fake_manila", "inversion"), np.arange(6000.0).reshape(-1, 2)
    pieces = allocate(setup, 2, np.ones(3000), np.zeros(3000), 8192, None, 0).pieces(rows, seed=1)
    sent = np.concatenate(
        [p.values[:, 0] for piece in pieces for p in piece.pubs if p.template is setup.templates[0]]
    )
    assert abs(np.corrcoef(sent, np.arange(3000))[0, 1]) < 0.06


def test_qpu_time_comes_from_the_devices_own_timings(tmp_path):
    for backend, delay in (("fake_fez", 250e-6), ("fake_berlin", 4000e-6)):
        plan = qnm_hw.plan(small_job(backend=backend), tmp_path / "none.db")
        assert delay < (plan.qpu_seconds - 2) / plan.executions < delay + 10e-6
    assert not list(tmp_path.iterdir())


@settings(derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([0.0, -0.0, 1.0, 2.5]), st.floats(-3, 3)), min_size=1))
def test_rows_are_found_by_their_content(rows):
    array = np.array(rows)
    index = RowIndex(array)
    assert len(index) == len(set(rows))
    assert np.array_equal(index.rows[index.find(array)], array)
    assert (index.find(array + 100) == -1).all()
