"""A logged-in Runtime client. Every use of the client's private parts is in this file."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService
from qiskit_ibm_runtime.accounts import AccountManager
from qiskit_ibm_runtime.api.client import RuntimeClient
from qiskit_ibm_runtime.exceptions import IBMError

from qnm_hw.device import Device
from qnm_hw.errors import InputError, QnmError, suggest
from qnm_hw.measure.ibm import clock
from qnm_hw.measure.ibm.account import HOW_TO_SAVE, LEAST_BUSY, accounts_file
from qnm_hw.measure.ibm.states import Refused, Unavailable
from qnm_hw.measure.ibm.transport import Transport

_PAUSES = (1, 2, 4)
T = TypeVar("T")


class _Service(QiskitRuntimeService):
    """Mounts the transport on each REST client as it comes into use, which starts in the constructor."""

    def __init__(self, transport: Transport, **options: Any) -> None:
        self._transport = transport
        super().__init__(**options)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, RuntimeClient):
            for scheme in ("http://", "https://"):
                value._session.mount(scheme, self._transport)
        super().__setattr__(name, value)


def _token(account: str | None) -> str:
    try:
        return AccountManager.get(filename=str(accounts_file()), name=account).validate().token
    except (IBMError, AttributeError):
        raise InputError(
            f"{accounts_file()} holds no usable {repr(account) if account else 'default'} account for "
            f'IBM Quantum Platform. Name one with account = "..." under [measure]. {HOW_TO_SAVE}'
        ) from None


def patiently(call: Callable[[], T]) -> T:
    """Ride out a short fault. The job manager waits out long ones, once there are jobs to wait for."""
    for pause in _PAUSES:
        with suppress(Unavailable):
            return call()
        clock.sleep(pause)
    try:
        return call()
    except Unavailable as error:
        raise Unavailable(f"IBM Quantum is out of reach: {error}") from None


class Connection:
    """Methods raise `Unavailable` for a fault that may pass and `Refused` for one that will not."""

    def __init__(self, account: str | None = None, instance: str | None = None) -> None:
        self.transport = Transport(_token(account))
        self._backends: dict[str, IBMBackend] = {}

        def log_in() -> _Service:
            with self.transport.calling():
                service = _Service(
                    self.transport, filename=str(accounts_file()), name=account, instance=instance
                )
            self.transport.require_no_outage()
            return service

        try:
            self._service = patiently(log_in)
        except (Refused, Unavailable) as error:
            raise QnmError(
                f"Could not log in ({error}). Check the network, the API key and the instance. "
                "To simulate instead, name a fake_* backend."
            ) from None

    @property
    def instance(self) -> str:
        """The CRN in use. Without a chosen instance it is settled by the first call of `backend`."""
        return self._service.active_instance()

    @property
    def rest(self) -> RuntimeClient:
        """Gives the service's JSON as it is. `service.job` would rebuild the backend for every poll."""
        return self._service._active_api_client

    def backend(self, name: str, qubits: int = 1) -> IBMBackend:
        if name not in self._backends:
            try:
                with self.transport.calling():
                    if name == LEAST_BUSY:
                        backend = self._service.least_busy(min_num_qubits=qubits)
                    else:
                        backend = self._service.backend(name)
            except Refused as error:
                with self.transport.calling():
                    known = [device["name"] for device in self.rest.list_backends()]
                if name in known:
                    raise
                if name == LEAST_BUSY or not known:
                    raise QnmError(f"No device with {qubits} or more qubits is online: {error}") from None
                raise InputError(f"This account has no device {name!r}. {suggest(name, known)}") from None
            name = backend.name
            self._backends[name] = backend
        return self._backends[name]

    def device(self, name: str, qubits: int = 1) -> Device:
        """The named device, or for `least_busy` the one with the shortest queue, as calibrated now."""
        return patiently(lambda: self._snapshot(name, qubits))

    def _snapshot(self, name: str, qubits: int) -> Device:
        name = self.backend(name, qubits).name
        with self.transport.calling():
            return Device(
                name, self.rest.backend_configuration(name, refresh=True), self.rest.backend_properties(name)
            )

    def allowance(self) -> float | None:
        """The QPU seconds that the instance has left, or None when it has no limit in seconds."""

        def ask() -> dict[str, Any]:
            with self.transport.calling():
                return self._service.usage()

        usage = patiently(ask)
        return 0.0 if usage.get("usage_limit_reached") else usage.get("usage_remaining_seconds")

    def jobs(self, *, tag: str | None = None, since: float | None = None) -> list[dict[str, Any]]:
        """Every page of a listing. `service.jobs` never returns if the count changes between pages."""
        after = None if since is None else datetime.fromtimestamp(since, UTC)
        found: list[dict[str, Any]] = []
        with self.transport.calling():
            while True:
                page = self.rest.jobs_get(
                    limit=100, skip=len(found), job_tags=[tag] if tag else None, created_after=after
                )
                found += page["jobs"] or []
                if not page["jobs"] or len(found) >= page["count"]:
                    return found
