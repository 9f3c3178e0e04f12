"""A table of counts and its labels, checked and arranged as a run stores them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.hashing import digest
from qnm_hw.importing.exported import Export
from qnm_hw.importing.labels import Labels, read_labels
from qnm_hw.importing.outcomes import Outcomes, count_columns, read_outcomes
from qnm_hw.importing.pairs import Pairs
from qnm_hw.kernel.diagonal import UNKNOWN_OUTCOMES
from qnm_hw.kernel.pairs import Design
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.progress import log
from qnm_hw.reading import CsvTable, TableSource, column_key
from qnm_hw.text import listed

SWAPPED = 0.05  # self-overlaps this far below the others are more than a device's noise


@dataclass(frozen=True)
class CountsOptions:
    """What the user says about a table. `import_counts` describes each field."""

    test: OverlapTest
    qubits: int | None
    flips: str | int
    labels: TableSource | np.ndarray | None
    classes: bool | None
    ignore: Collection[str]


@dataclass(frozen=True, eq=False)
class ImportedData:
    """Counts from elsewhere. No state is known, so a state's one value is its number."""

    pairs: Pairs
    outcomes: Outcomes
    counts: np.ndarray  # (views, distinct pairs, 2): successes and failures
    labels: Labels
    landmarks: np.ndarray  # states
    test_samples: np.ndarray  # states
    assumed: np.ndarray  # the states whose overlap with themselves is taken as 1

    @classmethod
    def read(cls, table: CsvTable, export: Export | None, options: CountsOptions) -> ImportedData:
        """Read and check a table. `export` is given if `qnm export` wrote it."""
        test = options.test
        if export:
            pairs = export.pairs()
            outcomes = export.outcomes(pairs, test, options.qubits, options.flips)
            views = pairs.table.integers("view")
        else:
            pairs = Pairs.of(table)
            outcomes = read_outcomes(pairs, test, options.qubits, options.flips)
            pairs.require_one_condition({*count_columns(table), *map(column_key, options.ignore)})
            views = np.zeros(len(table), dtype=int)
        test_samples = pairs.test_samples()
        landmarks = pairs.landmarks(test_samples)
        training = np.setdiff1d(np.arange(len(pairs.names)), test_samples)
        assumed = pairs.unmeasured_diagonal(landmarks if len(landmarks) else training, test)
        rows = outcomes.counts if export else pairs.without_mirror_image(outcomes.counts, len(landmarks) > 0)
        counts = np.array([pairs.summed(rows, views == view) for view in np.unique(views)])
        if (absent := ~counts.any(axis=2).all(axis=0)).any():
            raise InputError(
                f"{table.path} lacks the pair {pairs.listed(pairs.distinct[absent][:1])} in one of its "
                "views. Export the run again."
            )
        labels = read_labels(pairs, options.labels, options.classes, test_samples)
        return cls(pairs, outcomes, counts, labels, landmarks, test_samples, assumed)

    @cached_property
    def samples(self) -> np.ndarray:
        """The states that are samples, test samples last. Among labels, a landmark with none is no sample."""
        unlabelled = np.isnan(self.labels.values)
        samples = np.flatnonzero(~(self._is_landmark & unlabelled & ~unlabelled.all()))
        return np.concatenate([np.setdiff1d(samples, self.test_samples), self.test_samples])

    def measurements(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Give the rows of values and their counts: the measured pairs, then any diagonal taken as 1."""
        found = [(self._rows(self.pairs.distinct), np.concatenate(self.counts))]
        if len(self.assumed):
            rows = self._rows(np.column_stack([self.assumed, self.assumed]))
            found.append((rows, np.tile([1.0, 0.0], (len(rows), 1))))
        return found

    def arrays(self, seed: int) -> dict[str, np.ndarray]:
        """Give the arrays of the run's record."""
        names, samples, distinct = self.pairs.names, self.samples, self.pairs.distinct
        checks = distinct[~self._is_landmark[distinct].any(axis=1)] if len(self.landmarks) else distinct[:0]
        values, held_out = self._values(samples), len(self.test_samples)
        design = Design(
            values, self._values(self.landmarks), np.searchsorted(samples, checks), seed, held_out
        )
        qubits = self.outcomes.qubits
        arrays = {
            **design.arrays(),
            "parameter": samples.astype(float) if names.numbers is None else names.numbers[samples],
            "label": self.labels.values[samples],
            "sample": names.text[self._states].astype(str),
            "qubits": np.array(qubits or 0),
            "outcomes": np.array(2.0**qubits if qubits else UNKNOWN_OUTCOMES),
            "flips": np.array(self.outcomes.flips),
        }
        if held_out:  # models see "label" alone
            arrays["test_label"] = self.labels.values[self.test_samples]
            arrays["label"][-held_out:] = np.nan
        if self.labels.classes:
            arrays["classes"] = np.array(self.labels.classes)
        return arrays

    def key(self, counts_key: str, measure: object) -> str:
        """Name the run by its counts and all that shapes its analysis. Stored imports have this key."""
        names, qubits = self.pairs.names, self.outcomes.qubits
        # A number names the same sample however it is written.
        spelt = names.text if names.numbers is None else np.char.mod("%.15g", names.numbers)
        outcomes = min(2**qubits, UNKNOWN_OUTCOMES) if qubits else UNKNOWN_OUTCOMES
        labels = self.labels.values[self.samples]
        key = digest(counts_key, measure, spelt[self._states].tolist(), labels, np.array(outcomes))
        if len(self.test_samples):
            key = digest(key, len(self.test_samples))
        if self.labels.classes or self.outcomes.flips:
            return digest(key, self.labels.classes, self.outcomes.flips)
        return key

    def describe(self, test: OverlapTest) -> None:
        """Say how the table was understood, and what in it looks like a mistake."""
        landmarks, distinct = len(self.landmarks), self.pairs.distinct
        states = f"{len(self.samples):,} samples"
        if landmarks:
            states += f" and {landmarks} landmarks"
        if len(self.test_samples):
            states += (
                f", of which {listed(self.pairs.names.text[self.test_samples].tolist(), 5)} are for testing"
            )
        formula = (
            "successes/shots" if test.failure == 0 else f"{test.span:g} successes/shots - {-test.failure:g}"
        )
        log.info(
            "Read %s pairs of %s. For the %s test, an overlap is %s.",
            f"{len(distinct):,}",
            states,
            test.title.lower(),
            formula,
        )
        if classes := self.labels.classes:
            log.info(
                "The labels are %d classes: %s. --no-classes reads numbers as amounts.",
                len(classes),
                listed(classes),
            )
        if len(self.assumed):
            log.warning(
                "Each state's overlap with itself is taken as 1. Denoising works better if it is measured."
            )
        if landmarks and not test.whole_register and self._is_landmark[distinct].any(axis=1).all():
            log.warning(
                "The matrix is completed from %d landmarks, which is right only if its rank is no higher. "
                "Add a few pairs of other samples, and they will test that.",
                landmarks,
            )
        successes, failures = self.counts.sum(axis=0).T
        share, own = successes / (successes + failures), distinct[:, 0] == distinct[:, 1]
        if not landmarks and own.any() and share[own].mean() < share.mean() - SWAPPED:
            log.warning(
                "States overlap less with themselves than with others. Are successes and failures swapped, "
                "or the pairs in another order?"
            )

    @property
    def _is_landmark(self) -> np.ndarray:
        return np.isin(np.arange(len(self.pairs.names)), self.landmarks)

    @property
    def _states(self) -> np.ndarray:
        """The samples, then the landmarks, as the design orders them."""
        return np.concatenate([self.samples, self.landmarks])

    @property
    def _offsets(self) -> np.ndarray:
        """The number of each view's first state."""
        return len(self.pairs.names) * np.arange(len(self.counts), dtype=float)

    def _values(self, states: np.ndarray) -> np.ndarray:
        return (states[:, None] + self._offsets)[:, :, None]

    def _rows(self, pairs: np.ndarray) -> np.ndarray:
        return np.concatenate([pairs + offset for offset in self._offsets])
