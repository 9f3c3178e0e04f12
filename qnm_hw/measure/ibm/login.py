"""Reach a device under a job's settings. The Runtime client is imported only then."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qnm_hw.errors import InputError, QnmError
from qnm_hw.measure.ibm.account import HOW_TO_SAVE, has_account, lent_logins
from qnm_hw.spec import Measure
from qnm_hw.store.database import Database
from qnm_hw.store.runs import ACCOUNT_KEYS, RunInfo, load_record

if TYPE_CHECKING:
    from qiskit_ibm_runtime import IBMBackend

    from qnm_hw.measure.ibm.connection import Connection
    from qnm_hw.measure.ibm.executor import IbmExecutor


def log_in(measure: Measure, instance: str | None = None) -> Connection:
    """Log in with a job's account. `instance` replaces the job's own.

    Raises:
        QnmError: There is no account, or the login fails.
    """
    instance = instance or measure.instance
    if not has_account(measure.account, instance):
        raise QnmError(f"This needs a device, and no IBM Quantum account is set up. {HOW_TO_SAVE}")
    from qnm_hw.measure.ibm.connection import Connection

    return Connection(measure.account, instance)


def kept_instance(db: Database, run: RunInfo, measure: Measure) -> str | None:
    """Give the instance that a run keeps whatever the default becomes, unless the settings name another."""
    stored = load_record(db, run.id).job.get("measure", {})
    return run.instance if all(stored.get(key) == getattr(measure, key) for key in ACCOUNT_KEYS) else None


def device_executor(measure: Measure, device: str, instance: str | None) -> IbmExecutor:
    """Log in, and return what runs pieces on the device under these settings."""
    connection = log_in(measure, instance)
    from qnm_hw.measure.ibm.executor import IbmExecutor

    return IbmExecutor(connection, device, measure)


def borrow_login(backend: IBMBackend) -> dict[str, str]:
    """Let this process log in as a user's backend object does.

    Jobs then go through a client of our own, with its safe transport. The user's service is left as it is.

    Returns:
        The settings `backend` and `instance` that name the object in a `Measure`. They hold no secret.

    Raises:
        InputError: The object is a mock device, or has a custom calibration.
    """
    from qnm_hw.runtime_client import login_options

    if backend.is_mock:
        raise InputError(
            f"backend: {backend.name} returns random bits, not measurements. Use the real device, and "
            "`qnm plan --dry-run` for its price."
        )
    if backend.calibration_id:
        raise InputError(
            f"backend: circuits are compiled for the standard calibration of {backend.name}, and this object "
            "has a custom one. Get the backend without calibration_id."
        )
    options = login_options(backend)
    lent_logins[options["instance"]] = options
    return {"backend": backend.name, "instance": options["instance"]}
