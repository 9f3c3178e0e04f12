"""The IBM executor, through the real Runtime client, against the stand-in."""

import json
import logging
from pathlib import Path
from uuid import UUID

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_ibm_runtime import QiskitRuntimeService, Sampler

from qnm_hw.errors import InputError, QnmError
from qnm_hw.measure.ibm import results, transport
from qnm_hw.measure.ibm.account import has_account
from qnm_hw.measure.ibm.connection import Connection
from qnm_hw.measure.ibm.executor import IbmExecutor
from qnm_hw.measure.ibm.states import NoResult, Refused, Terms, Unavailable, Uncertain
from qnm_hw.spec import Measure
from qnm_hw.work import Piece, Pub, Template, parameter_name, to_qpy
from tests.stand_in.service import INSTANCES, TOKEN

ANGLES = np.linspace(0, np.pi, 7)[:, None]


def template(scale, tiles=((0, 1), (4, 3))):
    """Each tile ends in cos(a/2)|11> + sin(a/2)|00>, after `scale` copies of its cx."""
    circuit, angle = QuantumCircuit(5, 2 * len(tiles)), Parameter(parameter_name(0))
    for control, target in tiles:
        circuit.sx(control)
        circuit.rz(angle, control)
        circuit.sx(control)
        for _ in range(scale):
            circuit.cx(control, target)
            circuit.barrier(control, target)
    circuit.barrier([qubit for tile in tiles for qubit in tile])
    circuit.measure([qubit for tile in tiles for qubit in tile], circuit.clbits)
    return Template(to_qpy(circuit), scale, len(tiles), 2, 2.6e-4)


def piece(*templates, shots=1000):
    return Piece(tuple(Pub(t, ANGLES) for t in templates or [template(1)]), shots, 0, 10.0)


def submit(executor, work, tag="tag"):
    return executor.submit(work, Terms(tag, 60, 100, lambda session: None))


def manila(twirling=False, **settings):
    return IbmExecutor(Connection(), "ibm_manila", Measure(twirling=twirling, **settings))


def measure(ibm, work, **settings):
    executor = manila(**settings)
    job = submit(executor, work)
    ibm.clock.sleep(10)
    return executor.collect(job, work), ibm.jobs[job]


