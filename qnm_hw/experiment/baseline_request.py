"""Turn a job into the request that measures its classical baselines."""

from dataclasses import replace

from qnm_hw.experiment.baselines import BASELINE
from qnm_hw.experiment.dataset import Dataset
from qnm_hw.hashing import digest
from qnm_hw.measure.backends import Backend
from qnm_hw.measure.planning import Request, setup_key
from qnm_hw.measure.sampling import sampling_request
from qnm_hw.physics.channel_states import channel_family
from qnm_hw.physics.tomography import bloch_circuit, bloch_rows
from qnm_hw.spec import Job
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunRecord, runs_with_setup_key

_ALL = 2**31


def baseline_request(
    db: Database | None, job: Job, dataset: Dataset, backend: Backend, parent_id: str | None
) -> Request:
    """It gets the job's own shots or budget, on the backend that the kernel was measured on."""
    # A channel's environment is never measured here, although the inversion test counts it in.
    family = channel_family(dataset.channel) if dataset.channel else dataset.family
    measure, rows = job.measure.changed(backend=backend.name, zne_scales=[1]), bloch_rows(dataset.values)
    record = RunRecord(BASELINE, job.name, job.seed, {}, {}, parent_id)
    request = sampling_request(db, bloch_circuit(family), rows, measure, record)
    # Each parent gets a run of its own. Its id is random, and would make simulated counts random too.
    earlier = runs_with_setup_key(db, setup_key(request, backend), BASELINE, _ALL) if db else []
    return replace(request, identity=digest(rows, len(earlier)))
