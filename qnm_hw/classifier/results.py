"""The classifier's results, as tables and as JSON. Each says where its numbers came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.text import duration, listed, origin

if TYPE_CHECKING:
    import pandas as pd

    from qnm_hw.classifier.model import Model
    from qnm_hw.store.runs import RunInfo

SHOWN_ROWS = 40


@dataclass(frozen=True, eq=False, repr=False)
class ClassProbabilities(Tabular):
    """For each mitigation, the chance that one shot gives each class, shaped (rows, classes)."""

    model: Model
    probabilities: dict[str, np.ndarray]
    stderr: dict[str, np.ndarray]
    mitigation: str  # the one that `predict` uses
    run: RunInfo | None = None  # None for the statevector, which stores nothing
    notes: Sequence[str] = ()

    @property
    def backend(self) -> str:
        return self.run.backend if self.run else "exact"

    @property
    def simulated(self) -> bool:
        return self.run is None or self.run.simulated is not False

    def indices(self, mitigation: str | None = None) -> np.ndarray:
        """Each row's class, as its place in `model.classes`."""
        return self.model.decide(self.probabilities[mitigation or self.mitigation])

    def confidence(self) -> np.ndarray:
        return self.model.confidence(self.probabilities[self.mitigation])

    def provenance(self) -> dict[str, Any]:
        run = self.run
        return {
            "run": run and run.id,
            "backend": self.backend,
            "simulated": self.simulated,
            "tiles": run.tiles if run else 1,
            "executions": run.executions if run else 0,
            "qpu_seconds": run.qpu_seconds if run else 0.0,
            "mitigation": self.mitigation,
            "notes": list(self.notes),
        }

    def source(self) -> str:
        cost = f", run {self.run.id}, {duration(self.run.qpu_seconds)} of QPU time" if self.run else ""
        return origin(self.backend, self.simulated) + cost

    def frame(self) -> pd.DataFrame:
        """One row for each sample: the decision, and the measured probability of the chosen class."""
        import pandas as pd

        chosen = np.arange(len(indices := self.indices())), indices
        columns = {
            "prediction": np.array(self.model.classes, dtype=object)[indices],
            "confidence": self.confidence()[chosen],
            "probability": self.probabilities[self.mitigation][chosen],
            "stderr": self.stderr[self.mitigation][chosen],
        }
        return pd.DataFrame(columns).assign(
            mitigation=self.mitigation, backend=self.backend, simulated=self.simulated
        )

    def as_json(self) -> dict[str, Any]:
        return {
            **self.provenance(),
            "classes": list(self.model.classes),
            "predictions": [self.model.classes[index] for index in self.indices()],
            "confidence": self.confidence().tolist(),
            "probabilities": {name: value.tolist() for name, value in self.probabilities.items()},
            "stderr": {name: value.tolist() for name, value in self.stderr.items()},
        }

    def tables(self) -> list[TextTable]:
        frame = self.frame()
        rows = [
            [
                str(k),
                str(row.prediction),
                f"{row.confidence:.3f}",
                f"{row.probability:.4f} ± {row.stderr:.4f}",
            ]
            for k, row in enumerate(frame.head(SHOWN_ROWS).itertuples(), start=1)
        ]
        notes = list(self.notes)
        if len(frame) > len(rows):
            notes.insert(0, f"{len(frame) - len(rows):,} more rows; --out or --json gives all.")
        headers = ["Row", "Class", "Confidence", f"Probability ({self.mitigation})"]
        return [TextTable(f"Predictions on {self.source()}", headers, rows, notes)]


