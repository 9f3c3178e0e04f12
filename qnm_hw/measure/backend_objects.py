"""Qiskit's backend objects as backends: a fake one, an Aer simulator with any noise model, or a device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qnm_hw.errors import InputError
from qnm_hw.measure.backends import Backend, fake_device
from qnm_hw.measure.made_up_devices import (
    ONE_QUBIT_BASES,
    OWN_NOISE,
    TWO_QUBIT_GATES,
    Instructions,
    device_with,
)
from qnm_hw.measure.noise_models import NoiseDescription

if TYPE_CHECKING:
    from qiskit.providers import BackendV2
    from qiskit.transpiler import Target


def described(backend: object) -> tuple[dict[str, str], Backend | None]:
    """Give the `[measure]` keys that name a backend and, if no name can, the backend itself.

    Raises:
        InputError: It is of no kind that can be run or simulated.
    """
    if isinstance(backend, str):
        return {"backend": backend}, None
    if isinstance(backend, Backend):
        return {"backend": backend.name}, backend
    from qiskit.providers import BackendV2
    from qiskit.providers.fake_provider import GenericBackendV2
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import NoiseModel
    from qiskit_ibm_runtime import IBMBackend
    from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

    if isinstance(backend, IBMBackend):
        from qnm_hw.measure.ibm.login import borrow_login

        return borrow_login(backend), None
    if isinstance(backend, FakeBackendV2) and _is_as_shipped(backend):
        return {"backend": backend.backend_name}, None
    if isinstance(backend, AerSimulator):
        model = backend.options.noise_model
    elif isinstance(backend, FakeBackendV2 | GenericBackendV2):
        model = NoiseModel.from_backend(backend)
    else:
        kind = f"a {type(backend).__name__}" if isinstance(backend, BackendV2) else f"{backend!r:.60}"
        raise InputError(
            f"backend: cannot use {kind}. Give a name, a fake backend, an AerSimulator or an IBMBackend."
        )
    if model is None or model.is_ideal():
        return {"backend": "aer"}, None
    noise = NoiseDescription.of(model)
    has_layout = backend.target.build_coupling_map() is not None
    device = device_with(_listed_instructions(backend.target)) if has_layout else None
    return {"backend": OWN_NOISE}, Backend(OWN_NOISE, simulated=True, noise=noise, device=device)


def _is_as_shipped(fake: BackendV2) -> bool:
    return _listed_instructions(fake.target) == _listed_instructions(fake_device(fake.backend_name).target)


def _listed_instructions(target: Target) -> Instructions:
    known = {"measure", *TWO_QUBIT_GATES, *(gate for basis in ONE_QUBIT_BASES for gate in basis)}
    found = {}
    for name in sorted(known & set(target.operation_names)):
        for qubits, properties in target[name].items():
            error, seconds = (properties.error, properties.duration) if properties else (0.0, 0.0)
            for place in [qubits] if qubits else [(qubit,) for qubit in range(target.num_qubits)]:
                found[name, place] = (error or 0.0, seconds or 0.0)
    return found
