"""Every use of the Runtime client's private parts. When a release of the client breaks us, look here.

Importing this takes seconds, so other modules do it only where it is first needed.
"""

import copy
from datetime import datetime
from typing import Any

from qiskit.transpiler import Target
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService
from qiskit_ibm_runtime.accounts import AccountManager
from qiskit_ibm_runtime.api.client import RuntimeClient
from qiskit_ibm_runtime.models import BackendProperties
from qiskit_ibm_runtime.utils.backend_converter import convert_to_target
from qiskit_ibm_runtime.utils.backend_decoder import (
    configuration_from_server_data,
    properties_from_server_data,
)
from requests.adapters import HTTPAdapter

Json = dict[str, Any]


def decode_properties(properties: Json) -> BackendProperties:
    """A device's calibration, from the service's reply to /properties."""
    return properties_from_server_data(copy.deepcopy(properties), use_fractional_gates=None)


def decode_target(configuration: Json, calibration: BackendProperties) -> Target:
    """A device's gates, from the service's reply to /configuration."""
    # The client counts the u2 and u3 gates of retired devices as fractional, and they have no others.
    fractional = "sx" not in configuration["basis_gates"]
    decoded = configuration_from_server_data(copy.deepcopy(configuration), "", fractional)
    return convert_to_target(decoded, calibration, include_fractional_gates=fractional)


def saved_token(filename: str, name: str | None) -> str:
    """The API key that the client would log in with."""
    return AccountManager.get(filename=filename, name=name).validate().token


def login_options(backend: IBMBackend) -> Json:
    """The arguments of `QiskitRuntimeService` that reach this backend. They hold the API key."""
    account = backend.service.active_account()
    keys = ("channel", "token", "url", "proxies", "verify", "private_endpoint")
    options = {key: account[key] for key in keys if key in account}
    return options | {"instance": backend._instance, "url_resolver": backend.service._url_resolver}


class Client(QiskitRuntimeService):
    """A service whose requests go through the given adapter, and which gives its replies as plain JSON.

    The public methods hide fields that we need, and `job` rebuilds the backend for every poll.
    """

    def __init__(self, adapter: HTTPAdapter, **options: Any) -> None:
        self._adapter = adapter
        super().__init__(**options)

    def __setattr__(self, name: str, value: Any) -> None:
        # Each instance gets a REST client as it comes into use, which starts in the constructor.
        if isinstance(value, RuntimeClient):
            for scheme in ("http://", "https://"):
                value._session.mount(scheme, self._adapter)
        super().__setattr__(name, value)

    def device_names(self) -> list[str]:
        return [device["name"] for device in self._active_api_client.list_backends()]

    def configuration(self, device: str) -> Json:
        return self._active_api_client.backend_configuration(device, refresh=True)

    def properties(self, device: str, when: datetime | None = None) -> Json:
        return self._active_api_client.backend_properties(device, datetime=when)

    def job_page(self, **filters: Any) -> Json:
        """One page of the instance's jobs, newest first. The filters are those of `jobs`."""
        return self._active_api_client.jobs_get(**filters)

    def job_details(self, job_id: str) -> Json:
        return self._active_api_client.job_get(job_id)

    def job_metrics(self, job_id: str) -> Json:
        return self._active_api_client.job_metadata(job_id)

    def job_result(self, job_id: str) -> str:
        return self._active_api_client.job_results(job_id)

    def cancel_job(self, job_id: str) -> None:
        self._active_api_client.job_cancel(job_id)

    def session_details(self, session_id: str) -> Json:
        """The service calls a batch a session too."""
        return self._active_api_client.session_details(session_id)

    def close_session(self, session_id: str) -> None:
        self._active_api_client.close_session(session_id)