@dataclass(frozen=True, eq=False, repr=False)
class Accuracies(Tabular):
    """How many labelled rows each mitigation got right."""

    prediction: ClassProbabilities
    labels: np.ndarray  # the true classes, as places in `model.classes`

    @property
    def misses(self) -> dict[str, int]:
        found = self.prediction
        return {name: int((found.indices(name) != self.labels).sum()) for name in found.probabilities}

    @property
    def accuracy(self) -> dict[str, float]:
        """For each mitigation."""
        return {name: 1 - misses / len(self.labels) for name, misses in self.misses.items()}

    def as_json(self) -> dict[str, Any]:
        accuracy, misses = self.accuracy, self.misses
        return {
            **self.prediction.provenance(),
            "samples": len(self.labels),
            "accuracy": accuracy[self.prediction.mitigation],
            "results": [{"mitigation": m, "accuracy": accuracy[m], "misses": misses[m]} for m in misses],
        }

    def tables(self) -> list[TextTable]:
        found, accuracy, misses = self.prediction, self.accuracy, self.misses
        used = {found.mitigation: "used by predict"} if len(misses) > 1 else {}
        rows = [
            [name, f"{accuracy[name]:.1%}", f"{misses[name]:,} of {len(self.labels):,}", used.get(name, "")]
            for name in misses
        ]
        headers = ["Mitigation", "Accuracy", "Missed", ""]
        return [TextTable(f"Score on {found.source()}", headers, rows, found.notes)]


@dataclass(frozen=True, eq=False, repr=False)
class FitSummary(Tabular):
    """What `fit_classifier` trained and wrote."""

    model: Model
    written: Sequence[str]

    def as_json(self) -> dict[str, Any]:
        model = self.model
        return {
            "training": model.settings.get("training"),
            "backend": model.trained_on,
            "simulated": model.simulated,
            "qpu_seconds": model.qpu_seconds,
            "samples": model.samples,
            "misses": model.misses,
            "features": model.features,
            "classes": list(model.classes),
            "qubits": model.encoding.qubits,
            "weights": len(model.weights),
            "loss": model.losses[-1],
            "offsets": list(model.offsets),
            "written": list(self.written),
        }

    def tables(self) -> list[TextTable]:
        model = self.model
        biases = model.offsets[1:] if len(model.classes) == 2 else model.offsets
        rows = [
            ["Features", listed(model.features or ())],
            [f"Classes in {model.label!r}", listed(model.classes)],
            ["Circuit", f"{model.encoding.qubits} qubits, {len(model.weights)} weights"],
            ["Loss", f"{model.losses[-1]:.4g}"],
            ["Bias", listed([f"{offset:+.4f}" for offset in biases])],
            ["Training misses", f"{model.misses:,} of {model.samples:,}"],
        ]
        if model.qpu_seconds:
            rows.append(["QPU time", duration(model.qpu_seconds)])
        return [TextTable(training_title(model), [], rows, [f"Wrote {name}" for name in self.written])]


@dataclass(frozen=True)
class StudyRow:
    """How well one method told the two kinds of process apart."""

    model: str
    environment: bool
    mitigation: str
    accuracies: list[float]  # one for each split
    qpu_seconds: float  # to train and test once


@dataclass(frozen=True, eq=False, repr=False)
class MarkovianityStudy(Tabular):
    """What `classify_markovianity` found."""

    channel: str
    backend: str
    shots: int
    results: list[StudyRow]

    def as_json(self) -> dict[str, Any]:
        results = [{**asdict(row), "accuracy": float(np.mean(row.accuracies))} for row in self.results]
        return {**asdict(self), "simulated": True, "results": results}

    def tables(self) -> list[TextTable]:
        rows = [
            [
                "system and environment" if row.environment else "system only",
                row.model,
                row.mitigation,
                f"{np.mean(row.accuracies):.1%}",
                f"{min(row.accuracies):.1%}",
                duration(row.qpu_seconds),
            ]
            for row in self.results
        ]
        title = f"Markovian or not: {self.channel} on {origin(self.backend, True)}, {self.shots:,} shots"
        headers = ["Access", "Model", "Mitigation", "Mean accuracy", "Worst split", "QPU time a split"]
        return [TextTable(title, headers, rows)]


def training_title(model: Model) -> str:
    """Where a model's weights came from."""
    last = origin(model.trained_on, model.simulated)
    if model.settings.get("training") == "refine":
        return f"Trained on the statevector, then {last}"
    return f"Trained on {last}"
