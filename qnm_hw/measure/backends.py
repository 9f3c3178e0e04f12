"""What a backend's name stands for."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from qnm_hw.device import Device
from qnm_hw.errors import InputError, suggest
from qnm_hw.measure.ibm.account import HOW_TO_SAVE, LEAST_BUSY, has_account
from qnm_hw.spec import Measure

if TYPE_CHECKING:
    pass

EXACT = "exact"
IDEAL = (EXACT, "aer")  # without gate or readout noise


@dataclass(frozen=True)
class Backend:
    name: str
    simulated: bool
    stands_in_for: str | None = None  # the device that was asked for, when there is no account

    def model(self) -> Device | None:
        """The calibration that a simulated backend runs under."""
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
    """Needs neither the network nor the Runtime client, so stored runs are found quickly."""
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
    return "fake_fez" if name == LEAST_BUSY else name.replace("ibm_", "fake_", 1)


def fake_device(name: str) -> Device:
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
