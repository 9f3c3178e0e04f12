"""Runs pieces on an IBM Quantum device through the Runtime Sampler. It sees circuits, never the ledger."""

import math
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

from qiskit_ibm_runtime import Batch, IBMBackend, Sampler, Session

from qnm_hw.measure import clock
from qnm_hw.measure.budget.cost import rep_delay_seconds
from qnm_hw.measure.ibm import program, results
from qnm_hw.measure.ibm.account import Instance
from qnm_hw.measure.ibm.connection import Connection, patiently
from qnm_hw.measure.ibm.states import JobState, JobStatus, NoResult, Outcome, Refused, Terms, Unavailable
from qnm_hw.measure.ibm.usage import Bill, job_bill, session_bill
from qnm_hw.progress import log
from qnm_hw.runtime_client import Json
from qnm_hw.spec import Measure
from qnm_hw.store.submissions import RAN_TOO_LONG
from qnm_hw.work import Piece

_STATES: dict[str, JobState] = {
    "RUNNING": "running",
    "COMPLETED": "done",
    "FAILED": "failed",
    "CANCELLED": "cancelled",
    "CANCELLED - RAN TOO LONG": "failed",
}
_HAS_ENDED = 409  # the HTTP status for cancelling a job too late
_CLOCK_ERROR = 3600  # seconds by which this computer's clock may be ahead of the service's
_PROPERTIES_AGE = 600  # seconds after which the list of faulty qubits is fetched again
_TIMESTAMP_SLACK = 1  # seconds; the service may round its times
_TAG = "qnm-hw"  # on every job, for the dashboard's filter


