"""The recommendation and the words, on errors that are made to order."""

from types import SimpleNamespace

import numpy as np
import pytest

from qnm_hw.study.reports.answer import answer
from qnm_hw.study.results.result import RunResult
from qnm_hw.study.results.rows import overlaps_name, prediction_key, row_to_use

EXECUTIONS = {"raw": 100, "readout": 103, "zne": 170}
SHAPE = np.random.default_rng(0).exponential(size=200)


def result_with(mses, gram_errors=(0.01,) * 6):
    """Each list runs over raw, readout and zne, each without and with denoising."""
    versions = [(mitigation, denoised) for mitigation in EXECUTIONS for denoised in (False, True)]
    overlaps = [
        {"mitigation": name, "denoised": denoised, "gram_rmse": error, "executions": EXECUTIONS[name]}
        for (name, denoised), error in zip(versions, gram_errors, strict=True)
    ]
    rows = [
        {**row, "model": "qkrr", "mse": mse, "inner_mse": mse, "mse_stderr": 0, "r2": 1, "recommended": False}
        for row, mse in zip(overlaps, mses, strict=True)
    ]
    errors = {prediction_key(row): row["mse"] * SHAPE / SHAPE.mean() for row in rows}
    row_to_use(rows, errors)["recommended"] = True
    return RunResult(SimpleNamespace(qpu_seconds=0), rows, overlaps, errors=errors)


@pytest.mark.parametrize(
    ("mses", "recommended", "verdict"),
    [
        (
            [1.1, 1.1, 1, 1, 3, 0.95],
            "raw + denoise",
            "did not clearly improve the predictions: their error is about",
        ),
        ([1, 3, 1, 3, 3, 3], "raw", "did not clearly improve the predictions: raw overlaps do as well"),
        ([8, 1, 8, 1, 9, 0.9], "raw + denoise", "Denoising helped: the prediction error is 8.0 times lower"),
        (
            [4, 4, 1, 1, 9, 1],
            "readout + denoise",
            "Denoising and readout correction together helped: the prediction error is 4.0 times",
        ),
        (
            [1.5, 1.3, 1.5, 1.3, 9, 0.8],
            "zne + denoise",
            "Denoising, readout correction and ZNE together helped: the prediction error is 1.9 times",
        ),
    ],
)
def test_the_simplest_tie_is_recommended_and_its_steps_credited_together(mses, recommended, verdict):
    result = result_with(mses)
    assert overlaps_name(result.recommended) == recommended
    assert verdict in answer(result).verdict
    assert answer(result).verdict.startswith(f"Use now: {recommended} with QKRR.")


def test_a_row_far_worse_than_raw_is_no_tie_although_one_state_has_all_of_its_error():
    result = result_with([1, 0.9, 1, 0.9, 1, 0.9])
    for row in result.results[1::2]:
        result.errors[prediction_key(row)][0] += 7 * len(SHAPE)
    assert overlaps_name(row_to_use(result.results, result.errors)) == "raw"


@pytest.mark.parametrize(("ratio", "model"), [(1.7, "qkrr"), (2.5, "qsvm")])
def test_only_a_far_higher_test_error_rules_out_the_model_that_validates_best(ratio, model):
    result = result_with([1] * 6)
    rivals = [{**row, "model": "qsvm", "inner_mse": 10} for row in result.results]
    errors = {prediction_key(row): SHAPE.copy() for row in (*result.results, *rivals)}
    for row in result.results:
        errors[prediction_key(row)][0] += (ratio - 1) * SHAPE.sum()
    assert row_to_use([*result.results, *rivals], errors)["model"] == model


@pytest.mark.parametrize(
    ("mse", "gram_error", "verdict"),
    [
        (1 / 1.7, 0.01 / 1.3, "more shots in place of ZNE (zne_scales = [1]). ZNE took 39%"),
        (1 / 1.7, 0.002, "ZNE only if you need the overlaps. It took 39%"),
        (1 / 3, 0.002, "ZNE again. It took 39%"),
    ],
)
def test_zne_has_to_beat_what_its_executions_would_give_unfolded(mse, gram_error, verdict):
    """1.65 times the shots could lower the MSE 1.65 times, and the Gram error 1.28 times."""
    result = result_with([1, 1, 1, 1, 9, mse], [0.01] * 5 + [gram_error])
    use, buy = answer(result).verdict.splitlines()
    assert use.startswith("Use now: zne + denoise") and buy.startswith(f"Buy next time: {verdict}")