@pytest.fixture
def saved_accounts(ibm, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    path = Path.home() / ".qiskit" / "qiskit-ibm.json"

    def save(name, **options):
        url = ibm.environment["QISKIT_IBM_URL"]
        QiskitRuntimeService.save_account(TOKEN, url, filename=str(path), name=name, **options)
        return path

    return save


@pytest.mark.parametrize("twirling", [False, True])
@pytest.mark.parametrize("decoupling", [False, True])
def test_counts_follow_the_circuit_and_folds_survive(ibm, monkeypatch, twirling, decoupling):
    monkeypatch.setattr(results, "_BITS_AT_ONCE", 350)
    ibm.chips["ibm_manila"].readout = [[0, 0]] * 5
    work = piece(template(0), template(1), template(3), template(5))
    outcome, job = measure(ibm, work, twirling=twirling, dynamical_decoupling=decoupling)

    assert {item.circuit.count_ops().get("cx", 0) for item in job.program.items} == {0, 2, 6, 10}
    assert job.executions == work.executions
    assert any("delay" in item.circuit.count_ops() for item in job.program.items) == decoupling
    for item in job.program.items:
        assert not any(
            i.name == "x" and item.circuit.find_bit(i.qubits[0]).index == 2 for i in item.circuit.data
        )
    for counts, ones in zip(outcome.counts, [0b01, 0b11, 0b11, 0b11], strict=True):
        assert abs(counts.histograms[..., ones] / 1000 - np.cos(ANGLES / 2) ** 2).max() < 0.07
    theirs = QiskitRuntimeService().job(job.id).result()[0].data.c.array
    np.testing.assert_array_equal(
        outcome.counts[0].bit_strings[:: 4 if twirling else 1, : theirs.shape[1]], theirs
    )


@pytest.mark.parametrize("entangled", [False, True])
def test_twirling_keeps_each_column_on_its_own_gates(ibm, entangled):
    ibm.chips["ibm_manila"].readout = [[0, 0]] * 5
    circuit = QuantumCircuit(5, 3)
    for qubit, column in enumerate([2, 0, 3]):
        circuit.sx(qubit)
        for _ in range(20):
            circuit.rz(Parameter(parameter_name(column), uuid=UUID(int=column)) / 20, qubit)
        circuit.sx(qubit)
    if entangled:
        circuit.cx([1, 1], [0, 0])
    circuit.barrier()
    circuit.measure([0, 1, 2], [0, 1, 2])
    values = np.random.default_rng(0).uniform(0, np.pi, (5, 4))
    work = Piece((Pub(Template(to_qpy(circuit), 1, 3, 1, 2.6e-4), values),), 1000, 0, 10.0)
    ones = measure(ibm, work, twirling=True)[0].counts[0].histograms[..., 1] / 1000
    np.testing.assert_allclose(ones, np.cos(values[:, [2, 0, 3]] / 2) ** 2, atol=0.06)


def test_dispersion_matches_the_scatter_of_repeated_rows(ibm):
    circuit = QuantumCircuit(5, 2)
    circuit.sx([0, 1])
    circuit.rz(Parameter(parameter_name(0)), 0)
    circuit.cx(0, 1)
    circuit.rz(0.8, 0)
    circuit.sx([0, 1])
    circuit.barrier(0, 1)
    circuit.measure([0, 1], [0, 1])
    work = Piece((Pub(Template(to_qpy(circuit), 1, 1, 2, 2.6e-4), np.zeros((200, 1))),), 256, 0, 30.0)
    assert measure(ibm, work, twirling=True)[0].counts[0].dispersion < 1.1

    ibm.chips["ibm_manila"].over_rotation = 0.4
    counts = measure(ibm, work, twirling=True)[0].counts[0]
    mean = counts.histograms.mean(axis=0)
    scatter = counts.histograms.var(axis=0, ddof=1).sum() / (mean * (1 - mean / 256)).sum()
    assert scatter > 2
    assert scatter < counts.dispersion < 3 * scatter  # two twirls cancel more than independent ones would


def test_a_job_carries_its_limit_and_tag_and_returns_its_bill_and_calibration(ibm):
    ibm.queue_seconds, ibm.run_seconds, ibm.accounting_seconds = 2, 2, 20
    executor = manila()
    job = ibm.jobs[submit(executor, piece())]
    seen = []
    for seconds in (0, 3, 3, 20):
        ibm.clock.sleep(seconds)
        status = executor.status(job.id)
        seen.append((status.state, status.bill and status.bill.seconds))
    assert seen == [("queued", None), ("running", None), ("done", None), ("done", job.seconds)]
    assert (job.request["cost"], job.tags, "private" in job.request) == (60, ["qnm-hw", "tag"], False)
    asked_for = executor.collect(job.id, piece()).properties["asked_for"]
    assert asked_for == [ibm.metrics(job)["timestamps"]["running"]]


def test_the_client_as_shipped_pays_twice(ibm):
    """When this fails the client has changed, and the transport needs another look."""
    ibm.submit_faults.append("accept_502")
    Sampler(QiskitRuntimeService().backend("ibm_manila")).run([(template(1).circuit, ANGLES)], shots=10)
    assert len(ibm.jobs) == 2


@pytest.mark.parametrize(
    ("fault", "error", "created"),
    [
        ("accept_502", Uncertain, 1),
        ("accept_504", Uncertain, 1),
        ("accept_drop", Uncertain, 1),
        ("502", Uncertain, 0),
        ("429", Unavailable, 0),
        ("409", Refused, 0),
    ],
)
def test_a_failed_submission_is_not_repeated_and_says_what_is_known(ibm, fault, error, created):
    ibm.submit_faults.append(fault)
    executor = manila()
    with pytest.raises(error) as raised:
        submit(executor, piece())
    assert TOKEN not in str(raised.value)
    assert len(ibm.jobs) == created
    assert executor.find("tag", ibm.clock.now()) == next(iter(ibm.jobs), None)


def test_an_upload_may_take_longer_than_the_connect_timeout_but_not_stall(ibm, monkeypatch):
    monkeypatch.setattr(transport, "CONNECT_TIMEOUT", 1.0)
    circuit = QuantumCircuit(5, 1)
    for column in range(100):
        circuit.rz(Parameter(parameter_name(column)), 0)
    circuit.measure(0, 0)
    values = np.random.default_rng(0).random((9000, 100))
    work, executor = Piece((Pub(Template(to_qpy(circuit), 1, 1, 1, 2.6e-4), values),), 1, 0, 10.0), manila()
    ibm.upload_bits_a_second = 25e6
    submit(executor, work)
    assert 8 * ibm.requests[0] / ibm.upload_bits_a_second > 2.5 * transport.CONNECT_TIMEOUT

    ibm.upload_bits_a_second = 1e5
    with pytest.raises(Unavailable):  # no job can exist, so it may be sent again at once
        submit(executor, work)
    ibm.upload_bits_a_second = 1e12
    assert len(ibm.jobs) == 1


def test_listings_are_read_to_the_last_page(ibm):
    executor = manila()
    jobs = [submit(executor, piece(), f"tag{n}") for n in range(5)]
    assert sorted(job["id"] for job in executor.connection.jobs(tag="qnm-hw")) == jobs


def test_the_result_of_another_piece_is_not_taken(ibm):
    executor = manila()
    job = submit(executor, piece())
    ibm.clock.sleep(10)
    with pytest.raises(NoResult, match="shape"):
        executor.collect(job, piece(template(1, tiles=[(0, 1)])))


def test_circuits_are_checked_against_the_device(ibm):
    with pytest.raises(QnmError, match=r"cx on qubits \(0, 2\)"):
        measure(ibm, piece(template(1, tiles=[(0, 2)])))
    qubit = ibm.chips["ibm_manila"].properties["qubits"][3]
    qubit.append(qubit[0] | {"name": "operational", "unit": "", "value": 0})
    with pytest.raises(QnmError, match="faulty qubit 3"):
        measure(ibm, piece())
    assert not ibm.jobs


def test_least_busy_and_the_snapshot(ibm):
    ibm.chips["ibm_manila"].queue_length = 3
    ibm.add_device("ibm_lagos").queue_length = 9
    ibm.allowance = 600
    connection = Connection()
    device = connection.device("least_busy")
    assert json.loads(json.dumps(device.configuration)) == ibm.chips["ibm_manila"].configuration
    assert device.target.num_qubits == 5
    assert connection.device("least_busy", qubits=6).name == "ibm_lagos"
    assert connection.remaining().seconds == 600
    with pytest.raises(InputError, match="Did you mean 'ibm_lagos'"):
        connection.device("ibm_lagso")


def test_saved_accounts(saved_accounts):
    assert not has_account()
    with pytest.raises(InputError, match="save_account"):
        has_account("lab")
    saved_accounts("lab", channel="ibm_cloud", instance=INSTANCES["second"])
    assert has_account()
    with pytest.raises(InputError, match="no usable default account"):
        Connection()
    assert Connection("lab").instance == INSTANCES["second"]
    assert Connection("lab", "first").instance == INSTANCES["first"]

    path = saved_accounts("home", set_as_default=True)
    connection = Connection()
    connection.device("ibm_manila")
    assert connection.instance == INSTANCES["first"]

    path.write_text(path.read_text()[:-5])
    with pytest.raises(InputError, match="cannot be read"):
        has_account()


def test_a_failed_login_is_an_error_without_the_token(ibm, caplog):
    caplog.set_level(logging.DEBUG)
    ibm.token = "another"
    with pytest.raises(QnmError, match="Could not log in") as raised:
        Connection()
    assert TOKEN not in str(raised.value) + caplog.text