class IbmExecutor:
    """Submits, follows and collects the jobs of one device.

    Any method may raise `Unavailable` or `Refused`. A group is a batch or a session.
    """

    def __init__(self, connection: Connection, device: str, measure: Measure) -> None:
        self.connection, self.device, self._measure = connection, device, measure
        self._client, self._calling = connection.client, connection.transport.calling
        self._mode = "batch" if measure.mode == "auto" else measure.mode
        self._group: Session | None = None
        self._properties_time = -math.inf
        self._elsewhere: dict[str, IbmExecutor] = {}

    @cached_property
    def instance(self) -> Instance:
        """The instance that its jobs are billed to."""
        return self.connection.billed_for(self.device)

    def seeing(self, account: str | None, instance: str | None) -> "IbmExecutor":
        """Give an executor that can follow a job which was sent with this account, to this instance."""
        if instance is None or instance == self.connection.instance:
            return self
        if instance not in self._elsewhere:
            self._elsewhere[instance] = IbmExecutor(Connection(account, instance), self.device, self._measure)
        return self._elsewhere[instance]

    def submit(self, piece: Piece, terms: Terms) -> str:
        """Start the piece and return the job's id.

        Raises:
            Uncertain: The job may exist, and must be looked for by its tag.
        """
        backend = self._checked_backend(piece)
        pubs = program.sampler_pubs(piece, backend.target, self._measure.twirls, terms.cuts)
        options = program.sampler_options(self._measure)
        options |= {"max_execution_time": terms.max_seconds, "environment": {"job_tags": [_TAG, terms.tag]}}
        was_open = self._group is not None
        self._open_group(backend, terms.session_seconds)
        session_id = self._group.session_id if self._group and self._mode == "session" else None
        try:
            with self._calling(lambda: terms.on_send(session_id)):
                return Sampler(self._group or backend, options).run(pubs).job_id()
        except Refused:
            if not (was_open and self._group and self._is_closed(self._group.session_id)):
                raise
        self._group = None
        return self.submit(piece, terms)

    def submit_dry_run(self, piece: Piece) -> str:
        """Send the piece to the device's mock, which validates and prices it for free."""
        backend = self._checked_backend(piece)
        pubs = program.sampler_pubs(piece, backend.target, self._measure.twirls)
        options = program.sampler_options(self._measure) | {"environment": {"job_tags": [_TAG]}}
        with self._calling():
            return Sampler(backend, options).run(pubs, dry_run=True).job_id()

    def _checked_backend(self, piece: Piece) -> IBMBackend:
        backend = self.connection.backend(self.device)
        if clock.now() > self._properties_time + _PROPERTIES_AGE:
            with self._calling():
                backend.refresh()
            self._properties_time = clock.now()
        program.check_circuits(piece, backend)
        if self._measure.rep_delay_us is not None:  # the device's range may have changed since the plan
            rep_delay_seconds(self.connection.device(self.device), self._measure.rep_delay_us)
        return backend

    def _open_group(self, backend: IBMBackend, session_seconds: int) -> None:
        if self._group is None and self._mode == "session":
            try:
                with self._calling():
                    self._group = Session(backend, session_seconds)
            except Refused as error:
                log.warning(f"The service gives no sessions here ({error}), so the jobs go in a batch.")
                self._mode = "batch"
        if self._group is None and self._mode == "batch":
            with self._calling():
                self._group = Batch(backend)

    def find(self, tag: str, since: float) -> str | None:
        """The id of the job that carries the tag, if the service lists one. It was sent after `since`."""
        # The search by tag may lag behind the plain listing.
        jobs = self.connection.jobs(tag=tag) or self.connection.jobs(since=since - _CLOCK_ERROR)
        return next((job["id"] for job in jobs if tag in (job.get("tags") or ())), None)

    def status(self, job_id: str) -> JobStatus:
        with self._calling():
            job = self._client.job_details(job_id)
        reply = job["state"]
        state = _STATES.get(reply["status"].upper(), "queued")
        if state in ("queued", "running"):
            return JobStatus(state)
        reason = self.connection.transport.redact(reply.get("reason") or "")
        if code := reply.get("reason_code") or reply.get("reasonCode"):
            reason = f"{reason} (error {code})"
        metrics: Json = {}
        with suppress(Refused, Unavailable), self._calling():  # a later poll asks again for the bill
            metrics = self._client.job_metrics(job_id)
        if code == RAN_TOO_LONG:
            state = "failed"
        elif state != "done" and self._outlived_its_group(job, state, metrics):
            return JobStatus("turned_away", reason, Bill(0.0, 0.0))
        return JobStatus(state, reason, job_bill(metrics.get("usage")))

    def _outlived_its_group(self, job: Json, state: JobState, metrics: Json) -> bool:
        """Whether the job ended unrun because its group did. IBM documents no error code for that."""
        if not job.get("session_id") or not metrics:
            return False
        times, bill = metrics.get("timestamps") or {}, job_bill(metrics.get("usage"))
        if times.get("running") or (bill and bill.seconds) or not self._is_closed(job["session_id"]):
            return False
        if state == "failed":
            return True
        # IBM's guides also say "cancelled", but a job that a person cancelled must stay so.
        group = self._group_details(job["session_id"])
        if not (group.get("started_at") and group.get("max_ttl") and times.get("finished")):
            return False
        lived = datetime.fromisoformat(times["finished"]) - datetime.fromisoformat(group["started_at"])
        return lived.total_seconds() >= group["max_ttl"] - _TIMESTAMP_SLACK

    def _is_closed(self, group_id: str) -> bool:
        details = self._group_details(group_id)
        return details.get("state") == "closed" or details.get("accepting_jobs") is False

    def _group_details(self, group_id: str) -> Json:
        with suppress(Refused), self._calling():
            return self._client.session_details(group_id)
        return {}

    def collect(self, job_id: str, piece: Piece) -> Outcome:
        """The result of a job that is done.

        Raises:
            NoResult: What the service returned holds no counts of this piece.
        """
        try:
            with self._calling():
                body = self._client.job_result(job_id)
        except Refused as error:
            raise NoResult(f"the service withholds its result ({error})") from None
        if not body:
            raise NoResult("the service returned an empty result")
        try:
            counts, chunk_timing = results.decode(body, piece)
        except ValueError as error:
            raise NoResult(f"the result is unreadable: {self.connection.transport.redact(error)}") from None
        properties = None
        # A retired device has no calibration to give, and the counts matter more.
        with suppress(Refused, Unavailable):
            properties = patiently(lambda: self._calibration_during(job_id))
        return Outcome(counts, chunk_timing, properties)

    def _calibration_during(self, job_id: str) -> dict[str, Any]:
        with self._calling():
            started = (self._client.job_metrics(job_id).get("timestamps") or {}).get("running")
            return self._client.properties(self.device, datetime.fromisoformat(started) if started else None)

    def cancel(self, job_id: str) -> None:
        try:
            with self._calling():
                self._client.cancel_job(job_id)
        except Refused as error:
            if error.status != _HAS_ENDED:
                raise

    def close(self) -> None:
        """Close the group in use. Its jobs keep running, and the next job opens another."""
        group, self._group = self._group, None
        # An open batch costs nothing, and the manager closes every session by its id as well.
        if group is not None:
            with suppress(Refused, Unavailable), self._calling():
                group.close()

    def close_session(self, session_id: str) -> None:
        with suppress(Refused), self._calling():  # refused if it has ended
            self._client.close_session(session_id)

    def session_seconds(self, session_id: str) -> float:
        """What a session has billed, idle time included."""
        bill = session_bill(self._group_details(session_id))
        return bill.seconds if bill else 0.0
