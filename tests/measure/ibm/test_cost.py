"""The cost model and the count of instructions, against the client's own circuits and IBM's formula."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit_ibm_runtime.executor_sampler.prepare import prepare
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.options_models.sampler import SamplerOptions

from qnm_hw import InputError
from qnm_hw.measure.budget.cost import USUAL_TARIFF, Tariff, execution_seconds
from qnm_hw.measure.budget.margins import control_instructions
from qnm_hw.measure.ibm.program import sampler_options, sampler_pubs
from qnm_hw.spec import Measure
from qnm_hw.work import Piece, Pub, Template, in_rounds, to_qpy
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
@settings(max_examples=30, derandomize=True, deadline=None)
def test_instructions_are_counted_as_the_client_sends_them(seed, rounds, twirled, decoupled):
    template = Template(to_qpy(random_round(seed)), 1.0, 1, 4, 0.0, rounds)
    pubs = sampler_pubs(Piece((Pub(template, np.zeros((1, 0))),), 1, seed, 0.0), MANILA.target, twirled)
    options = SamplerOptions(**sampler_options(Measure(dynamical_decoupling=decoupled)))
    sent = rules.control_instructions(prepare(pubs, options, backend=MANILA)[0])
    counted = control_instructions(template.circuit, twirled, decoupled)
    assert counted >= sent if decoupled or twirled else counted == sent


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


def test_bills_that_match_their_estimates_leave_the_tariff_alone():
    jobs = [(circuits, 4.3, USUAL_TARIFF.seconds(circuits, 4.3)) for circuits in (10, 700, 3000)]
    assert Tariff.fitted(jobs) == replace(USUAL_TARIFF, bills=3)


@given(st.floats(2, 6), st.floats(1e-3, 6e-3), st.floats(0.9, 1.3))
@settings(derandomize=True, max_examples=30)
def test_a_few_bills_predict_the_next_one(job, circuit, executing):
    def bill(circuits, seconds):
        return np.ceil(job + circuit * circuits + executing * seconds)

    earlier = [(1000, 2.0), (100, 1.0), (3000, 10.0), (600, 30.0), (60, 5.0)]
    tariff = Tariff.fitted([(*size, bill(*size)) for size in earlier])
    assert tariff.seconds(2000, 13.0) == pytest.approx(bill(2000, 13.0), abs=1)
