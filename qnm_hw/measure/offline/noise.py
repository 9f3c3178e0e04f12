"""What a simulation runs under: the published model, the rough one, or the user's own Aer model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.hashing import derived_seed
from qnm_hw.measure.offline.calibration import Calibration
from qnm_hw.physics.chip_memory import ChipMemory, Defect, QubitMemory
from qnm_hw.spec import Measure

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel

# Assumed under every model: this share of a qubit's preparations fails with no delay between executions,
# and it falls with the qubit's T1. IBM says only that a shorter delay raises the error.
LEFT_EXCITED = 0.03


@dataclass(frozen=True)
class Roughness:
    """What the rough model assumes where the calibration is silent. docs/simulation.md gives the reasons."""

    preparation_error: float = 0.003  # after a long delay
    layer_factor: float = 1.5  # on every gate's listed error
    over_rotation: float = 0.01  # rms radians, of each one-qubit pulse
    stray_phase: float = 0.02  # rms radians, on each qubit of a two-qubit gate
    stray_controlled_phase: float = 0.04  # rms radians, of each two-qubit gate
    zz_hertz: float = 5e3
    leakage: float = 0.003  # the chance that a qubit which is read as 1 sticks there
    recovery: float = 0.04  # the chance that a stuck qubit returns before the next round
    drift: float = 0.1  # rms change of the errors' logarithms between jobs: the chip's, and each qubit's
    detuning_khz: float = 3.0  # rms
    # For each cause of memory, the share of qubits that have it and the range of its size in kHz.
    splitting: tuple[float, float, float] = (0.25, 4.0, 33.0)
    spread: tuple[float, float, float] = (0.15, 2.0, 6.0)
    defect: tuple[float, float, float] = (0.04, 8.0, 25.0)
    defect_t1_us: float = 60.0

    def memory(self, device: str, listed: Calibration) -> ChipMemory:
        """Give each qubit of a device at most one cause of memory, and the same one in every job."""
        rng = np.random.default_rng(derived_seed("memory", device))
        shares, low, high = np.transpose([self.splitting, self.spread, self.defect])
        qubits = {}
        for number, (t1, t2) in enumerate(zip(listed.t1 * 1e6, listed.t2 * 1e6, strict=True)):
            has = rng.multinomial(1, [*shares, 1 - shares.sum()])[:-1]
            splitting, spread, coupling = has * low * (high / low) ** rng.random()
            defect = Defect(coupling, 0.0, self.defect_t1_us) if coupling else None
            qubits[number] = QubitMemory(t1, t2, self.detuning_khz * rng.normal(), splitting, spread, defect)
        return ChipMemory(qubits)


ROUGH = Roughness()  # what noise = "rough" stands for


@dataclass(frozen=True, eq=False)
class Noise:
    """A noise model. With neither a device nor an Aer model, there is no noise.

    Attributes:
        device: Its calibration gives the errors, and the durations of gates.
        aer_model: The user's own errors of gates, resets and readout, in place of the calibration's.
        rough: What to add to the calibration's errors.
        rep_delay_us: The delay between executions, if it is not the device's default.
        twirled: Whether two-qubit gates are twirled.
    """

    device: Device | None = None
    aer_model: NoiseModel | None = None
    rough: Roughness | None = None
    rep_delay_us: float | None = None
    twirled: bool = False

    def __post_init__(self) -> None:
        if self.rough and (self.device is None or self.aer_model is not None):
            raise InputError(
                'measure.noise: "rough" adds to the calibration of a device, and this backend does not '
                'run under one. Use a backend such as fake_fez, or noise = "published".'
            )

    @classmethod
    def of(cls, measure: Measure, device: Device | None, aer_model: NoiseModel | None = None) -> Self:
        """The model that these settings ask for."""
        rough = ROUGH if measure.noise == "rough" else None
        return cls(device, aer_model, rough, measure.rep_delay_us, measure.twirls)

    @cached_property
    def calibration(self) -> Calibration | None:
        return Calibration.of(self.device) if self.device else None

    @property
    def ideal(self) -> bool:
        return self.device is None and self.aer_model is None

    @property
    def drifts(self) -> bool:
        return bool(self.rough and self.rough.drift)
