"""Qubits with memory, against closed forms and a stand-in chip that shares no code with the simulator."""

import logging

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from qiskit.primitives import BaseSamplerV2

from qnm_hw import InputError
from qnm_hw.measure.offline.calibration import device_with_memory
from qnm_hw.measure.offline.job_errors import errors_of
from qnm_hw.measure.offline.noise import ROUGH, Noise
from qnm_hw.measure.offline.sampler import MemorySampler
from qnm_hw.physics.chip_memory import ChipMemory, Defect, QubitMemory
from qnm_hw.work import parameter_name
from tests.compiled import device
from tests.measure.offline.support import chance_of_agreement, noise, simulated, template_of
from tests.stand_in.memory_chip import MemoryChip

TICKS = 250  # of Fez in a microsecond
QUARTERS = np.arange(4)[:, None] * np.pi / 2
MEMORY = ChipMemory(
    {
        0: QubitMemory(90, 70, 11, splitting_khz=23, misread=(0.01, 0.04)),
        1: QubitMemory(60, 90, -7, spread_khz=5, misread=(0.02, 0.03)),
        2: QubitMemory(120, 100, 4, 30, defect=Defect(15, 20, 50), misread=(0.0, 0.02)),
    },
    {(0, 1): 14.0, (1, 2): -9.0},
)


def stand_in():
    chip = MemoryChip("ibm_fez")
    for number, qubit in MEMORY.qubits.items():
        chip.t1[number], chip.t2[number] = qubit.t1_us * 1e-6, qubit.t2_us * 1e-6
        chip.detunings[number], chip.readout[number] = qubit.detuning_khz * 1e3, qubit.misread
    chip.splittings, chip.spreads, chip.defects = {0: [23e3], 2: [30e3]}, {1: 5e3}, {2: [(15e3, 20e3, 50e-6)]}
    chip.zz = {pair: khz * 1e3 for pair, khz in MEMORY.zz_khz.items()}
    return chip


def histogram(counts, bits):
    return [counts.get(f"{outcome:0{bits}b}", 0) for outcome in range(2**bits)]


def coherence(memory, gates):
    """<X> + i<Y> of qubit 0 after these gates, up to a fixed phase."""
    gates = gates.copy()
    gates.rz(Parameter(parameter_name(0)), 0)
    gates.sx(0)
    model = Noise(device_with_memory(device("fake_fez"), memory))
    template = template_of(gates, range(gates.num_qubits), tiles=gates.num_qubits)
    ones = simulated(model, template, QUARTERS).histograms[:, 0, 1]
    return ones @ np.exp(-1j * QUARTERS[:, 0])


