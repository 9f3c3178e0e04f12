"""The errors of gates, readout and preparation that one job meets, on any physical qubits.

Each method takes an array with a row or an entry for each copy of a part, and answers for each.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache, reduce
from typing import TYPE_CHECKING

import numpy as np
from qiskit.quantum_info import SuperOp

from qnm_hw.hashing import derived_seed
from qnm_hw.measure.offline import channels
from qnm_hw.measure.offline.calibration import MEMORY, Calibration
from qnm_hw.measure.offline.noise import LEFT_EXCITED, Noise, Roughness

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel

PULSES = ("sx", "x", "u2", "u3")  # the one-qubit gates that a device drives; the others only turn a frame


class Errors:
    """No errors at all. The subclasses add them."""

    calibration: Calibration | None = None  # as it stands during this job
    idle = False  # whether a qubit decays, and feels ZZ, while it waits for another's gate
    twirled = False
    leakage: tuple[float, float] | None = None  # the chances to leak, and to return before a round

    def gate(self, name: str, qubits: np.ndarray) -> np.ndarray | None:
        """The channel that follows a gate, if any does."""
        return None

    def before_readout(self, qubits: np.ndarray) -> np.ndarray | None:
        """The channel that precedes a measurement, if any does."""
        return None

    def misread(self, qubits: np.ndarray) -> np.ndarray:
        """The chances to misread a 0 and a 1, along a new last axis."""
        return np.zeros((*qubits.shape, 2))

    def preparation(self, qubits: np.ndarray) -> np.ndarray:
        """The chance that an execution starts in |1>."""
        return np.zeros(qubits.shape)

    def reset(self, qubits: np.ndarray) -> np.ndarray:
        """The chance that a reset leaves |1>. It is a measurement and a flip, so it errs as readout does."""
        return self.misread(qubits).mean(axis=-1)


def errors_of(noise: Noise, seed: int) -> Errors:
    """Give the errors during the job with this seed."""
    if noise.aer_model is not None:
        return OwnErrors(noise)
    # What a probe measured already includes all that the rough model assumes.
    if noise.rough and noise.device and MEMORY not in noise.device.properties:
        return RoughErrors(noise, noise.rough, seed)
    return Errors() if noise.ideal else PublishedErrors(noise)


class PublishedErrors(Errors):
    """Aer's model of a calibration. It leaves out a `measure` gate's error, which repeats the readout's."""

    calibration: Calibration

    def __init__(self, noise: Noise) -> None:
        assert noise.calibration
        self.calibration = noise.calibration
        self._rep_delay_us = noise.rep_delay_us

    def gate(self, name: str, qubits: np.ndarray) -> np.ndarray | None:
        error, seconds = self.calibration.gate(name, qubits)
        if not (error.any() or seconds.any()):
            return None
        t1, t2 = self.calibration.t1, self.calibration.t2
        relaxed = reduce(
            channels.side_by_side, (channels.relaxation(seconds, t1[q], t2[q]) for q in qubits.T)
        )
        return channels.gate_error(error, relaxed)

    def misread(self, qubits: np.ndarray) -> np.ndarray:
        return self.calibration.misread[qubits]

    def preparation(self, qubits: np.ndarray) -> np.ndarray:
        error = self._usual_preparation(qubits)
        if self._rep_delay_us is None:
            return error
        usual = self._left_excited(qubits, self.calibration.rep_delay)
        return (error + self._left_excited(qubits, self._rep_delay_us * 1e-6) - usual).clip(min=0)

    def _usual_preparation(self, qubits: np.ndarray) -> np.ndarray:
        return np.zeros(qubits.shape)

    def _left_excited(self, qubits: np.ndarray, delay: float) -> np.ndarray:
        return LEFT_EXCITED * np.exp(-delay / self.calibration.t1[qubits])


