"""A device as it was calibrated at one moment, in the service's own JSON format."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qiskit.transpiler import Target
    from qiskit_ibm_runtime.models import BackendProperties

TWO_QUBIT_GATES = ("cx", "cz", "ecr")  # the native ones of IBM's devices


@dataclass(frozen=True, eq=False)
class Device:
    """A device's replies to /configuration and /properties, as plain JSON.

    They are decoded only when needed, because the Runtime client takes seconds to load.
    """

    name: str
    configuration: dict[str, Any]
    properties: dict[str, Any]

    @cached_property
    def calibration(self) -> BackendProperties:
        from qnm_hw.runtime_client import decode_properties

        return decode_properties(self.properties)

    @cached_property
    def target(self) -> Target:
        from qnm_hw.runtime_client import decode_target

        return decode_target(self.configuration, self.calibration)
