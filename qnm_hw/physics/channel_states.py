"""The states that a channel prepares: their circuit, and the landmarks that tell them apart."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qnm_hw.physics.channels import Channel
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.physics.states import StateFamily

# Near an overlap of 1 noise drowns the slope, and far from it the slope fades. Between, at about
# this angle, an inversion test's shot says the most about the state.
INFORMATIVE_ANGLE = 1.8


def channel_circuit(channel: Channel) -> QuantumCircuit:
    """Qubit 0 is the system, which starts in |+>, and qubit 1 its environment."""
    circuit = QuantumCircuit(2, name=channel.name)
    circuit.h(0)
    circuit.cry(Parameter("θ"), 0, 1)
    if channel.relaxes:
        circuit.cx(1, 0)
    return circuit


def channel_family(channel: Channel, with_environment: bool = False) -> StateFamily:
    return StateFamily.of(channel_circuit(channel), None if with_environment else [0])


def channel_landmarks(
    channel: Channel, test: OverlapTest, angles: np.ndarray, count: int | None
) -> np.ndarray:
    """Reference angles for a built-in channel. They depend on the span of the angles, not on labels."""
    if test.whole_register:
        middle = (angles.min(axis=0) + angles.max(axis=0)) / 2
        return (middle + INFORMATIVE_ANGLE * np.linspace(-1, 1, count or 3)[:, None, None]).round(12)
    # States whose overlap changes fastest with the sample's. Phase damping moves the system along x, so
    # they are +x and -x. Amplitude damping turns it toward z: +x, z, and a mixed state between z and -x.
    corners = np.pi * np.array([0, 1, 4 / 3] if channel.relaxes else [0, 2])
    spread = np.interp(np.linspace(0, len(corners) - 1, count or len(corners)), range(len(corners)), corners)
    return spread[:, None, None] + np.zeros(angles.shape[1:])