@settings(max_examples=12, deadline=None, derandomize=True, phases=[Phase.generate])
@given(*(st.floats(0, most) for most in (50, 100, 20, 1)), st.integers(1, 150))
def test_ramsey_follows_its_closed_form_and_an_echo_leaves_only_t2(detuning, splitting, spread, upper, us):
    qubit = QubitMemory(200, 120, detuning, splitting, spread, misread=(0, 0), upper_share=upper)
    ramsey = QuantumCircuit(1)
    ramsey.sx(0)
    ramsey.delay(us * TICKS // 2, 0)
    echo = ramsey.copy()
    echo.x(0)
    for gates in (ramsey, echo):
        gates.delay(us * TICKS // 2, 0)
    turn = 2j * np.pi * us * 1e-3
    beat = upper * np.exp(turn * splitting / 2) + (1 - upper) * np.exp(-turn * splitting / 2)
    expected = np.exp(-us / 120 + turn * detuning + (turn * spread) ** 2 / 2) * beat
    assert coherence(ChipMemory({0: qubit}), ramsey) == pytest.approx(expected, abs=6e-3)
    assert abs(coherence(ChipMemory({0: qubit}), echo)) == pytest.approx(np.exp(-us / 120), abs=6e-3)


@pytest.mark.parametrize("neighbour_flips", [False, True])
def test_zz_survives_an_echo_only_if_the_neighbour_is_flipped_with_it(neighbour_flips):
    lasting = QubitMemory(1e9, 1e9, misread=(0, 0))
    gates = QuantumCircuit(2)
    gates.sx([0, 1])
    gates.delay(20 * TICKS)
    gates.x([0, 1] if neighbour_flips else 0)
    gates.delay(20 * TICKS)
    found = coherence(ChipMemory({0: lasting, 1: lasting}, {(0, 1): 20.0}), gates)
    assert abs(found) == pytest.approx(
        abs(np.cos(2 * np.pi * 20e-3 * 20)) if neighbour_flips else 1, abs=5e-3
    )


def test_a_template_gives_each_qubit_the_stand_ins_statistics():
    gates, angle, shots = QuantumCircuit(3), Parameter(parameter_name(0)), 8000
    gates.sx(range(3))
    gates.rz(angle, 0)  # a neighbour that is prepared by several gates, and by the row
    gates.sx(0)
    for qubit, first in enumerate((10, 22, 22)):
        gates.delay(first * TICKS, qubit)
        gates.x(qubit)
        gates.delay((40 - first) * TICKS, qubit)
    gates.rz(angle, [1, 2])
    gates.sx([1, 2])
    template, rows = template_of(gates, range(3), tiles=3), np.array([[0.3], [1.6]])
    circuits = [template.circuit.assign_parameters(row) for row in rows]
    joint = np.array([histogram(stand_in().counts(circuit, shots), 3) for circuit in circuits])
    ones = joint @ (np.arange(8)[:, None] >> np.arange(3) & 1)
    theirs = np.stack([shots - ones, ones], axis=-1)

    def ours(memory):
        return simulated(
            Noise(device_with_memory(device("fake_fez"), memory)), template, rows, shots
        ).histograms

    assert chance_of_agreement(ours(MEMORY), theirs) > 1e-3
    assert chance_of_agreement(ours(ChipMemory(MEMORY.qubits)), theirs) < 1e-9


def test_the_sampler_gives_the_stand_ins_joint_outcomes_of_entangled_qubits():
    circuit, shots = QuantumCircuit(3), 8000
    circuit.sx(range(3))
    circuit.cz(0, 1)
    for us, pulsed in ((12, [0, 2]), (9, [1]), (14, [0, 1, 2])):
        circuit.delay(us * TICKS)
        circuit.sx(pulsed)
        circuit.barrier()
    circuit.measure_all()
    theirs = histogram(stand_in().counts(circuit, shots), 3)

    def ours(memory):
        (result,) = MemorySampler(device("fake_fez"), memory, 1).run([circuit], shots=shots).result()
        return histogram(result.data.meas.get_counts(), 3)

    assert chance_of_agreement(ours(MEMORY), theirs) > 1e-3
    assert chance_of_agreement(ours(ChipMemory(MEMORY.qubits)), theirs) < 1e-9


def test_the_sampler_takes_qiskits_pubs_and_says_what_it_simulated(caplog):
    first, second, wait = ClassicalRegister(2, "first"), ClassicalRegister(1, "second"), Parameter("wait")
    circuit = QuantumCircuit(QuantumRegister(6), first, second)
    circuit.x([0, 5])
    circuit.reset(5)
    circuit.delay(wait, unit="us")
    circuit.measure([0, 5], [first[1], second[0]])
    samplers = [MemorySampler(device("fake_fez"), MEMORY, seed) for seed in (1, 1, 2)]
    with caplog.at_level(logging.WARNING, "qnm_hw"):
        results = [sampler.run([(circuit, [[[0.0]], [[90.0]]], 4000)]).result()[0] for sampler in samplers]
    data = results[0].data
    assert isinstance(samplers[0], BaseSamplerV2) and data.shape == (2, 1)
    assert data.first == results[1].data.first != results[2].data.first
    assert (data.first.array == 2).mean(axis=2).ravel() == pytest.approx(
        [0.96, 0.01 + 0.95 / np.e], abs=0.025
    )
    assert data.second.array.mean() < 0.1
    assert results[0].metadata["simulated"] and results[0].metadata["unprobed_qubits"] == [5]
    assert "no figures for qubit 5" in caplog.text


def test_the_sampler_warns_of_timing_that_the_circuit_leaves_open(caplog):
    circuit = QuantumCircuit(2)
    circuit.x([0, 1])
    circuit.delay(30 * TICKS, 0)
    circuit.measure_all()
    with caplog.at_level(logging.WARNING, "qnm_hw"):
        MemorySampler(device("fake_fez"), MEMORY).run([circuit]).result()
    assert "up to 30.0 µs later" in caplog.text


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda circuit: circuit.h(0), "no h on"),
        (lambda circuit: circuit.cz(0, 2), r"no cz on the qubits \[0, 2\]"),
        (lambda circuit: (circuit.measure(0, 0), circuit.x(0)), "after its measurement"),
        (lambda circuit: circuit.if_test((0, 1), QuantumCircuit(1), [0], []), "control flow"),
        (lambda circuit: circuit.cz(range(9), range(1, 10)), "are 11. Memory is simulated for at most 10"),
    ],
)
def test_the_sampler_refuses_what_it_cannot_simulate(build, message):
    circuit = QuantumCircuit(10, 1)
    build(circuit)
    circuit.measure(1, 0)
    with pytest.raises(InputError, match=message):
        MemorySampler(device("fake_fez"), MEMORY).run([circuit])


def test_the_rough_models_qubits_keep_their_memory_from_job_to_job():
    first, second = (errors_of(noise("fake_fez", rough=ROUGH), seed).calibration for seed in (1, 2))
    assert (
        np.array_equal(first.splitting, second.splitting) and first.spread.any() and first.defects[:, 0].any()
    )
    qubit = int(first.splitting.argmax())
    gates = QuantumCircuit(qubit + 1)
    gates.sx(qubit)
    gates.delay(round(0.5e6 / first.splitting[qubit] * TICKS), qubit)
    gates.rz(Parameter(parameter_name(0)), qubit)
    gates.sx(qubit)
    rough, published = (
        np.ptp(simulated(model, template_of(gates, [qubit]), QUARTERS).histograms[:, 0, 1])
        for model in (noise("fake_fez", rough=ROUGH), noise("fake_fez"))
    )
    assert rough < 0.02 and published > 0.4


def test_a_template_with_entangling_gates_and_delays_agrees_with_the_stand_in():
    gates, shots = QuantumCircuit(2), 6000
    gates.sx([0, 1])
    gates.cz(0, 1)
    gates.delay(15 * TICKS)
    gates.sx([0, 1])
    template, model = template_of(gates, [0, 1]), Noise(device_with_memory(device("fake_fez"), MEMORY))
    ours = simulated(model, template, QUARTERS[:1], shots).histograms[0, 0]
    assert chance_of_agreement(ours, histogram(stand_in().counts(template.circuit, shots), 2)) > 1e-3
