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

        return properties_from_server_data(copy.deepcopy(self.properties))

    @cached_property
    def target(self) -> Target:
        from qiskit_ibm_runtime.utils.backend_converter import convert_to_target
        from qiskit_ibm_runtime.utils.backend_decoder import configuration_from_server_data

        configuration = configuration_from_server_data(copy.deepcopy(self.configuration))
        return convert_to_target(configuration, self.calibration, include_fractional_gates=False)