class RoughErrors(PublishedErrors):
    """Larger gate errors that drift, coherent errors, preparation error, and qubits with memory."""

    idle = True

    def __init__(self, noise: Noise, rough: Roughness, seed: int) -> None:
        super().__init__(noise)
        assert noise.device
        self._rough, self.twirled, self._device = rough, noise.twirled, noise.device.name
        self.leakage = (rough.leakage, rough.recovery) if rough.leakage else None
        listed = self.calibration.with_memory(rough.memory(self._device, self.calibration))
        rng = np.random.default_rng(derived_seed("drift", seed))
        shift = rng.normal(size=(3, 1)) + rng.normal(size=(3, len(listed.t1)))
        self._gate_drift, readout_drift, decay_drift = np.exp(rough.drift * shift)
        self._layer_factor = max(listed.layer_factor or rough.layer_factor, 1.0)
        self.calibration = replace(
            listed,
            t1=listed.t1 / decay_drift,
            t2=listed.t2 / decay_drift,
            misread=np.minimum(listed.misread * readout_drift[:, None], np.maximum(listed.misread, 0.5)),
            gates={
                (name, qubits): (error * self._layer_factor * self._gate_drift[qubits[0]], seconds)
                for (name, qubits), (error, seconds) in listed.gates.items()
            },
            zz=np.where(listed.coupled & (listed.zz == 0), rough.zz_hertz, listed.zz),
        )

    def gate(self, name: str, qubits: np.ndarray) -> np.ndarray | None:
        channel = super().gate(name, qubits)
        if channel is None:
            return None
        if qubits.shape[1] == 2:
            channel = channel @ self._stray_phases(qubits)
            if self.twirled:
                channel = channel @ channels.side_by_side(*map(self._twirl_pulse, qubits.T))
        elif name in PULSES:
            angle = self._rough.over_rotation * self._miscalibration(qubits)[0]
            channel = channel @ channels.x_rotation(angle)
        # A Pauli frame stays on each qubit throughout, so it twirls the one-qubit gates too.
        return channels.twirled(channel) if self.twirled else channel

    def _twirl_pulse(self, qubits: np.ndarray) -> np.ndarray:
        """The error of the flip that changes a qubit's frame before half of its two-qubit gates."""
        flip = self.gate("x", qubits[:, None])
        return np.tile(np.eye(4), (len(qubits), 1, 1)) if flip is None else (flip + np.eye(4)) / 2

    def _stray_phases(self, qubits: np.ndarray) -> np.ndarray:
        first, second, both = self._miscalibration(qubits)
        in_order = qubits[:, 0] < qubits[:, 1]
        own = np.where(in_order, [first, second], [second, first])
        channel = channels.side_by_side(*channels.coherence(np.exp(1j * self._rough.stray_phase * own)))
        return channel @ channels.controlled_phase(self._rough.stray_controlled_phase * both)

    def _miscalibration(self, qubits: np.ndarray) -> np.ndarray:
        """Three standard normal numbers that belong to these qubits of this device, times their drift."""
        places = np.sort(qubits, axis=1)
        fixed = [_fixed_normals(self._device, *row) for row in places.tolist()]
        return np.transpose(fixed) * self._gate_drift[places[:, 0]]

    def _usual_preparation(self, qubits: np.ndarray) -> np.ndarray:
        assumed = self._rough.preparation_error + self._left_excited(qubits, self.calibration.rep_delay)
        listed = self.calibration.init_error[qubits]
        return np.where(np.isnan(listed), assumed, listed)


@cache
def _fixed_normals(device: str, *qubits: int) -> np.ndarray:
    return np.random.default_rng(derived_seed(device, list(qubits))).normal(size=3)


class OwnErrors(Errors):
    """The errors of a user's Aer model. It has no public getters, so this reads its private tables."""

    def __init__(self, noise: Noise) -> None:
        self._model: NoiseModel = noise.aer_model
        self.calibration = noise.calibration
        self._of_device = PublishedErrors(noise) if noise.device else Errors()

    def gate(self, name: str, qubits: np.ndarray) -> np.ndarray | None:
        local, default = self._model._local_quantum_errors, self._model._default_quantum_errors
        errors = [local.get(name, {}).get(tuple(row), default.get(name)) for row in qubits.tolist()]
        if all(error is None for error in errors):
            return None
        identity = np.eye(4 ** qubits.shape[1])
        return np.array([identity if error is None else SuperOp(error).data for error in errors])

    def before_readout(self, qubits: np.ndarray) -> np.ndarray | None:
        return self.gate("measure", qubits[:, None])

    def misread(self, qubits: np.ndarray) -> np.ndarray:
        local, default = self._model._local_readout_errors, self._model._default_readout_error
        errors = [local.get((qubit,), default) for qubit in qubits.ravel().tolist()]
        confusion = np.array([np.eye(2) if error is None else error.probabilities for error in errors])
        return confusion[:, [0, 1], [1, 0]].reshape(*qubits.shape, 2)

    def preparation(self, qubits: np.ndarray) -> np.ndarray:
        return self._of_device.preparation(qubits)

    def reset(self, qubits: np.ndarray) -> np.ndarray:
        channel = self.gate("reset", qubits.reshape(-1, 1))
        listed = 0.0 if channel is None else channel[:, 3, 0].real.reshape(qubits.shape)
        return np.where(listed > 0, listed, super().reset(qubits))
