import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.quantum_info import Operator, Statevector
from qiskit_ibm_runtime.utils.utils import is_isa_circuit

from qnm_hw.errors import InputError
from qnm_hw.hashing import RowIndex
from qnm_hw.kernel.pairs import orient
from qnm_hw.measure.budget.cost import execution_seconds
from qnm_hw.measure.budget.margins import JOB_GATES
from qnm_hw.measure.budget.twirls import request_gates
from qnm_hw.measure.compile.apart import routed_apart
from qnm_hw.measure.compile.routing import BASIS, route
from qnm_hw.measure.compile.templates import compile_setup
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Measure
from qnm_hw.work import used_columns
from tests.compiled import DEVICES, compiled, device

TESTS = ["inversion", "bell", "swap", "ancilla"]


def two_qubit_gates(circuit):
    return sum(len(step.qubits) == 2 and step.name != "barrier" for step in circuit.data)


def unitary(template):
    circuit = template.circuit
    steps = [step for step in circuit.data if step.name not in ("barrier", "measure")]
    qubits = sorted({qubit for step in steps for qubit in step.qubits}, key=circuit.qubits.index)
    gates = QuantumCircuit.from_instructions(steps, qubits=qubits)
    return Operator(gates.assign_parameters(used_columns(gates, np.array([[0.7, 2.1]]))[0]))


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


@pytest.mark.parametrize("backend", DEVICES)
def test_rounds_repeat_the_circuit_with_a_reset_of_every_tile_qubit_between(backend):
    setup, single = compiled(backend, "bell", rounds=3, zne_scales=(1,)), compiled(backend, "bell")
    for template, plain in (
        (setup.templates[0], single.templates[0]),
        (setup.calibration, single.calibration),
    ):
        circuit = template.circuit
        assert not is_isa_circuit(circuit, device(backend).target)
        assert two_qubit_gates(circuit) == 3 * two_qubit_gates(plain.circuit)
        resets = [circuit.find_bit(step.qubits[0]).index for step in circuit.data if step.name == "reset"]
        assert resets == 2 * setup.qubits[0]
        assert [circuit.find_bit(step.clbits[0]).index for step in circuit.data if step.clbits] == [*range(6)]
        whole = execution_seconds(circuit, device(backend))
        assert template.seconds == pytest.approx(whole)


def test_rounds_are_chosen_only_where_they_can_run_and_pay():
    def auto(backend, **measure):
        return compiled(backend, "inversion", rounds="auto", zne_scales=(1,), **measure).templates[0].rounds

    assert auto("fake_fez") > auto("fake_fez", rep_delay_us=20) > auto("fake_berlin") == 1
    with pytest.raises(InputError, match="fake_berlin cannot reset"):
        compiled("fake_berlin", "inversion", rounds=2)


def test_auto_keeps_a_request_within_its_bound():
    setup = compiled("fake_fez", "inversion", rounds="auto", tiles=40, zne_scales=(1, 25))
    assert JOB_GATES / 2 < request_gates([*setup.templates, setup.calibration], twirled=True) <= JOB_GATES


def test_tiles_lie_on_the_chosen_qubits():
    setup = compiled("fake_fez", "inversion", tiles="auto", zne_scales=(1,), qubits=(3, 4, 21, 22, 90))
    assert sorted(map(sorted, setup.qubits)) == [[3, 4], [21, 22]]
    with pytest.raises(
        InputError, match=r"measure\.qubits on fake_fez has 2 that work, of which 1 are connected"
    ):
        compiled("fake_fez", "inversion", qubits=(21, 90))
    with pytest.raises(InputError, match="no qubit 156"):
        compiled("fake_fez", "inversion", qubits=(155, 156))


@pytest.mark.parametrize(
    "feature_map", [z_feature_map(156, reps=1), zz_feature_map(40, reps=1, entanglement="pairwise")]
)
def test_the_inversion_test_compiles_up_to_the_whole_chip(feature_map):
    circuit = OVERLAP_TESTS["inversion"].circuit(StateFamily.of(feature_map))
    setup = compile_setup(circuit, Measure(zne_scales=[1]), "ibm_fez", False, device("fake_fez"))
    (template,) = setup.templates
    assert len(set(setup.measured[0])) == feature_map.num_qubits == template.cells - 1
    assert not is_isa_circuit(template.circuit, device("fake_fez").target)
    assert two_qubit_gates(template.circuit) == two_qubit_gates(circuit)


def test_states_that_are_routed_apart_give_the_outcomes_of_the_logical_circuit():
    circuit = OVERLAP_TESTS["bell"].circuit(StateFamily.of(zz_feature_map(3, reps=1)))
    values = np.linspace(0.3, 2.0, 6)

    def probabilities(measured):
        read = {
            measured.find_bit(step.clbits[0]).index: measured.find_bit(step.qubits[0]).index
            for step in measured.data
            if step.clbits
        }
        gates = measured.remove_final_measurements(inplace=False).assign_parameters(values)
        return Statevector(gates).probabilities([read[bit] for bit in sorted(read)])

    assert probabilities(routed_apart(circuit, BASIS, 1)) == pytest.approx(probabilities(circuit))


def test_anchors_have_the_overlaps_of_plus_zero_and_minus():
    anchors = compiled("fake_manila", "bell").anchors
    overlaps = anchors.probabilities @ OVERLAP_TESTS["bell"].observable(2)
    assert overlaps == pytest.approx([1, 0.5, 0, 0.5, 1, 0.5, 0, 0.5, 1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda circuit: circuit.h(0), "measures qubit 0 and then uses it again"),
        (lambda circuit: circuit.measure(0, 1), "measures qubit 0 and then uses it again"),
        (lambda circuit: circuit.reset(1), "'reset' is not a gate"),
        (lambda circuit: circuit.delay(Parameter("p00000"), 1), "has a delay"),
    ],
)
def test_routing_refuses_what_it_would_have_to_move_or_drop(spoil, message):
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.measure(0, 0)
    spoil(circuit)
    with pytest.raises(InputError, match=message):
        route(circuit, None)


def test_orientation_depends_on_the_states_and_not_on_their_order():
    states = np.linspace(0, 1, 60)[:, None]
    i, j = np.triu_indices(60, 1)
    first, second = orient(states, i, j, seed=3)
    assert np.array_equal((first, second), orient(states, j, i, seed=3))
    assert np.array_equal(59 - first, orient(states[::-1], 59 - i, 59 - j, seed=3)[0])
    assert np.mean(first == i) == pytest.approx(0.5, abs=0.05)
    assert not np.array_equal(first, orient(states, i, j, seed=4)[0])


@settings(derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([0.0, -0.0, 1.0, 2.5]), st.floats(-3, 3)), min_size=1))
def test_rows_are_found_by_their_content(rows):
    array = np.array(rows)
    index = RowIndex(array)
    assert len(index) == len(set(rows))
    assert np.array_equal(index.rows[index.find(array)], array)
    assert (index.find(array + 100) == -1).all()
