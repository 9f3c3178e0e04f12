"""A login to IBM Quantum, and what it can tell about devices, jobs and the instance's allowance."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

from qiskit_ibm_runtime import IBMBackend
from qiskit_ibm_runtime.exceptions import IBMError
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from qnm_hw.device import Device
from qnm_hw.errors import InputError, QnmError, suggest
from qnm_hw.measure import clock
from qnm_hw.measure.ibm.account import HOW_TO_SAVE, LEAST_BUSY, Instance, accounts_file, lent_logins
from qnm_hw.measure.ibm.states import Refused, Unavailable
from qnm_hw.measure.ibm.transport import Transport
from qnm_hw.measure.ibm.usage import EXAMPLE_UNITS_A_SECOND, Allowance, job_bill, unused
from qnm_hw.runtime_client import Client, Json, saved_token

_ATTEMPTS = 4  # with pauses of 1, 2 and 4 s
_PAGE = 100  # jobs asked for in one reply
T = TypeVar("T")


def patiently(call: Callable[[], T]) -> T:
    """Retry a call through a short outage. The job manager waits out long ones, once it has jobs."""
    retrying = Retrying(
        sleep=clock.sleep,
        stop=stop_after_attempt(_ATTEMPTS),
        wait=wait_exponential(),
        retry=retry_if_exception_type(Unavailable),
        reraise=True,
    )
    try:
        return retrying(call)
    except Unavailable as error:
        raise Unavailable(f"IBM Quantum is out of reach: {error}") from None


def _saved_token(account: str | None) -> str:
    try:
        return saved_token(str(accounts_file()), account)
    except (IBMError, AttributeError):
        raise InputError(
            f"{accounts_file()} holds no usable {repr(account) if account else 'default'} account for "
            f'IBM Quantum Platform. Name one with account = "..." under [measure]. {HOW_TO_SAVE}'
        ) from None


class Connection:
    """A login to one instance.

    Methods raise `Unavailable` for a temporary fault and `Refused` for a permanent one.
    Use `client` only inside `transport.calling()`, which sorts its failures in that way.
    """

    def __init__(self, account: str | None = None, instance: str | None = None) -> None:
        if instance in lent_logins:
            options = lent_logins[instance]
            self.transport = Transport(options["token"])
        else:
            options = {"filename": str(accounts_file()), "name": account, "instance": instance}
            self.transport = Transport(_saved_token(account))
        self._backends: dict[str, IBMBackend] = {}

        def log_in() -> Client:
            with self.transport.calling():
                client = Client(self.transport, **options)
            self.transport.require_no_outage()
            return client

        try:
            self.client = patiently(log_in)
        except (Refused, Unavailable) as error:
            raise QnmError(
                f"Could not log in ({error}). Check the network, the API key and the instance. "
                "To simulate instead, name a fake_* backend."
            ) from None

    @property
    def instance(self) -> str:
        """The CRN in use. Without a chosen instance it is settled by the first call of `backend`."""
        return self.client.active_instance()

    def billed_for(self, device: str) -> Instance:
        """Give the instance that jobs on this device go to."""
        patiently(lambda: self.backend(device))
        names = {}
        # An API key may lack the right to list instances.
        with suppress(Refused, Unavailable), self.transport.calling():
            names = {found["crn"]: found["name"] for found in self.client.instances()}
        return Instance(self.instance, names.get(self.instance))

    def backend(self, name: str, qubits: int = 1) -> IBMBackend:
        """The named device, or for `least_busy` the one of that many qubits with the shortest queue."""
        if name not in self._backends:
            try:
                with self.transport.calling():
                    if name == LEAST_BUSY:
                        backend = self.client.least_busy(min_num_qubits=qubits)
                    else:
                        backend = self.client.backend(name)
            except Refused as error:
                with self.transport.calling():
                    known = self.client.device_names()
                if name in known:
                    raise
                if name == LEAST_BUSY or not known:
                    raise QnmError(f"No device with {qubits} or more qubits is online: {error}") from None
                raise InputError(f"This account has no device {name!r}. {suggest(name, known)}") from None
            name = backend.name
            self._backends[name] = backend
        return self._backends[name]

    def device(self, name: str, qubits: int = 1) -> Device:
        """The device that `backend` gives, as it is calibrated now."""
        return patiently(lambda: self._snapshot(name, qubits))

    def _snapshot(self, name: str, qubits: int) -> Device:
        name = self.backend(name, qubits).name
        with self.transport.calling():
            return Device(name, self.client.configuration(name), self.client.properties(name))

    def at_limit(self) -> bool:
        """Whether the instance or its plan is used up. The service then keeps jobs queued."""
        with self.transport.calling():
            return bool(self.client.usage().get("usage_limit_reached"))

    def remaining(self, device: str | None = None, unbilled: Mapping[str, float] | None = None) -> Allowance:
        """What the instance has left once its queued and running jobs are paid for.

        Args:
            device: The device whose last bill gives the rate from resource units to seconds.
            unbilled: Our own estimate for each job that awaits its bill, by tag. For other jobs the
                service's estimate is taken.
        """
        return patiently(lambda: self._remaining(device, unbilled or {}))

    def _remaining(self, device: str | None, unbilled: Mapping[str, float]) -> Allowance:
        with self.transport.calling():
            usage = self.client.usage()
        seconds, units = unused(usage, "seconds"), unused(usage, "ru")
        if usage.get("usage_limit_reached"):
            return Allowance(0.0, 0.0)
        if seconds is None and units is None:
            return Allowance()
        others = (job for job in self.jobs(pending=True) if unbilled.keys().isdisjoint(job.get("tags") or ()))
        owed = sum(unbilled.values()) + sum(job.get("estimated_running_time_seconds") or 0 for job in others)
        if units is not None:
            rate = self._units_a_second(device)
            seconds = units / rate if seconds is None else seconds
            units = max(units - owed * rate, 0.0)
        assert seconds is not None
        return Allowance(max(seconds - owed, 0.0), units)

    def _units_a_second(self, device: str | None) -> float:
        with self.transport.calling():
            jobs = self.client.job_page(limit=10, backend_name=device, pending=False)["jobs"] or []
        for bill in (job_bill(job.get("usage")) for job in jobs):
            if bill and bill.seconds and bill.units:
                return bill.units / bill.seconds
        return EXAMPLE_UNITS_A_SECOND

    def jobs(
        self, *, tag: str | None = None, since: float | None = None, pending: bool | None = None
    ) -> list[Json]:
        """Every page of a listing. `service.jobs` never returns if the count changes between pages."""
        filters: dict[str, Any] = {
            "job_tags": [tag] if tag else None,
            "created_after": None if since is None else datetime.fromtimestamp(since, UTC),
            "pending": pending,
        }
        found: list[Json] = []
        with self.transport.calling():
            while True:
                page = self.client.job_page(limit=_PAGE, skip=len(found), **filters)
                found += page["jobs"] or []
                if not page["jobs"] or len(found) >= page["count"]:
                    return found
