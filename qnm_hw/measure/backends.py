"""What a backend's name stands for."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from qnm_hw.device import Device
from qnm_hw.errors import InputError, suggest
from qnm_hw.measure.ibm.account import HOW_TO_SAVE, LEAST_BUSY, has_account
from qnm_hw.measure.made_up_devices import device_for
from qnm_hw.measure.noise_models import NoiseDescription
from qnm_hw.spec import Measure

EXACT = "exact"
IDEAL = (EXACT, "aer")  # without gate or readout noise


@dataclass(frozen=True)
class Backend:
    """Where circuits run."""

    name: str
    simulated: bool
    stands_in_for: str | None = None  # the device that was asked for, when there is no account
    noise: NoiseDescription | None = None  # a user's own noise model, in place of a calibration's
    device: Device | None = None  # its qubits and gates, where the name does not give them

    @property
    def variant(self) -> list[object] | None:
        """What tells this backend's counts from those of another of the same name."""
        if self.noise is None:
            return None
        return [self.noise.key, self.device and self.device.properties]

    def model(self, qubits: int) -> Device | None:
        """Give the device that a simulated backend compiles a circuit of this many qubits for."""
        if self.device is not None:
            return self.device
        if self.noise is not None:
            return device_for(self.noise, qubits)
        try:
            return None if self.name in IDEAL else fake_device(self.name)
        except InputError:
            if self.stands_in_for is None:
                raise
        raise InputError(
            f"measure.backend: there is no IBM Quantum account to run on {self.stands_in_for}, and no "
            f"{self.name} to simulate it. Check the name, or use fake_fez. For an account: {HOW_TO_SAVE}"
        )


def choose_backend(measure: Measure, require_hardware: bool = False) -> Backend:
    """Find the backend that the settings name.

    It needs neither the network nor the Runtime client, so stored runs are found quickly.
    """
    name = measure.backend
    if name != LEAST_BUSY and not name.startswith("ibm_"):
        if require_hardware:
            raise InputError(f"Hardware is required, and {name} is a simulator. Use ibm_* or {LEAST_BUSY}.")
        return Backend(name, simulated=True)
    # Without an account, hardware that is required fails at the login, unless its run is stored.
    if require_hardware or has_account(measure.account, measure.instance):
        return Backend(name, simulated=False)
    return Backend(fake_name(name), simulated=True, stands_in_for=name)


def fake_name(name: str) -> str:
    """Name the fake backend that stands in for a device."""
    return "fake_fez" if name == LEAST_BUSY else name.replace("ibm_", "fake_", 1)


def fake_device(name: str) -> Device:
    """Read the calibration that the Runtime client ships for a fake backend."""
    from qiskit_ibm_runtime import fake_provider

    fakes = {
        fake.backend_name: fake for fake in vars(fake_provider).values() if hasattr(fake, "props_filename")
    }
    if name not in fakes:
        known = [*IDEAL, LEAST_BUSY, *fakes]
        raise InputError(f"measure.backend: unknown backend {name!r}. {suggest(name, known)}")
    fake = fakes[name]
    files = (Path(fake.dirname, file) for file in (fake.conf_filename, fake.props_filename))
    return Device(name, *(json.loads(file.read_bytes()) for file in files))
