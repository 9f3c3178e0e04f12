"""Runs pieces on an IBM Quantum device through the Runtime Sampler."""

import math
from contextlib import suppress
from datetime import datetime
from typing import Any

from qiskit_ibm_runtime import Batch, IBMBackend, Sampler, Session

from qnm_hw.measure.ibm import clock, program, results
from qnm_hw.measure.ibm.connection import Connection, patiently
from qnm_hw.measure.ibm.states import JobState, JobStatus, NoResult, Outcome, Refused, Terms, Unavailable
from qnm_hw.progress import log
from qnm_hw.work import Piece

_STATES: dict[str, JobState] = {
    "RUNNING": "running",
    "COMPLETED": "done",
    "FAILED": "failed",
    "CANCELLED": "cancelled",
    "CANCELLED - RAN TOO LONG": "failed",
}
_SESSION_CLOSED, _RAN_TOO_LONG, _NO_SESSIONS_ON_PLAN = 1217, 1305, 1352
_CLOCK_ERROR = 3600  # seconds by which this computer's clock may be ahead of the service's
_PROPERTIES_AGE = 600


class IbmExecutor:
    def __init__(
        self,
        connection: Connection,
        device: str,
        *,
        mode: str = "auto",
        twirling: bool = False,
        decoupling: bool = False,
    ) -> None:
        self._connection, self._device = connection, device
        self._calling = connection.transport.calling
        self._mode = "batch" if mode == "auto" else mode
        self._twirling, self._decoupling = twirling, decoupling
        self._group: Session | None = None
        self._properties_time = -math.inf

    def submit(self, piece: Piece, terms: Terms) -> str:
        backend = self._connection.backend(self._device)
        if clock.now() > self._properties_time + _PROPERTIES_AGE:
            with self._calling():
                backend.refresh()
            self._properties_time = clock.now()
        program.check_circuits(piece, backend)
        options = program.sampler_options(piece.shots, twirling=self._twirling, decoupling=self._decoupling)
        options |= {
            "max_execution_time": terms.max_seconds,
            "environment": {"job_tags": ["qnm-hw", terms.tag]},
        }
        pubs = program.sampler_pubs(piece, twirling=self._twirling)
        was_open = self._group is not None
        try:
            with self._calling(lambda: terms.on_send(self._session_id)):
                sampler = Sampler(self._open(backend, terms.session_seconds), options)
                return sampler.run(pubs, shots=piece.shots).job_id()
        except Refused as error:
            if self._mode == "session" and error.mentions(_NO_SESSIONS_ON_PLAN):
                self._give_up_sessions()
            elif was_open and error.mentions(_SESSION_CLOSED):
                self._group = None
            else:
                raise
        return self.submit(piece, terms)

    @property
    def _session_id(self) -> str | None:
        return self._group.session_id if self._group and self._mode == "session" else None

    def _open(self, backend: IBMBackend, session_seconds: int) -> IBMBackend | Session:
        if self._mode == "job":
            return backend
        if self._group is None:
            self._group = Session(backend, session_seconds) if self._mode == "session" else Batch(backend)
        return self._group

    def _give_up_sessions(self) -> None:
        log.warning("This plan has no sessions, so the jobs go in a batch.")
        self._mode, self._group = "batch", None

    def find(self, tag: str, since: float) -> str | None:
        # The search by tag may lag behind the plain listing.
        jobs = self._connection.jobs(tag=tag) or self._connection.jobs(since=since - _CLOCK_ERROR)
        return next((job["id"] for job in jobs if tag in (job.get("tags") or ())), None)

    def status(self, job_id: str) -> JobStatus:
        with self._calling():
            reply = self._connection.rest.job_get(job_id)["state"]
        state = _STATES.get(reply["status"].upper(), "queued")
        if state in ("queued", "running"):
            return JobStatus(state)
        code = reply.get("reason_code") or reply.get("reasonCode")
        if code == _NO_SESSIONS_ON_PLAN and self._mode == "session":
            self._give_up_sessions()
        if code == _RAN_TOO_LONG:
            state = "failed"
        reason = self._connection.transport.redact(reply.get("reason") or "")
        billed = self._bill(job_id)
        if state != "done" and code in (_SESSION_CLOSED, _NO_SESSIONS_ON_PLAN) and not billed:
            state, billed = "turned_away", 0.0
        return JobStatus(state, f"{reason} (error {code})" if code else reason, billed)

    def _bill(self, job_id: str) -> float | None:
        with suppress(Refused, Unavailable), self._calling():  # a later poll asks again
            usage = self._connection.rest.job_metadata(job_id).get("usage") or {}
            if usage.get("status", "pending") != "pending":
                return usage.get("qpu_charge_time_seconds")
        return None

    def collect(self, job_id: str, piece: Piece) -> Outcome:
        try:
            with self._calling():
                body = self._connection.rest.job_results(job_id)
        except Refused as error:
            raise NoResult(f"the service withholds its result ({error})") from None
        if not body:
            raise NoResult("the service returned an empty result")
        try:
            counts = results.decode(body, piece)
        except ValueError as error:
            raise NoResult(f"the result is unreadable: {self._connection.transport.redact(error)}") from None
        # A retired device has no calibration to give, and the counts matter more.
        with suppress(Refused, Unavailable):
            return Outcome(counts, patiently(lambda: self._calibration_during(job_id)))
        return Outcome(counts)

    def _calibration_during(self, job_id: str) -> dict[str, Any] | None:
        rest = self._connection.rest
        with self._calling():
            started = (rest.job_metadata(job_id).get("timestamps") or {}).get("running")
            when = datetime.fromisoformat(started) if started else None
            return rest.backend_properties(self._device, datetime=when)

    def cancel(self, job_id: str) -> None:
        try:
            with self._calling():
                self._connection.rest.job_cancel(job_id)
        except Refused as error:
            if error.status != 409:  # it has ended meanwhile
                raise

    def allowance(self) -> float | None:
        return self._connection.allowance()

    def close(self) -> None:
        group, self._group = self._group, None
        # An open batch costs nothing, and the manager closes every session by its id as well.
        if group is not None:
            with suppress(Refused, Unavailable), self._calling():
                group.close()

    def close_session(self, session_id: str) -> None:
        with suppress(Refused), self._calling():  # refused if it has ended
            self._connection.rest.close_session(session_id)

    def session_seconds(self, session_id: str) -> float:
        with suppress(Refused), self._calling():
            return self._connection.rest.session_details(session_id).get("elapsed_time") or 0.0
        return 0.0
