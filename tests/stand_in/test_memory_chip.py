"""The stand-in's trajectories against closed forms."""

import numpy as np
import pytest
from qiskit import QuantumCircuit

from tests.stand_in.memory_chip import MemoryChip

SECONDS, SHOTS = 30e-6, 20_000


@pytest.fixture
def chip():
    chip = MemoryChip("ibm_manila")
    chip.readout, chip.gate_errors, chip.t1, chip.t2 = [[0, 0]] * 5, {}, [100e-6] * 5, [80e-6] * 5
    return chip


def expectation(chip, first, angle=None, excited=()):
    """Of Z on qubit 0 after a wait; with an angle, after a last rz and sx."""
    circuit = QuantumCircuit(5, 1)
    getattr(circuit, first)(0)
    for qubit in excited:
        circuit.x(qubit)
    circuit.delay(round(SECONDS / chip.target.dt), unit="dt")
    if angle is not None:
        circuit.rz(angle, 0)
        circuit.sx(0)
    circuit.measure(0, 0)
    return 1 - 2 * chip.counts(circuit, SHOTS)["1"] / SHOTS


def test_a_ramsey_fringe_has_the_factor_of_each_cause(chip):
    chip.detunings, chip.splittings, chip.spreads, chip.zz = {0: 4e3}, {0: [7e3]}, {0: 3e3}, {(0, 1): 20e3}
    rate = 2j * np.pi * 20e3 - 1e4
    neighbour = np.exp(rate * SECONDS) + 1e4 * np.expm1(rate * SECONDS) / rate
    own = np.exp(SECONDS * (2j * np.pi * 4e3 - 1 / 80e-6) - (2 * np.pi * 3e3 * SECONDS) ** 2 / 2)
    x, y = (expectation(chip, "sx", angle, excited=[1]) for angle in (np.pi, np.pi / 2))
    assert x + 1j * y == pytest.approx(own * np.cos(np.pi * 7e3 * SECONDS) * neighbour, abs=0.025)


def test_a_defect_gives_rabis_formula(chip):
    chip.t2, chip.defects = [200e-6] * 5, {0: [(20e3, 30e3, 100e-6)]}
    kept = np.exp(-SECONDS / 100e-6) * (1 - (40 / 50 * np.sin(np.pi * 50e3 * SECONDS)) ** 2)
    assert expectation(chip, "x") == pytest.approx(1 - 2 * kept, abs=0.025)
