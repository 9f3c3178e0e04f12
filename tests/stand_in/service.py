"""What the service does: limits, the life of jobs and sessions, billing, and faults on request.

Beside rules.py, it follows IBM's guides "Set instance allocation limits", "Manage cost", "Run jobs in a
batch", "Dry-run jobs" and "Migrate to resource units". Where they give no error code, it sends none.

Faults are queued by name, and each request or job takes the next one (None is no fault):

submit_faults  "429", "409", "502" and "drop" refuse the job; "accept_502", "accept_504" and
               "accept_drop" accept it and spoil the reply; "late" does too, and hides the job from
               listings for `listing_lag`; "expire" ends the job's session first; "kill" and
               "accept_kill" call `kill()`.
fates          "fail", "memory", "timeout", "cancel", "slow", and "empty" for a result without a body.
read_faults    "hang", "drop", "502" and "html", for requests that read a job.
"""

import math
import multiprocessing
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel

from tests.stand_in import rules
from tests.stand_in.chip import Chip, decode

TOKEN = "stand-in-secret-0123456789abcdef"
INSTANCES = {
    name: f"crn:v1:bluemix:public:quantum-computing:us-east:a/0000:{name}::" for name in ("first", "second")
}
_PLANS_WITH_MOCKS = ("flex", "premium", "on-prem")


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
    max_time: float
    accepting: bool = True
    closed_at: float | None = None
    jobs: list = field(default_factory=list)

    @property
    def started(self):
        """When its first job starts."""
        return min((job.starts for job in self.jobs if job.starts < job.ends), default=math.inf)


@dataclass
class Job:
    id: str
    request: dict
    instance: str
    program: object
    seconds: float  # that it needs
    fate: str | None
    created: float
    starts: float  # infinite while it is held at the usage limit
    ends: float
    listed: float
    limit: float  # the seconds after which it is stopped
    admitted: bool = False  # it has been checked against the usage limit
    body: bytes | None = None
    ones: list | None = None  # see Chip.run

    @property
    def tags(self):
        return self.request.get("tags", [])

    @property
    def executions(self):
        return rules.executions(self.program)

    @property
    def billed(self):
        return {"cancel": 0, "expired": 0, "fail": 1, "memory": 1, "timeout": self.limit}.get(
            self.fate, self.seconds
        )


_ENDINGS = {
    "fail": {"status": "Failed", "reason": "Internal error.", "reason_code": 9999},
    "memory": {"status": "Failed", "reason": "Out of memory.", "reason_code": 1336},
    "timeout": {"status": "Cancelled", "reason": "RAN TOO LONG", "reason_code": 1305},
    "cancel": {"status": "Cancelled"},
}


