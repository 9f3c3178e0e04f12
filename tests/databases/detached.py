"""The job that a release left running."""

import gzip
import json

from tests.stand_in.service import INSTANCES


def restore_job(ibm, release):
    """Give the stand-in the job in this release's folder, under the id that it had."""
    sent = json.loads(gzip.decompress((release / "detached_job.json.gz").read_bytes()))
    accepted = ibm.jobs.pop(ibm.submit(sent["request"], INSTANCES["first"])["id"])
    accepted.id = sent["id"]
    ibm.jobs[accepted.id] = accepted
    return accepted
