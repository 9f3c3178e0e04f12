"""What a backend's name stands for."""

import json
from dataclasses import dataclass
from pathlib import Path

from qnm_hw.device import Device
from qnm_hw.errors import InputError, suggest
from qnm_hw.spec import Measure

IDEAL = ("exact", "aer")


@dataclass(frozen=True)
class Backend:
    name: str
    simulated: bool

    def device(self, qubits: int) -> tuple[Device | None, str | None]:
        """Its calibration now, and the service instance that gives access to it."""
        return (None if self.name in IDEAL else fake_device(self.name)), None


def choose_backend(measure: Measure, require_hardware: bool = False) -> Backend:
    """Needs neither the network nor the Runtime client, so stored runs are found quickly."""
    return Backend(measure.backend, simulated=True)


def fake_device(name: str) -> Device:
    from qiskit_ibm_runtime import fake_provider

    fakes = {
        fake.backend_name: fake for fake in vars(fake_provider).values() if hasattr(fake, "props_filename")
    }
    if name not in fakes:
        raise InputError(f"measure.backend: unknown backend {name!r}. {suggest(name, [*IDEAL, *fakes])}")
    fake = fakes[name]
    files = (Path(fake.dirname, file) for file in (fake.conf_filename, fake.props_filename))
    return Device(name, *(json.loads(file.read_bytes()) for file in files))
