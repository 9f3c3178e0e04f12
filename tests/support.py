"""Shorthand that many tests use."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import qnm_hw
from qnm_hw.cli.main import main


def small_job(channel="amplitude_damping", samples=6, seed=7, data=None, learn=None, **measure):
    """A quick job: no extrapolation, on a five-qubit device model, unless the keywords say otherwise."""
    amount = {} if "qpu_seconds" in measure else {"shots": 1024}
    return {
        "seed": seed,
        "data": {"channel": channel, **(data or {"samples": samples})},
        "measure": {"backend": "fake_manila", "zne_scales": [1], **amount, **measure},
        "learn": {"repeats": 1, **(learn or {})},
    }


def write_job(path, job):
    lines = [f"{key} = {json.dumps(value)}" for key, value in job.items() if not isinstance(value, dict)]
    for name, table in job.items():
        if isinstance(table, dict):
            lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def command(capsys, *arguments):
    """Run `qnm` in this process, and return its exit status, standard output and standard error."""
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code, *capsys.readouterr()


def query(db, sql, *parameters):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(sql, parameters).fetchall()


def stored_counts(db):
    return query(db, "SELECT counts FROM measurements ORDER BY pub_id")


def exported(job, folder):
    """Measure the job into `folder`, and return the arrays of its export."""
    run = qnm_hw.run(job, folder / "qnm.db", learn=False)
    return dict(np.load(qnm_hw.export(run.id, folder / "export.npz", folder / "qnm.db")))
