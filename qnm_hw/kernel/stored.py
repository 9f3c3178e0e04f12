"""A stored run, read back. It needs the database alone: no device, account or simulator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError, QnmError
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.pairs import Design
from qnm_hw.mitigation.estimates import Estimates, estimate
from qnm_hw.physics.channels import CHANNELS, Channel
from qnm_hw.spec import Job, Learn, load_job
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_measured, pieces_of_run
from qnm_hw.store.runs import AUXILIARY_KINDS, RunInfo, RunRecord, load_record
from qnm_hw.store.setups import load_setup
from qnm_hw.work import Setup, from_qpy

if TYPE_CHECKING:
    from qnm_hw.physics.states import StateFamily

KERNEL = "kernel"  # the kind of run that a job file makes


def stored_estimates(
    db: Database,
    run: RunInfo,
    values: np.ndarray,
    observables: np.ndarray,
    extrapolation: str = "linear",
    rejected_tiles: Mapping[int, str] | None = None,
) -> Estimates:
    require_complete(run)
    setup, pieces = load_setup(db, run.setup_id), pieces_of_run(db, run.id)
    return estimate(
        setup, lambda: load_measured(db, setup, pieces), values, observables, extrapolation, rejected_tiles
    )


def require_complete(run: RunInfo) -> None:
    if not run.complete:
        raise QnmError(
            f"Run {run.id} has the counts of {run.pieces_done} of its {run.pieces} jobs. "
            f"Finish it with `qnm resume {run.id}`."
        )


@dataclass(frozen=True, eq=False)
class KernelRun:
    """A job's run, with the settings to analyse it under. Each part is worked out when first used.

    Its record holds the arrays `parameter`, `label` (NaN where unknown), `values`, `landmarks` and
    `checks`, and, where the states are known, `circuit` (QPY) and `system_qubits`.
    """

    db: Database
    info: RunInfo
    record: RunRecord
    job: Job
    learn: Learn

    @classmethod
    def load(
        cls, db: Database, info: RunInfo, learn: Learn | Mapping[str, object] | None = None
    ) -> KernelRun:
        """`learn` replaces the run's `[learn]` table or, as a dictionary, some of its keys."""
        if info.kind != KERNEL:
            remedy = (
                f"Use its parent, {info.parent_id}."
                if info.kind in AUXILIARY_KINDS and info.parent_id
                else "Name the run of a job file."
            )
            raise InputError(f"Run {info.id} is a {info.kind} run, which has no Gram matrix. {remedy}")
        record = load_record(db, info.id)
        job = load_job(record.job)
        return cls(
            db, info, record, job, learn if isinstance(learn, Learn) else job.learn.changed(**(learn or {}))
        )

    @property
    def channel(self) -> Channel | None:
        return CHANNELS.get(self.job.data.channel or "")

    @property
    def imported(self) -> bool:
        return self.job.data.imported is not None

    @property
    def parameter(self) -> np.ndarray:
        return self.record.arrays["parameter"]

    @property
    def labels(self) -> np.ndarray:
        return self.record.arrays["label"]

    @cached_property
    def setup(self) -> Setup:
        return load_setup(self.db, self.info.setup_id)

    @cached_property
    def design(self) -> Design:
        arrays = self.record.arrays
        return Design(arrays["values"], arrays["landmarks"], arrays["checks"], self.record.seed)

    @cached_property
    def family(self) -> StateFamily | None:
        from qnm_hw.physics.states import StateFamily

        arrays = self.record.arrays
        if "circuit" not in arrays:
            return None
        system = tuple(arrays["system_qubits"].tolist())
        return StateFamily(from_qpy(arrays["circuit"].tobytes()), system, arrays["values"].shape[2])

    @cached_property
    def observable(self) -> np.ndarray:
        if self.imported:
            return self.job.measure.test.worth
        return self.job.measure.test.observable(self.setup.templates[0].bits)

    @cached_property
    def gram(self) -> Gram:
        rows = self.design.rows()
        if self.imported:  # its states are sample numbers, and each pair is stored as i <= j
            rows = np.sort(rows, axis=1)
        return self.gram_of(
            self.design, stored_estimates(self.db, self.info, rows, self.observable, self.learn.extrapolation)
        )

    def gram_of(self, design: Design, estimates: Estimates) -> Gram:
        # Imported counts hold successes and failures only, whatever the register's width was.
        cells = int(self.record.arrays.get("outcomes", len(self.observable)))
        outcomes = cells if self.job.measure.test.whole_register else None
        return Gram(estimates, design.pairs, len(design.values), len(design.landmarks), outcomes)

    def noiseless(self, samples: np.ndarray) -> np.ndarray | None:
        """The true overlaps among these samples, for scoring only. None where they cannot be known."""
        from qnm_hw.kernel.noiseless import noiseless_overlaps

        family = self.family
        if family is None or len(samples) * 2**family.circuit.num_qubits > limits.REFERENCE_AMPLITUDES:
            return None
        views = self.design.values[samples].swapaxes(0, 1)
        return np.mean([noiseless_overlaps(family, values) for values in views], axis=0)

    def entries(self) -> dict[str, np.ndarray]:
        """One row for each measured pair. Landmarks are numbered after the samples."""
        first, second = (np.concatenate(slot) for slot in zip(*self.design.pairs, strict=True))
        # Two landmarks are measured in both orders, and keep them.
        ordered = first >= len(self.labels)
        columns = {
            "view": np.repeat(np.arange(self.design.views), len(first) // self.design.views),
            "i": np.where(ordered, first, np.minimum(first, second)),
            "j": np.where(ordered, second, np.maximum(first, second)),
            "shots": self.gram.estimates["raw"].shots,
        }
        for mitigation, found in self.gram.estimates.by_mitigation.items():
            columns |= {mitigation: found.value, f"{mitigation}_stderr": found.stderr}
        return columns
