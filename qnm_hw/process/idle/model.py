"""What an idle qubit does under each cause of memory: its Ramsey coherence, its echo and its decay.

The qubit's frequency is fixed during a shot and varies between shots. It may exchange its excitation with one
defect, for which the Lindblad equation is solved exactly. A frequency f turns <X> + i<Y> by exp(2πi f t).
"""

from typing import NamedTuple

import numpy as np

# Where slow noise acts beside a defect, it is averaged over these multiples of its standard deviation.
_SLOW_NODES = np.linspace(-3.3, 3.3, 21)
_SLOW_WEIGHTS = np.exp(-(_SLOW_NODES**2) / 2) / np.exp(-(_SLOW_NODES**2) / 2).sum()


class IdleModel(NamedTuple):
    """A batch of models. Each field is a column, with a row for each model; all use one unit of time."""

    relaxation: np.ndarray  # 1 / T1
    decoherence: np.ndarray  # 1 / T2
    detuning: np.ndarray  # midway between the two frequencies, if there are two
    splitting: np.ndarray
    imbalance: np.ndarray  # the share of shots at the upper frequency, less that at the lower
    spread: np.ndarray
    coupling: np.ndarray
    defect_detuning: np.ndarray  # the defect's frequency less the qubit's
    defect_relaxation: np.ndarray

    def coherence(self, times: np.ndarray) -> np.ndarray:
        """<X> + i<Y> after preparing |+>, shaped (models, times)."""
        if self.coupling.any():
            offsets, weights = self._frequencies()
            amplitudes = _evolved(self._coherence_matrix(offsets)[..., :2, :2], times)
            return (weights[..., None] * amplitudes[..., 0, 0]).sum(axis=1)
        beat = np.pi * self.splitting * times
        exponent = (2j * np.pi * self.detuning - self.decoherence) * times
        envelope = np.exp(exponent - (2 * np.pi * self.spread * times) ** 2 / 2)
        return envelope * (np.cos(beat) + 1j * self.imbalance * np.sin(beat))

    def echo(self, times: np.ndarray, shift: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The factors A and B by which a wait with an X pulse half way turns a coherence c into A c* + B c.

        `shift` is added to the qubit's frequency during the second half.
        """
        if not self.coupling.any():
            refocused = np.exp((1j * np.pi * shift - self.decoherence) * times)
            return refocused, np.zeros_like(refocused)
        offsets, weights = self._frequencies()
        before = _evolved(self._coherence_matrix(offsets)[..., :2, :2], times / 2)
        after = _evolved(self._coherence_matrix(offsets + shift), times / 2)
        seen = after[..., 0, :] + after[..., 3, :]
        # The pulse conjugates the qubit's coherence, and lifts the defect's to where the qubit is excited.
        refocused, returned = seen[..., 0] * before[..., 0, 0].conj(), seen[..., 2] * before[..., 1, 0]
        return (weights[..., None] * refocused).sum(axis=1), (weights[..., None] * returned).sum(axis=1)

    def survival(self, times: np.ndarray) -> np.ndarray:
        """The chance to find the qubit in |1> after preparing it there, shaped (models, times)."""
        if not self.coupling.any():
            return np.exp(-self.relaxation * times)
        return self._excitation(times, 0.0)[..., 0].real

    def neighbours_coherence(self, times: np.ndarray, zz: np.ndarray) -> np.ndarray:
        """The factor on a neighbour's coherence if this qubit starts in |1>, for a column of ZZ values."""
        if not self.coupling.any():
            return excited_neighbour(zz, self.relaxation, times)
        return 1 + 2j * np.pi * zz * self._excitation(times, zz)[..., -1]

    def _excitation(self, times: np.ndarray, zz: np.ndarray | float) -> np.ndarray:
        """Solve the optical Bloch equations from |1>, within the coherence of a neighbour that has this ZZ.

        The last axis holds both populations, both coherences between them, and the first one's integral.
        """
        offsets, weights = self._frequencies()
        g, gap, shift = (2j * np.pi * f for f in (self.coupling, offsets - self.defect_detuning, zz))
        damping = self.decoherence + self.defect_relaxation / 2
        matrix = _matrix(
            [shift - self.relaxation, 0, -g, g, 0],
            [0, -self.defect_relaxation, g, -g, 0],
            [-g, g, shift + gap - damping, 0, 0],
            [g, -g, 0, -gap - damping, 0],
            [1, 0, 0, 0, 1e-6],  # not 0, which a qubit without decay would have as an eigenvalue twice
        )
        return (weights[..., None, None] * _evolved(matrix, times)[..., 0]).sum(axis=1)

    def _frequencies(self) -> tuple[np.ndarray, np.ndarray]:
        """The offsets of a shot's frequency from `detuning`, and their chances, shaped (models, nodes)."""
        offsets, weights = np.zeros_like(self.detuning), np.ones_like(self.detuning)
        if self.spread.any():
            offsets, weights = self.spread * _SLOW_NODES, weights * _SLOW_WEIGHTS
        if self.splitting.any():
            offsets = np.hstack([offsets + self.splitting / 2, offsets - self.splitting / 2])
            weights = np.hstack([weights * (1 + self.imbalance) / 2, weights * (1 - self.imbalance) / 2])
        return offsets, weights

    def _coherence_matrix(self, offsets: np.ndarray) -> np.ndarray:
        """The generator of the entries <10|ρ|00>, <01|ρ|00>, <11|ρ|10> and <11|ρ|01>, the qubit first."""
        qubit = 2j * np.pi * (self.detuning + offsets) - self.decoherence
        defect = 2j * np.pi * (self.detuning + self.defect_detuning) - self.defect_relaxation / 2
        g = 2j * np.pi * self.coupling
        return _matrix(
            [qubit, g, 0, self.defect_relaxation],
            [g, defect, self.relaxation, 0],
            [0, 0, defect - self.relaxation, -g],
            [0, 0, -g, qubit - self.defect_relaxation],
        )


def excited_neighbour(zz: np.ndarray, relaxation: np.ndarray | float, times: np.ndarray) -> np.ndarray:
    """The factor on a qubit's coherence from a neighbour in |1>, which shifts it by `zz` until it decays."""
    rate = 2j * np.pi * zz - relaxation - 1e-12  # never exactly 0
    return np.exp(rate * times) + relaxation * np.expm1(rate * times) / rate


def _matrix(*rows: list[np.ndarray | complex]) -> np.ndarray:
    shape = np.broadcast(*(entry for row in rows for entry in row)).shape
    matrix = np.empty((*shape, len(rows), len(rows)), dtype=complex)
    for i, row in enumerate(rows):
        for j, entry in enumerate(row):
            matrix[..., i, j] = entry
    return matrix


def _evolved(matrix: np.ndarray, times: np.ndarray) -> np.ndarray:
    """exp(matrix t) for each time, shaped (..., times, n, n)."""
    rates, modes = np.linalg.eig(matrix)
    size = rates.shape[-1]
    projectors = np.einsum("...ik,...kj->...kij", modes, np.linalg.inv(modes))
    summed = np.exp(rates[..., None, :] * times[:, None]) @ projectors.reshape(*rates.shape, size * size)
    return summed.reshape(*summed.shape[:-1], size, size)
