"""What a simulation runs under: the published model, the rough one, or the user's own Aer model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.offline.calibration import Calibration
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

    @property
    def leaks(self) -> bool:
        return bool(self.rough and self.rough.leakage)
