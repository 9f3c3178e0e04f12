"""What the service does: limits, the life of jobs and sessions, billing, and faults on request.

Faults are queued by name, and each request or job takes the next one (None is no fault):

submit_faults  "429", "409", "502" and "drop" refuse the job; "accept_502", "accept_504" and
               "accept_drop" accept it and spoil the reply; "late" does too, and hides the job from
               listings for `listing_lag`; "expire" ends the job's session first; "kill" and
               "accept_kill" call `kill()`.
fates          "fail", "timeout", "cancel", "slow", and "empty" for a result without a body.
read_faults    "hang", "drop", "502" and "html", for requests that read a job.
"""

import multiprocessing
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from tests.stand_in.chip import Chip, decode

TOKEN = "stand-in-secret-0123456789abcdef"
INSTANCES = {
    name: f"crn:v1:bluemix:public:quantum-computing:us-east:a/0000:{name}::" for name in ("first", "second")
}


class VirtualClock:
    """Sleeping moves it on at once. Child processes share it."""

    def __init__(self):
        self._seconds = multiprocessing.RawValue("d", time.time())

    def now(self):
        return self._seconds.value

    def sleep(self, seconds):
        self._seconds.value += seconds


class HttpError(Exception):
    def __init__(self, status, message="", code=0):
        self.status, self.body = status, {"errors": [{"code": code, "message": message}]}


class Drop(Exception):
    """Close the connection without a reply."""


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@dataclass
class Session:
    id: str
    mode: str
    max_time: float | None
    accepting: bool = True
    closed_at: float | None = None
    jobs: list = field(default_factory=list)


@dataclass
class Job:
    id: str
    request: dict
    instance: str
    program: object
    executions: int
    seconds: float
    fate: str | None
    created: float
    starts: float
    ends: float
    listed: float
    body: bytes | None = None
    ones: list | None = None  # see Chip.run

    @property
    def tags(self):
        return self.request.get("tags", [])

    @property
    def billed(self):
        limit = self.request.get("cost", 3 * 3600)
        return {"cancel": 0, "expired": 0, "fail": 1, "timeout": limit}.get(self.fate, self.seconds)


_ENDINGS = {
    "fail": {"status": "Failed", "reason": "Internal error.", "reason_code": 9999},
    "timeout": {"status": "Cancelled", "reason": "RAN TOO LONG", "reason_code": 1305},
    "expired": {"status": "Failed", "reason": "Session has been closed.", "reason_code": 1217},
    "cancel": {"status": "Cancelled"},
}


