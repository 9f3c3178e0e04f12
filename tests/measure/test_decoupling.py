"""Transpiling with a probe's findings: the same computation, on better qubits, with its waits decoupled."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator

from qnm_hw import InputError
from qnm_hw.measure.compile.decoupling import transpile_for
from qnm_hw.physics.chip_memory import ChipMemory, Defect, QubitMemory
from tests.compiled import device
from tests.stand_in.memory_chip import MemoryChip

GOOD = QubitMemory(400, 400, 12, spread_khz=4)


def memory_of(backend, **changed):
    chip = device(backend)
    qubits = dict.fromkeys(range(chip.target.num_qubits), GOOD) | {int(k[1:]): v for k, v in changed.items()}
    return ChipMemory(qubits, {tuple(sorted(pair)): 12.0 for pair in chip.configuration["coupling_map"]})


def stored_states(qubits, entangled=None):
    """Qubits wait, and are then undone. The first ones, by default all, form a chain."""
    prepare = QuantumCircuit(qubits)
    prepare.h(range(qubits))
    for qubit in range((entangled or qubits) - 1):
        prepare.cz(qubit, qubit + 1)
    circuit = prepare.copy()
    circuit.barrier()
    circuit.delay(40, unit="us")
    circuit.barrier()
    circuit.compose(prepare.inverse(), inplace=True)
    circuit.measure_all()
    return circuit


def used(circuit):
    return set(circuit.layout.final_index_layout())


def test_staggered_pulses_undo_the_stand_ins_detuning_slow_noise_and_zz():
    chip, memory = MemoryChip("ibm_fez"), memory_of("fake_fez")
    chip.t1, chip.t2 = np.full((2, 156), 400e-6)
    chip.detunings, chip.spreads = dict.fromkeys(range(156), 12e3), dict.fromkeys(range(156), 4e3)
    chip.zz = dict.fromkeys(memory.zz_khz, 12e3)
    circuit = stored_states(3)
    plain = transpile(circuit, target=device("fake_fez").target, optimization_level=3, seed_transpiler=0)
    ours = transpile_for(circuit, device("fake_fez"), memory)
    assert chip.counts(ours, 1000)["000"] > 780 and chip.counts(plain, 1000)["000"] < 400


@pytest.mark.parametrize(
    "bad", [replace(GOOD, t2_us=6), replace(GOOD, defect=Defect(15)), replace(GOOD, misread=(0.1, 0.2))]
)
@pytest.mark.parametrize(("qubits", "entangled"), [(3, 1), (3, 2), (3, 3)])
def test_the_circuit_leaves_a_qubit_that_decoupling_cannot_save(bad, qubits, entangled):
    chip, circuit = device("fake_guadalupe"), stored_states(qubits, entangled)
    first = transpile_for(circuit, chip, memory_of("fake_guadalupe")).layout.final_index_layout()[-1]
    assert first not in used(transpile_for(circuit, chip, memory_of("fake_guadalupe", **{f"q{first}": bad})))


@pytest.mark.parametrize("backend", ["fake_fez", "fake_brisbane"])
def test_a_routed_circuit_keeps_its_outcomes_and_the_devices_timing_rules(backend):
    logical = random_circuit(4, 4, max_operands=2, seed=3)
    circuit = logical.copy()
    circuit.delay(7.004, [0, 2], unit="us")
    logical.compose(random_circuit(4, 3, max_operands=2, seed=4), inplace=True)
    circuit.compose(random_circuit(4, 3, max_operands=2, seed=4), inplace=True)
    circuit.measure_all()
    target = device(backend).target
    isa = transpile_for(circuit, device(backend), memory_of(backend))
    free_at, ideal = np.zeros(isa.num_qubits, dtype=int), isa.copy_empty_like()
    for step in isa.data:
        on = tuple(isa.find_bit(qubit).index for qubit in step.qubits)
        start = free_at[list(on)].max()
        if step.name in ("delay", "barrier"):
            free_at[list(on)] = start + sum(step.params)
            continue
        assert target.instruction_supported(step.name, on)
        assert start % (target.acquire_alignment if step.clbits else target.pulse_alignment) == 0
        free_at[list(on)] = start + round(target[step.name][on].duration / target.dt)
        ideal.append(step)
    counts = AerSimulator().run(ideal, shots=20_000, seed_simulator=1).result().get_counts()
    shares = [counts.get(f"{outcome:04b}", 0) / 20_000 for outcome in range(16)]
    assert shares == pytest.approx(Statevector(logical).probabilities(), abs=0.012)


def test_a_qubit_that_rests_in_zero_gets_no_pulses():
    circuit = QuantumCircuit(2)
    circuit.sx(0)
    circuit.barrier()
    circuit.delay(30, unit="us")
    circuit.measure_all()
    isa = transpile_for(circuit, device("fake_guadalupe"), memory_of("fake_guadalupe"))
    pulsed = {isa.find_bit(step.qubits[0]).index for step in isa.get_instructions("x")}
    assert pulsed == {isa.layout.final_index_layout()[0]}


def test_a_chip_that_a_faulty_qubit_cuts_in_two_is_still_decoupled():
    whole = device("fake_guadalupe")
    properties = copy.deepcopy(whole.properties)
    properties["qubits"][1].append(
        {**properties["qubits"][1][0], "name": "operational", "unit": "", "value": 0}
    )
    isa = transpile_for(stored_states(2), replace(whole, properties=properties), memory_of("fake_guadalupe"))
    assert 1 not in used(isa) and isa.count_ops()["x"] >= 4


def test_what_cannot_be_scheduled_or_placed_is_refused():
    chip, open_wait = device("fake_manila"), QuantumCircuit(1)
    open_wait.delay(Parameter("wait"))
    for circuit, message in ((open_wait, "Bind"), (stored_states(6), "cannot be transpiled"), ([], "one")):
        with pytest.raises(InputError, match=message):
            transpile_for(circuit, chip, ChipMemory())