class Service:
    def __init__(self, clock):
        self.clock = clock
        self.chips = {"ibm_manila": Chip("ibm_manila")}
        self.token = TOKEN
        self.plan = "premium"
        self.allowance = 100_000  # the instance's usage limit, in seconds
        self.used_by_others, self.queued_by_others = 0, []  # seconds of colleagues' jobs
        self.reports_seconds = True  # False removes the fields that IBM has announced it will remove
        self.units_a_second = 1 / 60
        self.billing_factor = 1.0
        self.beside_reset, self.each_circuit, self.each_job = 7e-6, 2e-3, 3.0  # see rules.qpu_seconds
        self.queue_seconds, self.run_seconds, self.accounting_seconds = 0.5, 0.4, 0.0
        self.expired_status = "Failed"  # the guides also say "Cancelled"
        self.listing_lag = 30.0
        self.page_size = 3
        self.seed = 0  # of the first job's shots
        self.largest_request = self.upload_bits_a_second = math.inf  # bytes; and in real time
        self.most_circuits = math.inf  # a job with more runs out of memory
        self.requests = []  # the bytes of each submission
        self.jobs, self.dry_runs, self.sessions = {}, {}, {}
        self.submit_faults, self.fates, self.read_faults = deque(), deque(), deque()
        self.kill = None
        self.broken = set()  # endpoints, by their last word, that answer 500
        self.down_until = 0.0  # every connection is dropped until then
        self.too_fast = 0  # submissions refused for the rate limit
        self.crashes = []  # bugs in the stand-in itself

    def add_device(self, name):
        self.chips[name] = Chip(name)
        return self.chips[name]

    def chip(self, name):
        """A mock device has the calibration of the real one."""
        return self.chips[name.replace("mock_", "ibm_")]

    def devices(self, include_mocks):
        names = list(self.chips)
        if include_mocks and self.plan in _PLANS_WITH_MOCKS:
            names += [name.replace("ibm_", "mock_") for name in self.chips]
        return [
            {
                "name": name,
                "class": "mock" if name.startswith("mock_") else "qpu",
                "status": {"name": "online"},
                "qubits": self.chip(name).configuration["n_qubits"],
                "queue_length": self.chip(name).queue_length,
            }
            for name in names
        ]

    @property
    def billed(self):
        return self._billed_by(self.clock.now())

    def _billed_by(self, moment):
        return sum(job.billed for job in self.jobs.values() if job.ends <= moment)

    def usage(self):
        used = self.billed + self.used_by_others
        usage = {
            "usage_consumed_ru": used * self.units_a_second,
            "usage_limit_ru": self.allowance * self.units_a_second,
            "usage_limit_reached": used >= self.allowance,
        }
        return usage | self._in_seconds(usage_consumed_seconds=used, usage_limit_seconds=self.allowance)

    def _in_seconds(self, **fields):
        return fields if self.reports_seconds else {}

    def _charge(self, seconds):
        units = {"value": seconds * self.units_a_second, "unit": "resource_units"}
        return units | {"details": [units | {"metric": {"id": "qpu", "value": seconds}}] if seconds else []}

    def advance(self):
        """Do what has fallen due: hold and release jobs at the usage limit, and end sessions in time."""
        now = self.clock.now()
        for job in self.jobs.values():
            if job.ends == math.inf and self.billed + self.used_by_others < self.allowance:
                job.starts, job.ends = now, now + self.run_seconds
            if not job.admitted and job.starts <= now and job.starts < job.ends:
                self._admit(job)
        for session in self.sessions.values():
            if session.started + session.max_time <= now:
                self.expire(session, session.started + session.max_time)

    def _admit(self, job):
        left = self.allowance - self.used_by_others - self._billed_by(job.starts)
        if left <= 0:
            job.starts = job.ends = math.inf
            return
        job.admitted = True
        if self.plan == "pay-as-you-go" and job.seconds > left:  # its cost limit stops a running job
            job.fate, job.limit = "timeout", left

    def submit(self, request, instance):
        if request["backend"].startswith("mock_"):
            job = self._new_job(f"dry{len(self.dry_runs):04}", request, instance)
            self.dry_runs[job.id] = job
            return {"id": job.id, "backend": request["backend"]}
        fault = self.submit_faults.popleft() if self.submit_faults else None
        session = self.sessions.get(request.get("session_id"))
        if fault == "expire" and session:
            session.max_time = max(self.clock.now() - session.started, 0)
            self.expire(session, self.clock.now())
        if fault in ("429", "409", "502", "drop", "kill"):
            self.spoil(fault)
        job = self._accept(request, instance, session)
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

    def _accept(self, request, instance, session):
        if sum(job.created > self.clock.now() - 60 for job in self.jobs.values()) >= 5:
            self.too_fast += 1
            raise HttpError(429, "Too many jobs in one minute.")
        if session and not session.accepting:
            raise HttpError(400, "The job cannot be created.")
        job = self._new_job(f"job{len(self.jobs):04}", request, instance)
        self.jobs[job.id] = job
        if session:
            session.jobs.append(job)
        return job

    def _new_job(self, name, request, instance):
        chip, (program, options) = self.chip(request["backend"]), decode(request["params"])
        if objection := rules.objection(chip, request, program, options):
            raise HttpError(400, objection)
        seconds = rules.qpu_seconds(
            chip, program, options, self.beside_reset, self.each_circuit, self.each_job
        )
        seconds *= self.billing_factor
        limit = request.get("cost", rules.LONGEST_JOB)
        fate = self.fates.popleft() if self.fates else None
        if seconds > limit:
            fate = "timeout"
        if sum(item.size() for item in program.items) > self.most_circuits:
            fate = "memory"
        now = self.clock.now()
        starts = now + self.queue_seconds + (100 if fate == "slow" else 0)
        ends = starts + self.run_seconds
        return Job(name, request, instance, program, seconds, fate, now, starts, ends, now, limit)

    def state(self, job):
        now = self.clock.now()
        if now < job.ends:
            return {"status": "Queued" if now < job.starts else "Running"}
        if job.fate == "expired":
            return {"status": self.expired_status}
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
            "estimated_running_time_seconds": job.seconds,
            "usage": self.metrics(job)["usage"],
        }

    def listing(self, instance, query):
        now = self.clock.now()
        after = datetime.fromisoformat(query.get("created_after", [stamp(0)])[0]).timestamp()
        found = [
            self.describe(job)
            for job in reversed(self.jobs.values())
            if job.instance == instance and job.listed <= now and job.created >= after
            if set(query.get("tags", [])) <= set(job.tags)
            if query.get("backend") in (None, [job.request["backend"]])
            if query.get("pending") in (None, ["true" if now < job.ends else "false"])
        ]
        if query.get("pending") == ["true"]:
            found += [{"id": "other", "estimated_running_time_seconds": s} for s in self.queued_by_others]
        page = found[int(query.get("offset", [0])[0]) :][: min(self.page_size, int(query["limit"][0]))]
        return {"jobs": page, "count": len(found)}

    def metrics(self, job):
        now = self.clock.now()
        settled = now >= job.ends + self.accounting_seconds
        seconds = job.billed if settled else 0
        return {
            "timestamps": {
                "created": stamp(job.created),
                "running": stamp(job.starts) if job.starts <= min(job.ends, now) else None,
                "finished": stamp(job.ends) if job.ends <= now else None,
            },
            "usage": {
                "status": "complete" if settled else "pending",
                **self._charge(seconds),
                **self._in_seconds(qpu_charge_time_seconds=seconds),
            },
        }

    def result(self, job):
        assert job.id not in self.dry_runs, "the random bits of a dry run were fetched"
        if job.fate == "empty" or self.state(job)["status"] != "Completed":
            return b""
        if job.body is None:
            rng = np.random.default_rng(self.seed + int(job.id[3:]))
            data, job.ones = self.chips[job.request["backend"]].run(job.program, rng)
            parts = [
                {
                    "idx_item": number,
                    "size": item.size(),
                    "permutation": list(range(len(item.shape))),
                    "element_range": (0, item.size(), 1),
                }
                for number, item in enumerate(job.program.items)
            ]
            chunk = {"start": stamp(job.starts), "stop": stamp(job.ends), "parts": parts}
            result = QuantumProgramResultModel(
                data=data,
                metadata={"chunk_timing": [chunk]},
                passthrough_data=job.program.passthrough_data,
                semantic_role="sampler_v2",
            )
            job.body = result.model_dump_json().encode()
        return job.body

    def cancel(self, job):
        if job.ends <= self.clock.now():
            raise HttpError(409, "The job has already ended.")
        job.fate, job.ends = "cancel", self.clock.now()

    def open_session(self, request):
        if request["mode"] == "dedicated" and self.plan == "open":
            raise HttpError(400, "You are not authorized to run a session when using the open plan.")
        max_time = request.get("max_ttl", 600 if self.plan == "open" else 8 * 3600)
        session = Session(f"session{len(self.sessions)}", request["mode"], max_time)
        self.sessions[session.id] = session
        return self.describe_session(session)

    def close_session(self, session, moment=None):
        if session.accepting:
            session.accepting, session.closed_at = False, moment or self.clock.now()

    def expire(self, session, moment):
        """Running jobs finish and queued ones fail."""
        self.close_session(session, moment)
        for job in session.jobs:
            if moment < min(job.starts, job.ends):
                job.fate, job.ends = "expired", moment

    def describe_session(self, session):
        now = self.clock.now()
        last = max([session.closed_at or now, *(job.ends for job in session.jobs)])
        # Jobs take `run_seconds` on this clock, whatever they bill.
        idle = max(0, min(last, now) - session.started - self.run_seconds * len(session.jobs))
        seconds = sum(job.billed for job in session.jobs if job.ends <= now)
        if session.mode == "dedicated":
            seconds += idle
        return {
            "id": session.id,
            "mode": session.mode,
            "state": "closed" if not session.accepting and last <= now else "active",
            "accepting_jobs": session.accepting,
            "max_ttl": session.max_time,
            "started_at": stamp(session.started) if session.started <= now else None,
            "usage": self._charge(seconds),
            **self._in_seconds(elapsed_time=seconds),
        }
