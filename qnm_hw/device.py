"""A device as it was calibrated at one moment, in the service's own JSON format."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qiskit.transpiler import Target
    from qiskit_ibm_runtime.models import BackendProperties


@dataclass(frozen=True, eq=False)
class Device:
    """Both dictionaries are plain JSON: the replies of /configuration and /properties."""

    name: str
    configuration: dict[str, Any]
    properties: dict[str, Any]

    @cached_property
    def calibration(self) -> BackendProperties:
        from qiskit_ibm_runtime.utils.backend_decoder import properties_from_server_data

        return properties_from_server_data(copy.deepcopy(self.properties), use_fractional_gates=None)

    @cached_property
    def target(self) -> Target:
        from qiskit_ibm_runtime.utils.backend_converter import convert_to_target
        from qiskit_ibm_runtime.utils.backend_decoder import configuration_from_server_data

        # The client counts the u2 and u3 gates of retired devices as fractional, and they have no others.
        fractional = "sx" not in self.configuration["basis_gates"]
        configuration = configuration_from_server_data(copy.deepcopy(self.configuration), "", fractional)
        return convert_to_target(configuration, self.calibration, include_fractional_gates=fractional)
