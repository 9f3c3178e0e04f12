"""The recommendation and the words, on errors that are made to order."""

from types import SimpleNamespace

import numpy as np
import pytest

from qnm_hw.experiment.reports.answer import answer
from qnm_hw.experiment.results.result import RunResult
from qnm_hw.experiment.results.rows import cheapest_of_the_best, overlaps_name, prediction_key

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
    cheapest_of_the_best(rows, errors)["recommended"] = True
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
            "Readout correction helped: the prediction error is 4.0 times",
        ),
        ([12, 3, 12, 3, 9, 1], "zne + denoise", "Denoising and ZNE helped: the prediction error is 12 times"),
    ],
)
def test_the_cheapest_tie_is_recommended_and_each_gain_credited(mses, recommended, verdict):
    result = result_with(mses)
    assert overlaps_name(result.recommended) == recommended
    assert verdict in answer(result).verdict


@pytest.mark.parametrize(
    ("mse", "gram_error", "verdict"),
    [
        (1 / 1.7, 0.01 / 1.3, "not worth it for the predictions or the overlaps"),
        (1 / 1.7, 0.002, "worth it for the overlaps, but not for the predictions"),
        (1 / 3, 0.002, "worth it for the predictions and the overlaps"),
    ],
)
def test_zne_has_to_beat_what_its_executions_would_give_unfolded(mse, gram_error, verdict):
    """1.65 times the shots could lower the MSE 1.65 times, and the Gram error 1.28 times."""
    result = result_with([1, 1, 1, 1, 9, mse], [0.01] * 5 + [gram_error])
    assert str(result.zne_at_equal_cost) == f"ZNE took 39% of the QPU time. At equal cost it was {verdict}."
