"""Each of the paper's claims, tested on the raw overlaps of its own protocol."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from qnm_hw.learning.scores import score_text
from qnm_hw.learning.uncertainty import CLEAR_RATIO, clearly_lower
from qnm_hw.reproduction.findings import (
    CLASSICAL,
    MODELS,
    PUBLISHED,
    QUANTUM,
    ChannelFindings,
    Findings,
    Fit,
    Tested,
)
from qnm_hw.text import scientific

YES, NO, PARTLY, UNDECIDED = "borne out", "not borne out", "partly borne out", "undecided"
# The paper gives its claims in words. These readings of them are this project's, and RULES states them.
ACCURATE_R2 = 0.99
SAME_FIT = 2.0  # a ratio of MSEs
CORRELATED = 0.9
NOISE_ONLY = 1.5  # times the scatter that shot noise gives
# The widest gap that the paper calls comparable, between its better quantum and better classical model.
COMPARABLE = max(min(mse["qsvm"], mse["qkrr"]) / min(mse["svm"], mse["krr"]) for mse in PUBLISHED.values())
RULES = (
    "The verdicts are about these runs, whose samples and noise are not the paper's own. "
    f"One model beats another if its MSE is {CLEAR_RATIO} times lower, and by two standard errors; "
    f'with neither ahead, the claim is undecided. "Partly" means on one channel only. Accurate means '
    f"R² ≥ {ACCURATE_R2}. Comparable means within {COMPARABLE:.1f} times, the widest gap in the paper's own "
    f"table. Fits are alike within {SAME_FIT:g} times."
)


@dataclass(frozen=True)
class Claim:
    """One claim of the paper, and how it fared."""

    claim: str
    verdict: str
    evidence: str


def best_of(errors: Mapping[str, np.ndarray], claimed: str) -> str:
    """Judge whether the claimed one beats every other. Each has an error for each of the same states."""
    others = [theirs for name, theirs in errors.items() if name != claimed]
    if any(clearly_lower(theirs, errors[claimed]) for theirs in others):
        return NO
    return YES if all(clearly_lower(errors[claimed], theirs) for theirs in others) else UNDECIDED


def _overall(verdicts: Iterable[str]) -> str:
    found = set(verdicts)
    if len(found) == 1:
        return found.pop()
    return PARTLY if YES in found else NO


def _listed(tested: Mapping[str, Tested]) -> str:
    return "; ".join(f"{name} {score_text(each.scores)}" for name, each in tested.items())


def _contest(tested: Mapping[str, Tested], claimed: str) -> tuple[str, str]:
    return best_of({name: each.errors for name, each in tested.items()}, claimed), _listed(tested)


def _on_channels(
    claim: str, findings: Findings, judge: Callable[[ChannelFindings], tuple[str, str]]
) -> Claim:
    found = {channel.name.capitalize(): judge(channel) for channel in findings.channels}
    verdicts = {verdict for verdict, _ in found.values()}
    sentences = [
        f"{name}: {text} ({verdict})." if len(verdicts) > 1 else f"{name}: {text}."
        for name, (verdict, text) in found.items()
    ]
    return Claim(claim, _overall(verdicts), " ".join(sentences))


def _bloch(findings: Findings) -> Claim:
    x, y, z = findings.sampled_bloch.T
    correlation = np.corrcoef(x, z)[0, 1]
    noise = float(np.sqrt(np.mean(findings.bloch_stderr[:, 1] ** 2)))
    holds = abs(correlation) > CORRELATED and y.std() <= NOISE_ONLY * noise + 1e-9
    return Claim(
        "Only ⟨σx⟩ and ⟨σz⟩ are correlated; ⟨σy⟩ is shot noise (Figure 3)",
        YES if holds else NO,
        f"Correlation {correlation:.3f}. ⟨σy⟩ scatters by {y.std():.4f}, and shot noise gives {noise:.4f}.",
    )


def _alike_without_noise(findings: Findings) -> Claim:
    errors = findings.noiseless_by_test
    listed = ", ".join(f"{test} {scientific(mse)}" for test, mse in errors.items())
    return Claim(
        "Without noise, all overlap tests fit alike",
        YES if max(errors.values()) <= SAME_FIT * min(errors.values()) else NO,
        f"Training MSE on noiseless overlaps: {listed}.",
    )


def _best_fit(claim: str, fits: Mapping[str, Fit], claimed: str) -> Claim:
    verdict, listed = _contest({name: Tested.of(fit.held_out) for name, fit in fits.items()}, claimed)
    on_training = min(fits, key=lambda name: fits[name].training_mse)
    return Claim(
        claim, verdict, f"QSVM on held-out samples: {listed}. On the training set, {on_training} fits best."
    )


def _tested(channel: ChannelFindings, models: Iterable[str]) -> dict[str, Tested]:
    return {model.upper(): channel.protocol.tested(model) for model in models}


def _accurate(channel: ChannelFindings) -> tuple[str, str]:
    tested = _tested(channel, QUANTUM)
    holds = all((each.scores["r2"] or 0.0) >= ACCURATE_R2 for each in tested.values())
    return YES if holds else NO, _listed(tested)


def _among(models: Iterable[str], claimed: str, channel: ChannelFindings) -> tuple[str, str]:
    return _contest(_tested(channel, models), claimed)


def _fewer_samples(channel: ChannelFindings) -> tuple[str, str]:
    tested = {model.upper(): Tested.of(channel.curves[model, False][0]) for model in QUANTUM}
    verdict, listed = _contest(tested, "QSVM")
    return verdict, f"from {channel.sizes[0]} samples, {listed}"


def _comparable(channel: ChannelFindings) -> tuple[str, str]:
    quantum, classical = (
        min(_tested(channel, models).values(), key=lambda each: each.scores["mse"])
        for models in (QUANTUM, CLASSICAL)
    )
    text = _listed({"quantum": quantum, "classical": classical})
    if (baselines := channel.protocol.result.baselines) and (seconds := baselines.info.qpu_seconds):
        text += (
            f", with {channel.protocol.raw_seconds / seconds:.0f} times the QPU time for the quantum kernel"
        )
    return YES if quantum.scores["mse"] <= COMPARABLE * classical.scores["mse"] else NO, text


def claims(findings: Findings) -> list[Claim]:
    """Judge each claim by `RULES`."""
    on_channels: dict[str, Callable[[ChannelFindings], tuple[str, str]]] = {
        "QSVM and QKRR both predict accurately (Figure 5)": _accurate,
        "QSVM needs fewer training samples than QKRR": _fewer_samples,
        "With many samples, QKRR has the lower error (Figure 5)": partial(_among, QUANTUM, "QKRR"),
        "QSVM is slightly more accurate than QKRR (Conclusions)": partial(_among, QUANTUM, "QSVM"),
        "Quantum kernels are comparable with classical ones (Table 1)": _comparable,
        "The classical SVM is the most accurate model (Table 1)": partial(_among, MODELS, "SVM"),
    }
    return [
        _bloch(findings),
        _alike_without_noise(findings),
        _best_fit("The inversion test predicts best (Figure 4)", findings.by_test, "inversion"),
        _best_fit("The exponential kernel predicts best (Figure 6)", findings.by_kernel, "exponential"),
        *(_on_channels(claim, findings, judge) for claim, judge in on_channels.items()),
    ]
