"""Reach a device under a job's settings. The Runtime client is imported only then."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qnm_hw.errors import QnmError
from qnm_hw.measure.ibm.account import HOW_TO_SAVE, has_account
from qnm_hw.spec import Measure

if TYPE_CHECKING:
    from qnm_hw.measure.ibm.connection import Connection
    from qnm_hw.measure.ibm.states import Executor


def log_in(measure: Measure, instance: str | None = None) -> Connection:
    """`instance` is that of a stored run, whose jobs no other instance can see."""
    if not has_account(measure.account):
        raise QnmError(f"This needs a device, and no IBM Quantum account is set up. {HOW_TO_SAVE}")
    from qnm_hw.measure.ibm.connection import Connection

    return Connection(measure.account, instance or measure.instance)


def device_executor(measure: Measure, device: str, instance: str | None) -> Executor:
    connection = log_in(measure, instance)
    from qnm_hw.measure.ibm.executor import IbmExecutor

    return IbmExecutor(
        connection,
        device,
        mode=measure.mode,
        twirling=measure.twirls,
        decoupling=measure.dynamical_decoupling,
    )
