"""The words that a report opens with: did mitigation help, by how much, at what cost, real or simulated."""

from dataclasses import dataclass

from qnm_hw.experiments.sections import cost_text
from qnm_hw.learning.scores import score_text
from qnm_hw.study.results.gains import NO_ERROR, Change
from qnm_hw.study.results.result import RunResult
from qnm_hw.study.results.rows import ResultRow, describe, overlaps_name
from qnm_hw.text import duration, scientific


@dataclass(frozen=True)
class Answer:
    """A headline, with a line for each statement, and a few short points by their topics."""

    verdict: str
    points: dict[str, str]


def answer(result: RunResult) -> Answer:
    """Put a complete run's result into words."""
    points = {
        "Predictions": _predictions(result),
        "Each step": _each_step(result),
        "Overlaps": _overlaps(result),
        "Cost": cost_text(result.info),
        "Against a classical model": str(result.contest or ""),
        "Baselines": _baselines(result),
        "Notes": " ".join(result.notes),
    }
    verdict = _verdict(result)
    if best := result.recommended:
        verdict = f"Use now: {overlaps_name(best)} with {best['model'].upper()}. {verdict}"
    if zne := result.zne_at_equal_cost:
        verdict += f"\nBuy next time: {zne.advice}"
    return Answer(verdict, {topic: text for topic, text in points.items() if text})


def _verdict(result: RunResult) -> str:
    if (best := result.recommended) and (raw := result.best_raw):
        return _verdict_on_predictions(result, raw, best)
    if result.why_untrained:
        return f"No model was trained: {result.why_untrained}."
    errors = _gram_errors(result)
    if not errors:
        return "There is nothing to score: no model was trained, and the overlaps' error is not known."
    plain = errors.pop(overlaps_name(result.overlaps[0]))
    if plain < NO_ERROR:
        return "The overlaps are exact, so there is nothing to mitigate."
    closest = min(errors, key=errors.__getitem__)
    change = Change.of_overlaps(plain, errors[closest]).against("that of the raw ones")
    return f"At best ({closest}), the overlaps' error is {change}."


def _verdict_on_predictions(result: RunResult, raw: ResultRow, best: ResultRow) -> str:
    change = result.change(raw, best)
    if overlaps_name(best) == overlaps_name(raw) or not change.improved:
        subject = "Mitigation and denoising" if len(result.gains) > 1 else "Denoising"
        verdict = f"{subject} did not clearly improve the predictions"
        if overlaps_name(best) == overlaps_name(raw):
            return f"{verdict}: raw overlaps do as well."
        verdict += f": their error is {change.against('from raw overlaps')}."
        if raw["gram_rmse"] is not None and best["gram_rmse"] is not None:
            # A model learns its own run's bias, so better overlaps need not predict better.
            verdict += (
                f" The overlaps' own error is {Change.of_overlaps(raw['gram_rmse'], best['gram_rmse'])}."
            )
        return verdict
    comparison = f"the prediction error is {change.against('from raw overlaps')}."
    # The first gain is denoising's, and each later one belongs to the next mitigation.
    mitigations = list(dict.fromkeys(row["mitigation"] for row in result.overlaps))
    used = result.gains[0 if best["denoised"] else 1 : mitigations.index(best["mitigation"]) + 1]
    *earlier, last = (gain.step for gain in used)
    subject = f"{', '.join(earlier)} and {last} together" if earlier else last
    return f"{subject[0].upper()}{subject[1:]} helped: {comparison}"


def _predictions(result: RunResult) -> str:
    best, raw = result.recommended, result.best_raw
    if not best or not raw:
        return ""
    text = f"The recommended model ({describe(best)}) has {score_text(best)}."
    if best is not raw:
        text += f" The better model on raw overlaps has {score_text(raw)}."
    return f"{text} Scores are means over all held-out predictions, ± their standard error."


def _each_step(result: RunResult) -> str:
    texts = {gain.step: gain.text(result.error_name) for gain in result.gains}
    return " ".join(f"Adding {step}: {text}." for step, text in texts.items() if text)


def _gram_errors(result: RunResult) -> dict[str, float]:
    return {overlaps_name(row): row["gram_rmse"] for row in result.overlaps if row["gram_rmse"] is not None}


def _overlaps(result: RunResult) -> str:
    errors = _gram_errors(result)
    if not errors:
        return "Their distance from the noiseless overlaps is not known for this run."
    if errors[overlaps_name(result.overlaps[0])] < NO_ERROR:
        return "They equal the noiseless overlaps."
    shown = [overlaps_name(row) for row in result.overlaps if not row["denoised"]]
    if (closest := min(errors, key=errors.__getitem__)) not in shown:
        shown.append(closest)
    listed = ", ".join(f"{scientific(errors[name])} for {name}" for name in shown)
    return f"Their RMS distance from the noiseless ones is {listed}."


def _baselines(result: RunResult) -> str:
    baselines, quantum = result.baselines, result.recommended
    if not baselines or not (best := baselines.best) or not quantum:
        return ""
    text = (
        f"{best['model'].upper()} on the projected kernel has {score_text(best)}. Its error is "
        f"{result.change(quantum, best).against('that of the recommended model')}"
    )
    if seconds := baselines.info.qpu_seconds:
        text += f", from {duration(seconds)} of QPU time of its own"
    return f"{text}."
