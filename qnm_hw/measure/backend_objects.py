"""Qiskit's backend objects as backends: a fake one, an Aer simulator with any noise model, or a device."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import TYPE_CHECKING

from qnm_hw.device import TWO_QUBIT_GATES
from qnm_hw.errors import InputError
from qnm_hw.measure.backends import Backend, fake_device
from qnm_hw.measure.ibm.login import borrow_login
from qnm_hw.measure.made_up_devices import (
    ONE_QUBIT_BASES,
    OWN_NOISE,
    Instructions,
    device_for,
    device_with,
    require_noise_on,
)
from qnm_hw.measure.noise_models import ByContent, NoiseDescription

if TYPE_CHECKING:
    from qiskit.providers import BackendV2
    from qiskit.transpiler import Target
    from qiskit_aer.noise import NoiseModel

Described = tuple[dict[str, str], Backend | None]


def described(backend: object) -> Described:
    """Give the `[measure]` keys that name a backend and, if no name can, the backend itself.

    Raises:
        InputError: It is of no kind that can be run or simulated.
    """
    if isinstance(backend, str):
        return {"backend": backend}, None
    if isinstance(backend, Backend):
        return {"backend": backend.name}, backend
    from qiskit.providers.fake_provider import GenericBackendV2
    from qiskit_aer import AerSimulator
    from qiskit_ibm_runtime import IBMBackend
    from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

    if isinstance(backend, IBMBackend):
        return borrow_login(backend), None
    if isinstance(backend, AerSimulator):
        return _simulator(backend.options.noise_model, backend.target)
    if isinstance(backend, FakeBackendV2 | GenericBackendV2):
        shipped_as = backend.backend_name if isinstance(backend, FakeBackendV2) else None
        return _calibrated(ByContent(_calibration(backend.target), backend), shipped_as)
    raise InputError(
        f"backend: cannot use a {type(backend).__name__}. Give a name, a fake backend such as FakeFez(), an "
        "AerSimulator, which may have a noise_model, or an IBMBackend."
    )


@lru_cache(maxsize=4)  # a training asks at every step, and a large chip takes seconds
def _calibrated(backend: ByContent[BackendV2], shipped_as: str | None) -> Described:
    """Name a fake backend as the Runtime client ships it, or else simulate its calibration as it is now."""
    from qiskit_aer.noise import NoiseModel

    if shipped_as and backend.content == _calibration(fake_device(shipped_as).target):
        return {"backend": shipped_as}, None
    return _simulator(NoiseModel.from_backend(backend.value), backend.value.target)


def _simulator(model: NoiseModel | None, target: Target) -> Described:
    if model is None or model.is_ideal():
        return {"backend": "aer"}, None
    noise, couplers = NoiseDescription.of(model), target.build_coupling_map()
    if couplers is None:
        device = None
    elif any(None in target[gate] for gate in TWO_QUBIT_GATES if gate in target):
        # A simulator with a coupling map of its own offers every gate, so the noise chooses among them.
        device = device_for(noise, couplers.size(), couplers.get_edges())
    else:
        require_noise_on(target.operation_names, noise)
        device = device_with(_listed_instructions(target))
    return {"backend": OWN_NOISE}, Backend(OWN_NOISE, simulated=True, noise=noise, device=device)


def _calibration(target: Target) -> Hashable:
    """List all that a noise model is made from."""
    lifetimes = tuple((qubit.t1, qubit.t2) for qubit in target.qubit_properties or ())
    return frozenset(_listed_instructions(target).items()), lifetimes


def _listed_instructions(target: Target) -> Instructions:
    known = {"measure", *TWO_QUBIT_GATES, *(gate for basis in ONE_QUBIT_BASES for gate in basis)}
    found = {}
    for name in sorted(known & set(target.operation_names)):
        for qubits, properties in target[name].items():
            error, seconds = (properties.error, properties.duration) if properties else (0.0, 0.0)
            for place in [qubits] if qubits else [(qubit,) for qubit in range(target.num_qubits)]:
                found[name, place] = (error or 0.0, seconds or 0.0)
    return found
