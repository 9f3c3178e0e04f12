"""Each of the paper's claims, tested on the raw overlaps of its own protocol."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from qnm_hw.reproduction.findings import MODELS, PUBLISHED, ChannelFindings, Findings, Fit
from qnm_hw.text import scientific

YES, NO, PARTLY, UNDECIDED = "borne out", "not borne out", "partly borne out", "undecided"
CLEAR_SHARE = 0.8
ACCURATE_R2 = 0.99
SAME_FIT = 2.0  # a ratio of MSEs
CORRELATED, NOISE_ONLY = 0.9, 1.5
# The widest gap that the paper calls comparable, between its better quantum and better classical model.
COMPARABLE = max(min(mse["qsvm"], mse["qkrr"]) / min(mse["svm"], mse["krr"]) for mse in PUBLISHED.values())
RULES = (
    "The verdicts are about these runs, whose samples and noise are not the paper's own. "
    f"One model beats another if its MSE is lower in at least {CLEAR_SHARE:.0%} of the test folds; "
    f'with neither ahead, the claim is undecided. "Partly" means on one channel only. Accurate means '
    f"R² ≥ {ACCURATE_R2}. Comparable means within {COMPARABLE:.1f} times, the widest gap in the paper's own "
    f"table. Fits are alike within {SAME_FIT:g} times."
)


@dataclass(frozen=True)
class Claim:
    claim: str
    verdict: str
    evidence: str


def best_of(errors: Mapping[str, np.ndarray], claimed: str) -> str:
    """Whether the claimed one beats every other, fold by fold."""
    others = [folds for name, folds in errors.items() if name != claimed]
    if any(np.mean(folds < errors[claimed]) >= CLEAR_SHARE for folds in others):
        return NO
    return YES if all(np.mean(errors[claimed] < folds) >= CLEAR_SHARE for folds in others) else UNDECIDED


def _overall(verdicts: Iterable[str]) -> str:
    found = set(verdicts)
    return found.pop() if len(found) == 1 else PARTLY if YES in found else NO


def _listed(errors: Mapping[str, np.ndarray] | Mapping[str, float]) -> str:
    return ", ".join(f"{name} {scientific(float(np.median(mse)))}" for name, mse in errors.items())


def _on_channels(claim: str, found: Mapping[ChannelFindings, tuple[str, str]]) -> Claim:
    verdicts = {verdict for verdict, _ in found.values()}
    evidence = " ".join(
        f"{channel.name.capitalize()}: {text}{f' ({verdict})' * (len(verdicts) > 1)}."
        for channel, (verdict, text) in found.items()
    )
    return Claim(claim, _overall(verdicts), evidence)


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
    return Claim(
        "Without noise, all overlap tests fit alike",
        YES if max(errors.values()) <= SAME_FIT * min(errors.values()) else NO,
        f"Training MSE on noiseless overlaps: {_listed(errors)}.",
    )


def _best_fit(claim: str, fits: Mapping[str, Fit], claimed: str) -> Claim:
    errors = {name: fit.fold_mse for name, fit in fits.items()}
    on_training = min(fits, key=lambda name: fits[name].training_mse)
    evidence = f"QSVM test MSE: {_listed(errors)}. On the training set, {on_training} fits best."
    return Claim(claim, best_of(errors, claimed), evidence)


def _accurate(channel: ChannelFindings) -> tuple[str, str]:
    r2 = {model: channel.protocol.row(model, raw=True)["r2"] or 0.0 for model in MODELS[:2]}
    text = ", ".join(f"{model.upper()} R² {value:.4f}" for model, value in r2.items())
    return YES if min(r2.values()) >= ACCURATE_R2 else NO, text


def _among(channel: ChannelFindings, models: Iterable[str], claimed: str) -> tuple[str, str]:
    errors = {model.upper(): channel.protocol.fold_mse(model) for model in models}
    return best_of(errors, claimed), _listed(errors)


def _fewer_samples(channel: ChannelFindings) -> tuple[str, str]:
    errors = {model.upper(): channel.curves[model, False][0] for model in MODELS[:2]}
    return best_of(errors, "QSVM"), f"{_listed(errors)} from {channel.sizes[0]} samples"


def _comparable(channel: ChannelFindings) -> tuple[str, str]:
    mse = [channel.protocol.row(model, raw=True)["mse"] for model in MODELS]
    quantum, classical = min(mse[:2]), min(mse[2:])
    text = _listed({"quantum": quantum, "classical": classical})
    if (baselines := channel.protocol.result.baselines) and (seconds := baselines.info.qpu_seconds):
        text += (
            f", with {channel.protocol.raw_seconds / seconds:.0f} times the QPU time for the quantum kernel"
        )
    return YES if quantum <= COMPARABLE * classical else NO, text


def claims(findings: Findings) -> list[Claim]:
    channels, quantum = findings.channels, MODELS[:2]
    return [
        _bloch(findings),
        _alike_without_noise(findings),
        _best_fit("The inversion test predicts best (Figure 4)", findings.by_test, "inversion"),
        _best_fit("The exponential kernel predicts best (Figure 6)", findings.by_kernel, "exponential"),
        _on_channels("QSVM and QKRR both predict accurately (Figure 5)", {c: _accurate(c) for c in channels}),
        _on_channels("QSVM needs fewer training samples than QKRR", {c: _fewer_samples(c) for c in channels}),
        _on_channels(
            "With many samples, QKRR has the lower error (Figure 5)",
            {c: _among(c, quantum, "QKRR") for c in channels},
        ),
        _on_channels(
            "QSVM is slightly more accurate than QKRR (Conclusions)",
            {c: _among(c, quantum, "QSVM") for c in channels},
        ),
        _on_channels(
            "Quantum kernels are comparable with classical ones (Table 1)",
            {c: _comparable(c) for c in channels},
        ),
        _on_channels(
            "The classical SVM is the most accurate model (Table 1)",
            {c: _among(c, MODELS, "SVM") for c in channels},
        ),
    ]
