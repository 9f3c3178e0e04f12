"""The cost model and the count of instructions, against the client's own circuits and IBM's formula."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit_ibm_runtime.executor_sampler.prepare import prepare
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.options_models.sampler import SamplerOptions

from qnm_hw import InputError
from qnm_hw.measure.budget.cost import execution_seconds, randomisations
from qnm_hw.measure.budget.margins import control_instructions
from qnm_hw.measure.ibm.program import sampler_options
from qnm_hw.spec import Measure
from qnm_hw.work import in_rounds
from tests.compiled import device
from tests.stand_in import rules

MANILA = FakeManilaV2()


def random_round(seed):
    rng = np.random.default_rng(seed)
    circuit = QuantumCircuit(5, 4)
    for kind, qubit in rng.integers(0, [5, 4], (rng.integers(1, 25), 2)).tolist():
        if kind == 0:
            circuit.cx(qubit, qubit + 1)
        elif kind == 1:
            circuit.barrier(qubit, qubit + 1)
        elif kind == 2:
            circuit.rz(0.3, qubit)
        else:
            circuit.sx(qubit)
    circuit.barrier()
    circuit.measure(range(4), range(4))
    return circuit


@given(st.integers(0, 10_000), st.integers(1, 3), st.booleans(), st.booleans())
@settings(max_examples=60, derandomize=True, deadline=None)
def test_instructions_are_counted_as_the_client_sends_them(seed, rounds, twirled, decoupled):
    circuit = in_rounds(random_round(seed), rounds)
    options = sampler_options(1, Measure(twirling=twirled, dynamical_decoupling=decoupled))
    sent = rules.control_instructions(prepare([circuit], SamplerOptions(**options), 1, backend=MANILA)[0])
    counted = control_instructions(circuit, twirled, decoupled)
    assert counted >= sent if decoupled else counted == sent


@pytest.mark.parametrize("seed", range(5))
def test_an_execution_takes_the_delay_the_reset_and_what_qiskit_schedules(seed):
    circuit = in_rounds(random_round(seed), 2)
    circuit.delay(1600, 1)
    circuit.delay(3e-6, 1, unit="s")
    by_the_guide = 50e-6 + MANILA.target["reset"][0,].duration + circuit.estimate_duration(MANILA.target)
    assert execution_seconds(circuit, device("fake_manila"), 50) - by_the_guide == pytest.approx(7e-6)


@pytest.mark.parametrize(
    ("backend", "delay", "allowed"),
    [("fake_manila", 501, "0 to 500"), ("fake_berlin", 250, "1000 to 4000"), ("fake_fez", 19, r"20 to \d+")],
)
def test_a_delay_outside_the_devices_range_is_refused(backend, delay, allowed):
    with pytest.raises(InputError, match=f"rep_delay_us.*{allowed} µs"):
        execution_seconds(random_round(0), device(backend), delay)


@given(st.integers(1, 100_000))
@settings(derandomize=True)
def test_twirling_never_adds_shots_and_loses_few(shots):
    count = randomisations(shots)
    assert shots - max(1, shots // 100) <= count * (shots // count) <= shots
