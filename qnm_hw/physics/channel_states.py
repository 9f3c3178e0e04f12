"""The states that a channel prepares: their circuit, and the landmarks that tell them apart."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qnm_hw.physics.channels import Channel, circuit_angles
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.physics.states import StateFamily

# Near an overlap of 1 noise drowns the slope, and far from it the slope fades. Between, at about
# this angle, an inversion test's shot says the most about the state.
INFORMATIVE_ANGLE = 1.8
# The ranks of the inversion test's kernel. With s = sin(θ/2), it is linear in 1, s, s², c and c·s.
REAL_RANK, COMPLEX_RANK = 5, 7
SPIRAL_HEIGHT = 0.9  # of those tried, it gives seven landmarks the best-conditioned matrix


def channel_circuit(channel: Channel, with_phase: bool = False) -> QuantumCircuit:
    """Build the circuit for c = cos(θ/2), or `with_phase` for c = cos(θ/2) exp(iφ).

    Qubit 0 is the system, which starts in |+>, and qubit 1 its environment.
    """
    circuit = QuantumCircuit(2, name=channel.name)
    circuit.h(0)
    circuit.cry(Parameter("θ"), 0, 1)
    if with_phase:
        # Only the part that has not decayed takes the phase, so the state does not jump where c is 0.
        phase = Parameter("φ")
        circuit.rz(phase, 0)
        circuit.rz(-phase, 1)
    if channel.relaxes:
        circuit.cx(1, 0)
    return circuit


def channel_family(channel: Channel, with_environment: bool = False, with_phase: bool = False) -> StateFamily:
    """Give the channel's states: of both qubits, or of the system alone."""
    return StateFamily.of(channel_circuit(channel, with_phase), None if with_environment else [0])


def nearby_landmarks(angles: np.ndarray, count: int | None) -> np.ndarray:
    """Choose the inversion test's landmarks for states on a short arc, where three are enough."""
    middle = (angles.min(axis=0) + angles.max(axis=0)) / 2
    return (middle + INFORMATIVE_ANGLE * np.linspace(-1, 1, count or 3)[:, None, None]).round(12)


def spanning_landmarks(
    channel: Channel, test: OverlapTest, angles: np.ndarray, count: int | None
) -> np.ndarray:
    """Choose landmarks whose overlaps fix any state of the channel. Every time gets the same ones."""
    _, views, columns = angles.shape
    if test.whole_register:
        landmarks = _on_sphere(count or COMPLEX_RANK) if columns == 2 else _on_circle(count or REAL_RANK)
    else:
        landmarks = _around_equator(channel, count) if columns == 2 else _along_meridian(channel, count)
    return np.repeat(landmarks[:, None], views, axis=1)


def _on_circle(count: int) -> np.ndarray:
    """Spread θ over its whole period, starting from c = 0."""
    return (np.pi + 4 * np.pi * np.arange(count) / count)[:, None].round(12)


def _on_sphere(count: int) -> np.ndarray:
    """Spread (Re c, Im c, sin(θ/2)) over the sphere, along a spiral with three landmarks to a turn."""
    heights = SPIRAL_HEIGHT * np.linspace(1, -1, count)
    return np.column_stack([2 * np.arcsin(heights), 2 * np.pi / 3 * (np.arange(count) % 3)]).round(12)


def _along_meridian(channel: Channel, count: int | None) -> np.ndarray:
    """Take the states whose overlap changes fastest with the sample's.

    Phase damping moves the system along x, so they are +x and -x. Amplitude damping turns it toward z,
    so they are +x, z, and a mixed state between z and -x.
    """
    corners = np.pi * np.array([0, 1, 4 / 3] if channel.relaxes else [0, 2])
    places = np.linspace(0, len(corners) - 1, count or len(corners))
    return np.interp(places, range(len(corners)), corners)[:, None]


def _around_equator(channel: Channel, count: int | None) -> np.ndarray:
    """Take three or more states on the equator and, where the population decays, the pole."""
    poles = int(channel.relaxes)
    ring = np.exp(2j * np.pi * np.linspace(0, 1, count - poles if count else 3, endpoint=False))
    return circuit_angles(np.append(ring, np.zeros(poles)))
