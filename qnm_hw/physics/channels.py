"""Amplitude and phase damping: how a bath's coherence c becomes a circuit's angles, and a qubit's state."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Channel:
    """What a bath does to a qubit that starts in |+>."""

    name: str
    default_bath: str
    relaxes: bool  # the population decays too, as |c|²

    def state(self, coherence: np.ndarray) -> np.ndarray:
        """Give the system's Bloch vector for each c, along a new last axis."""
        return np.stack(
            [coherence.real, coherence.imag, (1 - np.abs(coherence) ** 2) * self.relaxes], axis=-1
        )

    def bloch_vector(self, angle: ArrayLike) -> np.ndarray:
        """Give the system's Bloch vector after the circuit for a real c, along a new last axis."""
        return self.state(np.cos(np.asarray(angle) / 2))


CHANNELS = {
    channel.name: channel
    for channel in (
        Channel("amplitude_damping", "lorentzian", relaxes=True),
        Channel("phase_damping", "telegraph", relaxes=False),
    )
}


def circuit_angles(coherence: np.ndarray, unsigned: bool = False) -> np.ndarray:
    """Give θ for each real c, or θ and φ for each complex one, along a new last axis.

    They are rounded, so that a state is recognised on a machine whose last digits differ.
    """
    if np.iscomplexobj(coherence):
        theta = 2 * np.arccos(np.abs(coherence).clip(max=1))
        return np.stack([theta, np.angle(coherence)], axis=-1).round(12)
    size = np.abs(coherence) if unsigned else coherence
    return (2 * np.arccos(size.clip(-1, 1)))[..., None].round(12)
