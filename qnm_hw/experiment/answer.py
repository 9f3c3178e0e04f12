"""The words that a report opens with: did mitigation help, by how much, at what cost, real or simulated."""

from dataclasses import dataclass

from qnm_hw.experiment.changes import SAME, mse_change, size_change, than
from qnm_hw.experiment.result import Row, RunResult, billed_note, describe, overlaps_name
from qnm_hw.measure.budget.cost import price
from qnm_hw.store.runs import RunInfo
from qnm_hw.text import duration, scientific

NO_ERROR = 1e-9  # an overlap error below it is rounding


@dataclass(frozen=True)
class Answer:
    verdict: str
    points: dict[str, str]


def _is_plain(row: Row) -> bool:
    return row["mitigation"] == "raw" and not row["denoised"]


def _chosen(rows: list[Row]) -> Row | None:
    """By the inner cross-validation, so that no test error makes the choice."""
    return min(rows, key=lambda row: row["inner_mse"], default=None)


def answer(result: RunResult, why_untrained: str | None = None) -> Answer:
    points = {
        "Predictions": f"None were made: {why_untrained}." if why_untrained else _predictions(result),
        "Each step alone": _each_step(result),
        "Overlaps": _overlaps(result),
        "Cost": cost_text(result.info) + _mitigation_share(result),
        "Classical baselines": _baselines(result),
        "Notes": " ".join(result.notes),
    }
    return Answer(_verdict(result), {topic: text for topic, text in points.items() if text})


def _verdict(result: RunResult) -> str:
    if (best := result.recommended) and (raw := result.best_raw):
        mitigated = best["mitigation"] != "raw"
        has_mitigation = any(row["mitigation"] != "raw" for row in result.results)
        change = mse_change(raw, best)
        if _is_plain(best) or change == SAME:
            subject = "Mitigation and denoising" if has_mitigation else "Denoising"
            return f"{subject} did not improve the predictions: raw overlaps do as well.{_closer(raw, best)}"
        subject = (
            ("Mitigation with denoising" if best["denoised"] else "Mitigation") if mitigated else "Denoising"
        )
        outcome = "helped" if best["mse"] < raw["mse"] else "did not help"
        verdict = f"{subject} {outcome}: the prediction error is {change} than from raw overlaps."
        return verdict + " Mitigation added nothing to that." * (has_mitigation and not mitigated)
    plain, *others = result.overlaps
    if plain["gram_rmse"] is None:
        return "There is nothing to score: no model was trained, and the true overlaps are unknown."
    if plain["gram_rmse"] < NO_ERROR:
        return "The overlaps are exact, so there is nothing to mitigate."
    best = min(others, key=lambda row: row["gram_rmse"])
    change = size_change(plain["gram_rmse"], best["gram_rmse"])
    return f"At best ({overlaps_name(best)}), the overlaps' error is {change} {than(change)} the raw ones'."


def _closer(raw: Row, best: Row) -> str:
    """A model learns its own run's bias, so better overlaps need not predict better."""
    if raw["gram_rmse"] is None or raw["gram_rmse"] < NO_ERROR:
        return ""
    change = size_change(raw["gram_rmse"], best["gram_rmse"])
    return f" The overlaps' own error is {change}." * (change != SAME)


def _predictions(result: RunResult) -> str:
    best, raw = result.recommended, result.best_raw
    if not best or not raw:
        return ""
    fit = f" and R² {best['r2']:.4f}" if best["r2"] is not None else ""
    text = f"The recommended model ({describe(best)}) has a test MSE of {scientific(best['mse'])}{fit}."
    if best is not raw:
        text += f" The better model on raw overlaps has {scientific(raw['mse'])}."
    mean = scientific(best["mse_mean"])
    return f"{text} MSEs are medians over test folds; the recommended model's mean is {mean}."


def _each_step(result: RunResult) -> str:
    steps = {"readout correction": ("readout", False), "ZNE": ("zne", False), "denoising": ("raw", True)}
    raw, found = result.best_raw, []
    for name, step in steps.items():
        rows = [row for row in result.results if (row["mitigation"], row["denoised"]) == step]
        if raw and (row := _chosen(rows)):
            found.append(f"{mse_change(raw, row)} with {name} ({scientific(row['mse'])})")
    return f"Against raw overlaps, the test MSE is {'; '.join(found)}." if len(found) > 1 else ""


def _overlaps(result: RunResult) -> str:
    errors = {overlaps_name(row): row["gram_rmse"] for row in result.overlaps}
    if errors["raw"] is None:
        return "The noiseless overlaps are not known for this run, so their error cannot be scored."
    if errors["raw"] < NO_ERROR:
        return "They equal the noiseless overlaps."
    best = min(errors, key=errors.__getitem__)
    shown = [name for name in errors if "denoise" not in name] + [best] * ("denoise" in best)
    listed = ", ".join(f"{scientific(errors[name])} for {name}" for name in shown)
    return f"Their RMS distance from the noiseless ones is {listed}."


def cost_text(info: RunInfo) -> str:
    if not info.qpu_seconds:
        return ""
    amount = (
        f"{duration(info.qpu_seconds)} of QPU time, or ${price(info.qpu_seconds):,.0f} at pay-as-you-go "
        f"rates, for {info.executions:,} executions."
    )
    if info.simulated:
        return f"Nothing was spent. A device would need {amount}"
    return f"An estimated {amount}{billed_note(info)}"


def _mitigation_share(result: RunResult) -> str:
    raw, mitigated = (result.overlaps[place]["executions"] for place in (0, -1))
    return f" Mitigation takes {1 - raw / mitigated:.0%} of the executions." if mitigated > raw else ""


def _baselines(result: RunResult) -> str:
    baselines, quantum = result.baselines, result.recommended
    if not baselines or not (best := baselines.best) or not quantum:
        return ""
    change = mse_change(quantum, best)
    seconds = baselines.info.qpu_seconds
    return (
        f"An RBF {best['model'].upper()} on measured Bloch vectors has a test MSE of "
        f"{scientific(best['mse'])}, {change} {than(change)} the quantum kernel's"
        + (f", from {duration(seconds)} of QPU time of its own." if seconds else ".")
    )
