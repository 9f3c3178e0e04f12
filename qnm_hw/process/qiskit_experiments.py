"""The curves of qiskit-experiments' RamseyXY, T1 and T2Hahn, from its table of points or its raw data."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.process.series import shot_noise
from qnm_hw.progress import log
from qnm_hw.reading import CsvTable

POINT_COLUMNS = ("xval", "yval", "series_name", "category", "shots", "analysis")
RAMSEY, T1, ECHO = "RamseyXYAnalysis", "T1Analysis", "T2HahnAnalysis"
_CATEGORIES = ("raw", "formatted", "fitted")
_SAVE_TABLE = 'data.artifacts("curve_data").data.dataframe.to_csv("curve.csv")'
_CLEAR_RISE = 5.0  # standard errors; noise makes no such rise among a few hundred points


def from_points(table: CsvTable) -> CsvTable:
    """Translate the raw rows of an analysis's table, which also lists averaged and fitted points."""
    categories = np.char.lower(table.text("category").astype(str))
    table.refuse(~np.isin(categories, _CATEGORIES), f"the category is none of {', '.join(_CATEGORIES)}.")
    table = table.rows(categories == "raw")
    analyses = set(table.text("analysis"))
    if len(analyses) != 1 or not analyses <= {RAMSEY, T1, ECHO}:
        raise InputError(
            f"{table.path} has the raw points of {', '.join(sorted(analyses)) or 'no analysis':.100}. Give "
            "those of one RamseyXY, T1 or T2Hahn. T2Ramsey has one quadrature, in which precession and a "
            "revival look alike."
        )
    # yval is the mean under Jeffreys' prior, of the outcome 0 for T2Hahn and of 1 otherwise.
    analysis, shots = analyses.pop(), table.integers("shots")
    hits = np.rint(table.numbers("yval") * (shots + 1) - 0.5)
    table.refuse((hits < 0) | (hits > shots), "yval is no probability. Measure with meas_level=2.")
    return _translated(table, analysis, shots - hits if analysis == ECHO else hits)


def from_raw_data(data: bytes | list[Any], path: Path) -> CsvTable:
    """Translate `ExperimentData.data()`, or its JSON."""
    try:
        entries = json.loads(data) if isinstance(data, bytes) else data
        counts = [{int(key, 0): n for key, n in entry["counts"].items()} for entry in entries]
        times = np.array([entry["metadata"]["xval"] for entry in entries], dtype=float)
        bases = np.array([str(entry["metadata"].get("series", "")) for entry in entries], dtype=object)
        zeros, ones = (np.array([found.pop(bit, 0) for found in counts], dtype=float) for bit in (0, 1))
        if any(counts) or not counts:
            raise ValueError("outcomes other than 0 and 1")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not the data() of a RamseyXY, T1 or T2Hahn experiment with counts of one qubit "
            f"({error!r:.80}). Of a parallel experiment, give the data() of each child_data()."
        ) from error
    columns = [("xval", times), ("series_name", bases), ("shots", zeros + ones)]
    table = CsvTable(path, columns, np.arange(len(times)), unit="circuit")
    table.refuse((np.minimum(zeros, ones) < 0) | ~(zeros + ones > 0), "the counts are impossible.")
    return _translated(table, RAMSEY if any(bases) else _decay_or_echo(table, ones), ones)


def _decay_or_echo(table: CsvTable, ones: np.ndarray) -> str:
    """Infer the experiment, which raw data do not name. An echo starts at 0; T1 and T2Ramsey start at 1."""
    order = np.argsort(table.numbers("xval"), kind="stable")
    shots = table.numbers("shots")[order]
    z = 1 - 2 * ones[order] / shots
    if z[0] > 0.5:
        return ECHO
    falls = np.maximum.accumulate(z) - z > _CLEAR_RISE * np.sqrt(2) * shot_noise(np.zeros(len(z)), shots)
    if z[0] > -0.5 or falls.any():
        raise InputError(
            f"{table.path} does not name its experiment, and may be the fringes of T2Ramsey, which look like "
            f"revivals. Give the analysis's table, which names it: {_SAVE_TABLE}."
        )
    log.info("%s falls from 1 without fringes, and is read as a T1 experiment.", table.path)
    return T1


def _translated(table: CsvTable, analysis: str, ones: np.ndarray) -> CsvTable:
    shots = table.integers("shots")
    table = table.assigned(time_us=(table.numbers("xval") * 1e6).round(9))
    if analysis == RAMSEY:  # its two sx pulses turn the eigenvalue +1 into the outcome 1
        return table.assigned(prepared="+", basis=table.text("series_name"), ones=shots - ones)
    if analysis == T1:
        return table.assigned(prepared="1", basis="Z", ones=ones)
    coherence = 1 - 2 * ones / shots.clip(1)  # the echo undoes precession, so one quadrature holds all of it
    return table.assigned(distance=coherence, stderr=shot_noise(coherence, shots.clip(1)))
