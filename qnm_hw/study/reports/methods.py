"""The paragraph of methods for a kernel's run. Each sentence comes from what the run itself used."""

from collections.abc import Iterator

import numpy as np

from qnm_hw import citations
from qnm_hw.citations import Method
from qnm_hw.kernel.projected import ProjectedGram
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.learning.kernels import kernel_description
from qnm_hw.learning.scores import FOLDS
from qnm_hw.learning.uncertainty import CONFIDENCE
from qnm_hw.mitigation.methods import MITIGATIONS, RAW
from qnm_hw.study.results.result import RunResult
from qnm_hw.text import listed


def kernel_methods(run: KernelRun, result: RunResult | None = None) -> list[Method]:
    """Describe the states, their measurement and mitigation and, given the `result`, the models."""
    methods = [*_states(run), *_measurement(run), *_mitigation(run)]
    if result:
        methods += [*_denoising(run), *_models(run, result)]
    return methods


def _states(run: KernelRun) -> Iterator[Method]:
    data, samples = run.job.data, f"{len(run.labels):,} samples"
    if run.channel:
        source = "given by tabulated coherence curves"
        if baths := data.baths:
            ranges = zip(baths.varying, baths.bounds.T, strict=True)
            bath = f"the bath {data.bath} and " if isinstance(data.bath, str) else ""
            source = f"with {bath}" + " and ".join(
                f"{p.symbol} from {low:g} to {high:g}" for p, (low, high) in ranges
            )
        times = f"time{'s' * (len(data.times) > 1)} {listed([f'{time:g}' for time in data.times])}"
        channel = run.channel.name.replace("_", " ")
        yield Method(
            f"The {samples} are states of a qubit under {channel}, {source}, at {times}", (citations.TANCARA,)
        )
        yield Method(
            "Their label is the non-Markovianity: the sum of all rises of a Bell pair's concurrence",
            (citations.RIVAS,),
        )
        if len(data.times) > 1 and run.design.are_pairs:
            yield Method("The overlap of two samples is the mean over those times")
    elif run.family:
        scaled = f", with the features multiplied by {data.scale:g}" if data.scale != 1 else ""
        yield Method(f"The {samples} were encoded by a {run.family.circuit.num_qubits}-qubit circuit{scaled}")
    else:
        yield Method(f"The data hold {samples}")


def _measurement(run: KernelRun) -> Iterator[Method]:
    gram, measure = run.gram, run.job.measure
    pairs = "all pairs of samples" if run.has_every_entry else "pairs of samples"
    if gram.landmarks:
        pairs = f"each sample with {gram.landmarks} landmark states"
    if isinstance(gram, ProjectedGram):
        yield _bloch_vectors(run)
    elif run.is_exact:
        yield Method(f"The overlaps of {pairs} were computed exactly")
    else:
        name = measure.test.title.lower().replace("bell", "Bell")
        yield Method(
            f"The overlaps of {pairs} were measured by the {name} test, with a median of "
            f"{_median_shots(run):,.0f} shots for each pair",
            measure.test.references,
        )
    if gram.landmarks and not gram.refusal:
        yield Method("The Gram matrix was completed by Nyström's method", (citations.WILLIAMS,))
    if gram.flips:
        yield Method(
            f"Shots with up to {gram.flips} flipped bits counted as successes", (citations.AGLIARDI,)
        )
    if run.imported or not run.setup.calibration:
        return
    is_rough = run.info.simulated and measure.noise == "rough"
    if is_rough:
        yield Method("The simulation added the assumed errors of qnm-hw's rough noise model")
    if measure.twirls and (is_rough or not run.info.simulated):
        yield Method("The gates were Pauli-twirled", (citations.WALLMAN,))
    if measure.dynamical_decoupling and not run.info.simulated:
        yield Method("Idle qubits were dynamically decoupled", (citations.VIOLA,))


def _median_shots(run: KernelRun) -> float:
    screening, executions = run.gram.estimates.screening, run.gram.estimates[RAW.name].shots
    return (
        float(np.median(executions[executions > 0])) * screening.rounds * len(screening.kept_tiles(run.setup))
    )


def _bloch_vectors(run: KernelRun) -> Method:
    how = "computed exactly"
    if not run.is_exact:
        how = f"measured with a median of {_median_shots(run):,.0f} shots in each of three bases"
    return Method(
        f"The projected kernel exp(-γ Σ |r - r′|²) compares the qubits' Bloch vectors r, which were {how}",
        (citations.HUANG,),
    )


def _mitigation(run: KernelRun) -> Iterator[Method]:
    """Describe each step that was applied once, with the first mitigation that has it."""
    estimates, said = run.gram.estimates, set()
    if rejected := len(estimates.rejected_tiles):
        yield Method(f"Screening left out {rejected} of the {run.info.tiles} tiles")
    if estimates.screening.lost:
        yield Method(f"Only the first {estimates.screening.rounds} rounds of each execution were kept")
    scales = listed([f"{scale:.3g}" for scale in estimates.scales])
    for name in run.gram.mitigations:
        for step in MITIGATIONS[name].steps:
            label = next((label for label in estimates.steps[name] if label.endswith(step.name)), None)
            if label and label not in said:
                said.add(label)
                yield Method(step.sentence.format(row=name, label=label, scales=scales), step.references)


def _denoising(run: KernelRun) -> Iterator[Method]:
    if run.is_exact:
        return
    if isinstance(run.gram, ProjectedGram):
        yield Method("For the denoised rows, each component was shrunk to its variance without shot noise")
        return
    how = "the Gram matrix was projected onto its eigenvectors above the noise floor"
    if run.gram.landmarks:
        how = "each sample's overlaps were projected onto a curve or subspace through the training samples"
    diagonal = ", and self-overlaps were restored to 1" if run.gram.outcomes and run.gram.has_signal else ""
    yield Method(f"For the denoised rows, {how}{diagonal}")


def _models(run: KernelRun, result: RunResult) -> Iterator[Method]:
    if not result.results:
        return
    models = "Kernel ridge regression (QKRR) and support vector regression (QSVM) were"
    if result.classes:
        models = "A support vector classifier (QSVC) was"
    if run.design.are_pairs:
        yield Method(
            f"{models} trained on {kernel_description(run.learn)}",
            (citations.TANCARA, citations.SCIKIT_LEARN),
        )
    else:
        gamma = "chosen by validation" if run.learn.gamma == "auto" else f"= {run.learn.gamma:g}"
        yield Method(f"{models} trained on that kernel, with γ {gamma}", (citations.SCIKIT_LEARN,))
    repeats = f", repeated {run.learn.repeats} times" if run.learn.repeats > 1 else ""
    yield Method(
        f"Scores are from {FOLDS}-fold cross-validation{repeats}, ± one standard error over the samples. "
        "Hyperparameters and the amount of denoising were chosen within each training fold"
    )
    if not result.classes:
        if run.gram.landmarks:
            yield Method("Predictions outside the range of the training labels were made without denoising")
        yield Method(f"The {CONFIDENCE:.0%} prediction intervals are conformal", (citations.LEI,))
    if result.baselines and result.baselines.results:
        yield Method("The baselines use a projected kernel on the qubits' Bloch vectors", (citations.HUANG,))
    if result.classical:
        yield Method(
            "The classical models use an RBF kernel on the table's features. They were tuned and tested "
            "in the same way, on the same folds"
        )
