"""A user's command in a process of its own, which can be killed or have its database spoilt."""

import logging
import multiprocessing
import os
import resource
import signal
import sqlite3
from importlib import import_module

import qnm_hw
from qnm_hw.measure import clock
from qnm_hw.measure.budget import shots
from qnm_hw.measure.ibm import transport
from qnm_hw.store import database
from tests.support import small_job

# Small jobs make a run of several jobs quick: 21 entries and their calibration take 7 of them.
JOB_ROWS = 7
MOMENTS = {
    "before the intent": ("qnm_hw.measure.ibm.sending", "add_intent"),
    "before sending": ("requests.adapters", "HTTPAdapter.send"),
    "after acceptance": ("qnm_hw.measure.ibm.tracking", "Tracker.accepted"),
    "before storing": ("qnm_hw.measure.ibm.dispatch", "add_counts"),
    "while storing": ("qnm_hw.measure.ibm.dispatch", "add_circumstances"),
}

# Each command is forked from a process that has done the imports once.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        __name__,
        "mitiq",
        "qnm_hw.measure.ibm.executor",
        "qnm_hw.measure.compile.templates",
        "qnm_hw.study.jobs",
        "alembic.command",
    ]
)


def hardware_job(**measure):
    return small_job(**{"backend": "ibm_manila", "shots": 256, **measure})


class Command:
    """`qnm_hw.<verb>(target, db, **options)`. A mishap is (what, moment, how many pass first)."""

    def __init__(self, service, verb, target, db, mishap=None, **options):
        self._answer, writer = _PROCESSES.Pipe(duplex=False)
        arguments = (writer, service.environment, service.clock, verb, target, db, mishap, options)
        self._process = _PROCESSES.Process(target=_perform, args=arguments, daemon=True)
        service.kill = lambda: os.kill(self._process.pid, signal.SIGKILL)
        self._process.start()
        writer.close()

    def outcome(self):
        """ "done", "detached", "killed", or the message that the command stopped with."""
        with self._answer:
            self._process.join(120)
            if self._process.exitcode == -signal.SIGKILL:
                return "killed"
            assert self._process.exitcode == 0, "the command crashed or hung"
            return self._answer.recv()


def _perform(answer, environment, shared_clock, verb, target, db, mishap, options):
    os.environ.update(environment)
    logging.disable()
    clock.now, clock.sleep = shared_clock.now, shared_clock.sleep
    shots.JOB_ROWS, transport.READ_TIMEOUT = JOB_ROWS, 0.5
    if mishap:
        _arrange(db, *mishap)
    try:
        result = getattr(qnm_hw, verb)(target, db, learn=False, **options)
        answer.send("done" if result.info.complete else "detached")
    except qnm_hw.QnmError as error:
        answer.send(str(error))


def _arrange(db, what, moment, passes):
    module, path = MOMENTS[moment]
    *owners, name = path.split(".")
    owner = getattr(import_module(module), *owners) if owners else import_module(module)
    original, held = getattr(owner, name), []
    database.BUSY_SECONDS = 0.05

    def spoilt(*arguments, **options):
        nonlocal passes
        if name != "send" or (arguments[1].method, arguments[1].path_url[-5:]) == ("POST", "/jobs"):
            passes -= 1
            if passes == -1 and what == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if passes == -1 and what == "full":
                resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
            if passes == -1 and what == "lock":  # a reader keeps every writer from committing
                held.append(sqlite3.connect(db, isolation_level=None))
                held[0].execute("BEGIN")
                held[0].execute("SELECT count(*) FROM runs").fetchall()
        return original(*arguments, **options)

    setattr(owner, name, spoilt)
