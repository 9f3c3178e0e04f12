"""From an untrained model to a trained one: starts, descent on the statevector or on counts, the bias."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qnm_hw.classifier.descent import CountsTraining, StatevectorLoss, Trained, train_on_statevector
from qnm_hw.classifier.measuring import Measurer, TrainingMeasurer
from qnm_hw.classifier.model import Model
from qnm_hw.classifier.objectives import OBJECTIVES, best_offsets, calibrate_sharpness, count_misses
from qnm_hw.classifier.settings import TrainingSettings
from qnm_hw.classifier.simulator import one_thread
from qnm_hw.measure.backends import IDEAL
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.progress import log, progress_bar
from qnm_hw.text import listed

# Adam's first step, in radians. Weights from the statevector need only a small correction.
LEARNING_RATES = {"counts": 0.3, "refine": 0.02}
MEASURED_STEPS = {"counts": 100, "refine": 20}


@dataclass
class Training:
    """One training, which can be planned or run."""

    model: Model
    settings: TrainingSettings
    X: np.ndarray
    labels: np.ndarray  # places in `model.classes`
    random: np.random.RandomState
    verbose: bool
    new_measurer: Callable[[Model], Measurer]

    def run(self) -> Model:
        """Train the model."""
        settings = self.settings
        angles = self.random.uniform(-np.pi, np.pi, (settings.starts, len(self.model.weights)))
        if settings.training == "statevector":
            trained = self._on_statevector(angles)
            model = self.model.model_copy(update={"weights": tuple(trained.weights.tolist())})
            return self._finished(model, trained, model.probabilities(self.X))
        if settings.training == "refine":
            found = self._on_statevector(angles)
            starts = [found._replace(weights=found.weights.round(4), offsets=found.offsets.round(4))]
        else:
            starts = [Trained(weights, np.array(self.model.offsets), []) for weights in angles]
        return self._on_counts(starts)

    def plan(self) -> PlanSummary:
        """Give the most that the measured steps can cost."""
        return self._measurer.plan()

    @cached_property
    def _counts(self) -> CountsTraining:
        settings = self.settings
        return CountsTraining(
            self.model.gate_list,
            self.labels,
            OBJECTIVES[settings.objective],
            MEASURED_STEPS[settings.training] if settings.measured_steps is None else settings.measured_steps,
            settings.batch_size,
            settings.learning_rate or LEARNING_RATES[settings.training],
        )

    @cached_property
    def _measurer(self) -> TrainingMeasurer:
        starts = self.settings.starts if self.settings.training == "counts" else 1
        circuits = [*self._counts.circuits(starts), len(self.X)]
        return TrainingMeasurer(self.new_measurer(self.model), circuits, self.settings.step_shots)

    def _on_statevector(self, angles: np.ndarray) -> Trained:
        model, steps = self.model, self.settings.max_iter
        objective = OBJECTIVES[self.settings.objective]
        loss = StatevectorLoss(model.simulator(), model.encoding.states(self.X), self.labels, objective)
        with one_thread(), progress_bar("Training", len(angles) * steps if self.verbose else 0) as advance:
            descents = train_on_statevector(loss, angles, steps, advance)
        if self.verbose:
            log.info("The loss from each start: %s.", listed([f"{end.losses[-1]:.4g}" for end in descents]))
        return min(descents, key=lambda end: end.losses[-1])

    def _on_counts(self, starts: list[Trained]) -> Model:
        def measure(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
            found = self._measurer(self.X[rows], weights)
            return found.probabilities[found.mitigation].reshape(len(weights), len(rows), -1)

        with progress_bar("Training from counts", self._counts.steps if self.verbose else 0) as advance:
            trained = self._counts.run(measure, starts, self.random, advance)
        final = self._measurer(self.X, trained.weights[None])
        probabilities = final.probabilities[final.mitigation]
        targets = np.eye(len(self.model.classes))[self.labels]
        trained.losses.append(
            self._counts.objective(probabilities, targets, trained.offsets)[0] / len(self.X)
        )
        source = {"trained_on": final.backend, "simulated": final.simulated}
        model = self.model.model_copy(update={**source, "qpu_seconds": self._measurer.qpu_seconds})
        model = self._finished(model, trained, probabilities)
        if final.backend in IDEAL:
            return model
        noiseless = best_offsets(model.probabilities(self.X), self.labels, np.array(model.offsets))
        return model.model_copy(update={"noiseless_offsets": tuple(noiseless.tolist())})

    def _finished(self, model: Model, trained: Trained, probabilities: np.ndarray) -> Model:
        offsets = best_offsets(probabilities, self.labels, trained.offsets)
        return model.model_copy(
            update={
                "weights": tuple(trained.weights.tolist()),
                "offsets": tuple(offsets.tolist()),
                "sharpness": calibrate_sharpness(probabilities + offsets, self.labels),
                "losses": tuple(trained.losses),
                "samples": len(self.labels),
                "misses": count_misses(probabilities, self.labels, offsets),
            }
        )
