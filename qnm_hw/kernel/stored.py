"""A stored run, read back. It needs the database alone: no device, account or simulator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw import limits
from qnm_hw.experiments.base import lacks
from qnm_hw.kernel.entries import chosen_flips, entry_estimates, exact_estimates, success_weights
from qnm_hw.kernel.pairs import Design
from qnm_hw.kernel.projected import AnyGram, BlochDesign, ProjectedGram, projected_gram
from qnm_hw.kernel.rbf import rbf
from qnm_hw.mitigation.estimates import Estimates, estimate
from qnm_hw.mitigation.methods import MITIGATIONS, RAW
from qnm_hw.physics.channels import CHANNELS, Channel
from qnm_hw.pickling import from_plain, to_plain
from qnm_hw.spec import Data, Job, Learn, Measure, load_job, validated
from qnm_hw.store.analyses import add_evaluation, ensure_analysis, find_analysis, load_evaluation
from qnm_hw.store.blobs import join_arrays, split_arrays
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, load_measured, pieces_of_run
from qnm_hw.store.runs import RunInfo, RunRecord, load_record, require_complete
from qnm_hw.store.setups import load_setup
from qnm_hw.work import Setup, from_qpy

if TYPE_CHECKING:
    from qnm_hw.physics.states import StateFamily

KERNEL = "kernel"  # the kind of run that a job file or an import makes
OVERLAPS = "overlaps"  # the kind that a `QuantumKernel` makes
PROJECTED = "projected"  # the kind that either makes of Bloch vectors
# Estimates are cached up to this many, which spares later commands from loading Mitiq. Larger runs gain
# little by that, and the cache takes three times the room of the Gram entries.
KEPT_ESTIMATES = 50_000


def stored_estimates(
    db: Database, run: RunInfo, values: np.ndarray, observables: np.ndarray, extrapolation: str = "linear"
) -> Estimates:
    """Estimate observables at rows of values, from a run of any kind."""
    require_complete(run)
    setup, pieces = load_setup(db, run.setup_id), pieces_of_run(db, run.id)
    return estimate(setup, lambda: load_measured(db, setup, pieces), values, observables, extrapolation)


def projected_measure(measure: Measure) -> Measure:
    """Give the settings of a job's baselines: its own, for Bloch vectors and without extrapolation."""
    return measure.changed(overlap="projected", zne_scales=[1])


