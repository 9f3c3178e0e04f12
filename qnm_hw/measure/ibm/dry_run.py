"""Have the service validate and price a job for free, on the plans that offer it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tenacity import RetryError, Retrying, retry_if_result, stop_after_attempt, wait_exponential

from qnm_hw.errors import QnmError
from qnm_hw.measure import clock
from qnm_hw.measure.ibm.login import device_executor
from qnm_hw.measure.ibm.states import JobStatus, Refused
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.spec import Measure
from qnm_hw.text import duration
from qnm_hw.work import Piece

if TYPE_CHECKING:
    from qnm_hw.measure.ibm.executor import IbmExecutor

_POLLS, _LONGEST_PAUSE = 64, 15  # about a quarter of an hour


@dataclass(frozen=True, repr=False)
class DryRun(Tabular):
    """The service's price for a plan's first job, beside our estimate."""

    backend: str
    job_id: str
    estimated_seconds: float
    service_seconds: float
    service_units: float | None

    def tables(self) -> list[TextTable]:
        rows = [
            ["Our estimate", duration(self.estimated_seconds)],
            ["The service's", duration(self.service_seconds)],
        ]
        if self.service_units is not None:
            rows.append(["Resource units", f"{self.service_units:,.4g}"])
        note = f"The service accepted the job ({self.job_id}). It used no QPU time and measured nothing."
        return [TextTable(f"Dry run of the first job on {self.backend}", [], rows, [note])]


def dry_run(measure: Measure, device: str, instance: str | None, piece: Piece) -> DryRun:
    """Send one piece to the device's mock and wait for its price. Its random counts are never fetched.

    Args:
        measure: The settings that the piece was planned under.
        device: The name of the real device.
        instance: The CRN that the run would use.
        piece: The plan's first job.

    Raises:
        QnmError: The plan has no dry runs, the service refuses the job, or no price arrives.
    """
    executor = device_executor(measure, device, instance)
    try:
        job_id = executor.submit_dry_run(piece)
    except Refused as error:
        if error.status is not None:
            raise QnmError(f"The service refused the dry run, and would refuse the job ({error}).") from None
        raise QnmError(
            f"There is no dry run of {device} on this instance ({error}). IBM offers it on the Flex, "
            "Premium and On-Prem plans. Plan without it; a run still checks its first job."
        ) from None
    status = _await_price(executor, job_id)
    if status.state != "done" or status.bill is None:
        raise QnmError(f"The dry run {job_id} failed: {status.reason or status.state}.")
    return DryRun(device, job_id, piece.seconds, status.bill.seconds, status.bill.units)


def _await_price(executor: IbmExecutor, job_id: str) -> JobStatus:
    from qnm_hw.measure.ibm.connection import patiently  # it loads the Runtime client

    def unsettled(status: JobStatus) -> bool:
        return status.state in ("queued", "running") or (status.state == "done" and status.bill is None)

    polling = Retrying(
        sleep=clock.sleep,
        stop=stop_after_attempt(_POLLS),
        wait=wait_exponential(max=_LONGEST_PAUSE),
        retry=retry_if_result(unsettled),
    )
    try:
        return polling(patiently, lambda: executor.status(job_id))
    except RetryError:
        raise QnmError(f"The dry run {job_id} has no price yet. Look for it on the dashboard.") from None