class Service:
    def __init__(self, clock):
        self.clock = clock
        self.chips = {"ibm_manila": Chip("ibm_manila")}
        self.token = TOKEN
        self.plan = "premium"
        self.allowance = 100_000
        self.billing_factor = 1.0
        self.queue_seconds, self.run_seconds, self.accounting_seconds = 0.5, 0.4, 0.0
        self.listing_lag = 30.0
        self.page_size = 3
        self.jobs, self.sessions = {}, {}
        self.submit_faults, self.fates, self.read_faults = deque(), deque(), deque()
        self.kill = None
        self.broken = set()  # endpoints, by their last word, that answer 500
        self.down_until = 0.0  # every connection is dropped until then
        self.too_fast = 0  # submissions refused for the rate limit
        self.crashes = []  # bugs in the stand-in itself

    def add_device(self, name):
        self.chips[name] = Chip(name)
        return self.chips[name]

    @property
    def billed(self):
        return sum(job.billed for job in self.jobs.values() if job.ends <= self.clock.now())

    def submit(self, request, instance, size):
        fault = self.submit_faults.popleft() if self.submit_faults else None
        session = self.sessions.get(request.get("session_id"))
        if fault == "expire" and session:
            self.expire(session)
        if fault in ("429", "409", "502", "drop", "kill"):
            self.spoil(fault)
        job = self._accept(request, instance, size, session)
        if fault == "late":
            job.listed += self.listing_lag
            self.spoil("502")
        if fault and fault.startswith("accept_"):
            self.spoil(fault.removeprefix("accept_"))
        return {"id": job.id, "backend": request["backend"]}

    def spoil(self, fault):
        if fault == "kill":
            self.kill()
        # Some gateways echo the request's credentials in their error pages.
        raise HttpError(int(fault), f"Trouble with key {self.token}") if fault.isdigit() else Drop()

    def _accept(self, request, instance, size, session):
        now, chip, tags = self.clock.now(), self.chips[request["backend"]], request.get("tags", [])
        if sum(job.created > now - 60 for job in self.jobs.values()) >= 5:
            self.too_fast += 1
            raise HttpError(429, "Too many jobs in one minute.")
        if self.billed >= self.allowance:
            raise HttpError(409, "The instance has reached its usage limit.")
        if session and not session.accepting:
            raise HttpError(400, "Session has been closed.", 1217)
        if size > 64_000_000:
            raise HttpError(413, "The payload is too large.")
        program = decode(request["params"])
        executions = program.shots * sum(item.size() for item in program.items)
        if executions > 10_000_000 or request.get("cost", 0) > 3 * 3600:
            raise HttpError(400, "The job is over the limit of executions or time.")
        if len(tags) > 5 or any(len(tag) > 86 for tag in tags):
            raise HttpError(400, "Too many tags, or too long.")
        if not all(chip.supports(item.circuit) for item in program.items):
            raise HttpError(400, "A circuit does not match the device.", 1517)
        seconds = chip.seconds(executions) * self.billing_factor
        fate = self.fates.popleft() if self.fates else None
        if seconds > request.get("cost", 3 * 3600):
            fate = "timeout"
        starts = now + self.queue_seconds + (100 if fate == "slow" else 0)
        ends = starts + self.run_seconds
        job = Job(
            f"job{len(self.jobs):04}",
            request,
            instance,
            program,
            executions,
            seconds,
            fate,
            now,
            starts,
            ends,
            now,
        )
        self.jobs[job.id] = job
        if session:
            session.jobs.append(job)
        return job

    def state(self, job):
        now = self.clock.now()
        if now < job.ends:
            return {"status": "Queued" if now < job.starts else "Running"}
        return _ENDINGS.get(job.fate, {"status": "Completed"})

    def describe(self, job):
        return {
            "id": job.id,
            "backend": job.request["backend"],
            "program": {"id": job.request["program_id"]},
            "tags": job.tags,
            "session_id": job.request.get("session_id"),
            "created": stamp(job.created),
            "state": self.state(job),
        }

    def listing(self, instance, query):
        after = datetime.fromisoformat(query.get("created_after", [stamp(0)])[0]).timestamp()
        found = [
            job
            for job in reversed(self.jobs.values())
            if job.instance == instance and job.listed <= self.clock.now() and job.created >= after
            if set(query.get("tags", [])) <= set(job.tags)
        ]
        page = found[int(query.get("offset", [0])[0]) :][: min(self.page_size, int(query["limit"][0]))]
        return {"jobs": [self.describe(job) for job in page], "count": len(found)}

    def metrics(self, job):
        settled = self.clock.now() >= job.ends + self.accounting_seconds
        ran = job.starts <= min(job.ends, self.clock.now())
        return {
            "timestamps": {"created": stamp(job.created), "running": stamp(job.starts) if ran else None},
            "usage": {
                "status": "complete" if settled else "pending",
                "qpu_charge_time_seconds": job.billed if settled else 0,
            },
        }

    def result(self, job):
        if job.fate == "empty" or self.state(job)["status"] != "Completed":
            return b""
        if job.body is None:
            rng = np.random.default_rng(int(job.id[3:]))
            job.body, job.ones = self.chips[job.request["backend"]].run(job.program, rng)
        return job.body

    def cancel(self, job):
        if job.ends <= self.clock.now():
            raise HttpError(409, "The job has already ended.")
        job.fate, job.ends = "cancel", self.clock.now()

    def open_session(self, request):
        if request["mode"] == "dedicated" and self.plan == "open":
            raise HttpError(400, "You are not authorized to run a session when using the open plan.", 1352)
        session = Session(f"session{len(self.sessions)}", request["mode"], request.get("max_ttl"))
        self.sessions[session.id] = session
        return self.describe_session(session)

    def close_session(self, session):
        if session.accepting:
            session.accepting, session.closed_at = False, self.clock.now()

    def expire(self, session):
        """Running jobs finish and queued ones fail."""
        self.close_session(session)
        for job in session.jobs:
            if self.state(job)["status"] == "Queued":
                job.fate, job.ends = "expired", self.clock.now()

    def describe_session(self, session):
        now = self.clock.now()
        first = min((job.starts for job in session.jobs), default=now)
        last = max([session.closed_at or now, *(job.ends for job in session.jobs)])
        # Jobs take `run_seconds` on this clock, whatever they bill.
        idle = max(0, min(last, now) - first - self.run_seconds * len(session.jobs))
        busy = sum(job.billed for job in session.jobs if job.ends <= now)
        return {
            "id": session.id,
            "mode": session.mode,
            "state": "closed" if not session.accepting and last <= now else "active",
            "accepting_jobs": session.accepting,
            "max_ttl": session.max_time,
            "elapsed_time": busy + (idle if session.mode == "dedicated" else 0),
        }