@dataclass(frozen=True, eq=False)
class KernelRun:
    """A run that has a Gram matrix, with the settings to analyse it under. Parts are worked out on first use.

    Its record holds the arrays of its `Design`; where the states are known, `circuit` (QPY) and
    `system_qubits`; and, unless a `QuantumKernel` made it, `parameter` and `label` (NaN where unknown).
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
        """Read a run. `learn` replaces its `[learn]` table or, as a dictionary, some of its keys."""
        record = load_record(db, info.id)
        if info.auxiliary or "values" not in record.arrays:
            raise lacks(info, "Gram matrix", "Name the run of a job file")
        if "data" in record.job:
            job = load_job(record.job)
        else:  # its states came from no `[data]` table
            measure = validated(Measure, record.job["measure"])
            job = Job.model_construct(seed=record.seed, data=Data.model_construct(), measure=measure)
        return cls(
            db, info, record, job, learn if isinstance(learn, Learn) else job.learn.changed(**(learn or {}))
        )

    def projected_in(self, baseline: RunInfo) -> KernelRun:
        """Give the projected kernel of the same samples, which another run measured."""
        arrays = {**self.record.arrays, **BlochDesign.full(self.design.values, self.record.seed).arrays()}
        if self.channel:  # without the environment, which the inversion test counts in
            arrays["system_qubits"] = np.array([0])
        job = self.job.model_copy(update={"measure": projected_measure(self.job.measure)})
        return replace(self, info=baseline, record=replace(self.record, arrays=arrays), job=job)

    @property
    def channel(self) -> Channel | None:
        return CHANNELS.get(self.job.data.channel or "")

    @property
    def has_job(self) -> bool:
        """Whether a job file or an import made it, and not a `QuantumKernel`."""
        return "data" in self.record.job

    @property
    def imported(self) -> bool:
        return self.job.data.imported is not None

    @property
    def is_exact(self) -> bool:
        """Whether its overlaps come from state vectors rather than counts."""
        return self.info.backend == "exact" and "circuit" in self.record.arrays

    @property
    def has_every_entry(self) -> bool:
        """Whether it can be denoised and learnt from. A block, as from `evaluate(X, Y)`, cannot."""
        design = self.design
        if self.imported:  # checked when it was read; its test samples need only the training ones
            return True
        is_block = design.is_listed or (design.queries > 0 and len(design.landmarks) == 0)
        return not is_block and bool(np.isfinite(self.gram.estimates[RAW.name].value).all())

    @property
    def parameter(self) -> np.ndarray:
        """Each sample as the user gave it: one number, or a row of them."""
        values = self.design.values[:, 0]
        return self.record.arrays.get("parameter", values[:, 0] if values.shape[1] == 1 else values)

    @property
    def labels(self) -> np.ndarray:
        return self.record.arrays.get("label", np.full(len(self.design.values), np.nan))

    @property
    def given_labels(self) -> np.ndarray:
        """`labels`, with those of an import's test samples, which models never see."""
        held_out = self.record.arrays.get("test_label", np.empty(0))
        return np.append(self.labels[: len(self.labels) - len(held_out)], held_out)

    @cached_property
    def setup(self) -> Setup:
        return load_setup(self.db, self.info.setup_id)

    @cached_property
    def design(self) -> Design:
        kind = Design if self.job.measure.test.pairwise else BlochDesign
        return kind.from_arrays(self.record.arrays, self.record.seed)

    @cached_property
    def family(self) -> StateFamily | None:
        from qnm_hw.physics.states import StateFamily  # loads Qiskit

        arrays = self.record.arrays
        if "circuit" not in arrays:
            return None
        system = tuple(arrays["system_qubits"].tolist())
        amplitudes = tuple(map(int, arrays.get("amplitudes", ())))
        return StateFamily(
            from_qpy(arrays["circuit"].tobytes()), system, arrays["values"].shape[2], amplitudes
        )

    @cached_property
    def flips(self) -> int:
        """How many flipped bits a success may have. Imports settle that when they are read."""
        if self.imported or self.is_exact or not self.job.measure.test.whole_register:
            return int(self.record.arrays.get("flips", 0))
        if self._kept:
            return self._kept["flips"]
        return chosen_flips(self.db, self.setup, pieces_of_run(self.db, self.info.id), self.learn.flips) or 0

    @cached_property
    def observable(self) -> np.ndarray | None:
        test = self.job.measure.test
        return test.worth if self.imported else success_weights(self.setup, test, self.flips)

    @cached_property
    def gram(self) -> AnyGram:
        require_complete(self.info)
        if self._kept:
            return self.gram_of(self.design, self._kept["estimates"])
        if self.is_exact:
            assert self.family
            return self.gram_of(self.design, exact_estimates(self.family, self.design))
        pieces, rows = pieces_of_run(self.db, self.info.id), self.design.rows()
        found = entry_estimates(self.db, self.setup, pieces, rows, self.observable, self.learn.extrapolation)
        return self.gram_of(self.design, found)

    def analysis_id(self) -> int:
        """Find or store the run's analysis. A new one keeps its estimates for later commands."""
        analysis_id = find_analysis(self.db, self.info.id, self.learn.extrapolation)
        if analysis_id is None:
            analysis_id = ensure_analysis(self.db, self.info.id, self.learn.extrapolation, self.entries)
            estimates, arrays = self.gram.estimates, dict[str, np.ndarray]()
            if estimates[RAW.name].value.size <= KEPT_ESTIMATES:
                document = split_arrays(to_plain({"flips": self.flips, "estimates": estimates}), arrays)
                add_evaluation(self.db, analysis_id, self._kept_under, (document, arrays))
        return analysis_id

    @cached_property
    def _kept(self) -> dict[str, Any] | None:
        analysis_id = find_analysis(self.db, self.info.id, self.learn.extrapolation)
        found = load_evaluation(self.db, analysis_id, self._kept_under) if analysis_id else None
        return from_plain(join_arrays(*found)) if found else None

    @property
    def _kept_under(self) -> dict[str, Any]:
        return {"estimates": list(MITIGATIONS), "flips": self.learn.flips}

    def estimates_from(self, pieces: Sequence[PieceInfo], rows: np.ndarray) -> Estimates:
        """Read pairs from other pieces of the run's setup, just as the run's own are read."""
        screening, extrapolation = self.gram.estimates.screening, self.learn.extrapolation
        return entry_estimates(self.db, self.setup, pieces, rows, self.observable, extrapolation, screening)

    def gram_of(self, design: Design, estimates: Estimates) -> AnyGram:
        """Arrange estimates for the run's design, or for that with new states added."""
        if not design.are_pairs:
            return projected_gram(design, estimates, self.learn)
        if not self.job.measure.test.whole_register:
            return design.gram(estimates, None)
        arrays = self.record.arrays
        qubits = (
            self.family.circuit.num_qubits if self.is_exact and self.family else self.setup.templates[0].bits
        )
        # Imported counts hold successes and failures only, whatever the register's width was.
        return design.gram(estimates, int(arrays.get("outcomes", 2**qubits)), self.flips)

    def reference_family(self, states: int) -> StateFamily | None:
        """Give the run's family, unless it has none or this many of its states are too large to simulate."""
        family = self.family
        if family is None or states * 2**family.circuit.num_qubits > limits.REFERENCE_AMPLITUDES:
            return None
        return family

    def noiseless(self, samples: np.ndarray) -> np.ndarray | None:
        """Give the true overlaps among these samples, for scoring only. None where they cannot be known."""
        from qnm_hw.kernel.noiseless import noiseless_overlaps, noiseless_vectors  # loads Qiskit

        family = self.reference_family(len(samples))
        if family is None:
            return None
        views = self.design.values[samples].swapaxes(0, 1)
        if isinstance(gram := self.gram, ProjectedGram):
            vectors = np.hstack(
                [noiseless_vectors(family, values).reshape(len(samples), -1) for values in views]
            )
            return rbf(vectors, vectors, gram.gamma or 1.0)
        return np.mean([noiseless_overlaps(family, values) for values in views], axis=0)

    def entries(self) -> dict[str, np.ndarray]:
        """Give a table with a row for each measured pair. Landmarks are numbered after the samples."""
        if not self.design.are_pairs:
            return dict.fromkeys(("view", "i", "j"), np.empty(0, dtype=int))
        first, second = (np.concatenate(slot) for slot in zip(*self.design.pairs, strict=True))
        # Two landmarks are measured in both orders, and keep them.
        ordered = first >= len(self.labels)
        columns = {
            "view": np.repeat(np.arange(self.design.views), len(first) // self.design.views),
            "i": np.where(ordered, first, np.minimum(first, second)),
            "j": np.where(ordered, second, np.maximum(first, second)),
            "shots": self.gram.estimates[RAW.name].shots,
        }
        for mitigation, found in self.gram.estimates.by_mitigation.items():
            columns |= {mitigation: found.value, f"{mitigation}_stderr": found.stderr}
        return columns
