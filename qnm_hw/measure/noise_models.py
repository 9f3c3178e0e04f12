"""A user's Aer noise model as plain JSON, which a key can name and a database can hold."""

from __future__ import annotations

import json
import pickle
import warnings
import zlib
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from qnm_hw.hashing import digest

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel

T = TypeVar("T")

_DIGITS = 14  # processors differ in the last digits of a Kraus matrix


@dataclass(frozen=True, eq=False)
class NoiseDescription:
    """The errors of `NoiseModel.to_dict()`, without their random ids."""

    errors: list[dict[str, Any]]

    @classmethod
    def of(cls, model: NoiseModel) -> NoiseDescription:
        """Describe the model as it is now. A user may change it between two calls."""
        return _described(ByContent(pickle.dumps(model), model))

    def pack(self, qubits: Collection[int]) -> bytes:
        """Compress the errors that act on these qubits, for a setup to keep."""
        used = set(qubits)
        errors = [error for error in self.errors if used.issuperset(error.get("gate_qubits", [[]])[0])]
        return zlib.compress(json.dumps(errors).encode())

    @cached_property
    def key(self) -> str:
        return digest(self.errors)

    @property
    def qubits(self) -> int:
        """How many qubits it takes to include every one that an error names."""
        return 1 + max(
            (max(error["gate_qubits"][0]) for error in self.errors if "gate_qubits" in error), default=-1
        )

    def gates(self) -> dict[str, tuple[int, list[tuple[int, ...]] | None]]:
        """For each noisy instruction, its width and the qubits where it has an error; None means all."""
        found: dict[str, tuple[int, list[tuple[int, ...]] | None]] = {}
        for error in self.errors:
            steps = [step for term in error.get("instructions", ()) for step in term]
            width = 1 + max((qubit for step in steps for qubit in step["qubits"]), default=0)
            for gate in error["operations"]:
                places = found.get(gate, (width, []))[1]
                if places is not None and "gate_qubits" in error:
                    found[gate] = len(error["gate_qubits"][0]), [*places, tuple(error["gate_qubits"][0])]
                else:
                    found[gate] = width, None
        return found


@lru_cache(maxsize=4)
def unpacked_model(packed: bytes | None) -> NoiseModel | None:
    """Build the noise model that a setup keeps, if it keeps one."""
    if packed is None:
        return None
    from qiskit_aer.noise import NoiseModel

    errors = json.loads(zlib.decompress(packed), object_hook=_array_or_table)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Aer offers nothing in its place
        return NoiseModel.from_dict({"errors": errors})


@dataclass(frozen=True)
class ByContent(Generic[T]):
    """An object that a user may change, as a cache's key: it is compared by what it held when it was seen."""

    content: Hashable
    value: T = field(compare=False)


@lru_cache(maxsize=4)  # pickling a model is far quicker than describing it
def _described(model: ByContent[NoiseModel]) -> NoiseDescription:
    errors = [{k: v for k, v in error.items() if k != "id"} for error in model.value.to_dict()["errors"]]
    return NoiseDescription(json.loads(json.dumps(errors, default=_as_table)))


def _as_table(value: Any) -> Any:
    array = np.asarray(value).round(_DIGITS) + 0.0
    return (
        {"real": array.real.tolist(), "imag": array.imag.tolist()}
        if np.iscomplexobj(array)
        else array.tolist()
    )


def _array_or_table(table: dict[str, Any]) -> Any:
    return np.array(table["real"]) + 1j * np.array(table["imag"]) if "imag" in table else table
