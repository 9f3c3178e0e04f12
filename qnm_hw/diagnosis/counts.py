"""A stored probe's counts, as the table that it exports and as the series that are analysed."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from qnm_hw.process.curve_files import joined
from qnm_hw.process.series import BASES, Readings, Series, shot_noise
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_measured, pieces_of_run
from qnm_hw.store.runs import RunInfo, load_record
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.work import CALIBRATION_VALUES, Template

# By the angle of a row, its prepared state and basis. A turn about Z costs nothing and commutes with the
# wait, so one angle sets both. Opposite preparations cancel the readout's bias.
SETTINGS = {np.pi: ("+", "X"), 0.0: ("-", "X"), np.pi / 2: ("+", "Y"), 3 * np.pi / 2: ("-", "Y")}
_KEYS = ["qubit", "sequence", "time_us", "prepared", "basis"]


def load_counts(db: Database, run: RunInfo) -> pd.DataFrame:
    """Give a row for each qubit, sequence, time, preparation and basis, as `qnm estimate` reads them."""
    setup, device, rows = load_setup(db, run.setup_id), load_device(db, run.setup_id), []
    assert device
    qubits = [qubit for (qubit,) in setup.measured]
    descriptions = {template: template.description or {} for template in setup.templates}
    has_decay = any(description["sequence"] == "decay" for description in descriptions.values())
    for piece in load_measured(db, setup, pieces_of_run(db, run.id)):
        for template, (angles, counts) in piece.items():
            if template is setup.calibration and not has_decay:
                continue
            time_us = round(descriptions.get(template, {}).get("delay_dt", 0) * device.target.dt * 1e6, 6)
            for (angle,), histograms in zip(angles.tolist(), counts.histograms.tolist(), strict=True):
                of_qubit = dict(zip(qubits, histograms, strict=True))
                for qubit, sequence, prepared, basis in _meanings(template, angle, qubits):
                    zeros, ones = of_qubit[qubit]
                    rows.append((qubit, sequence, time_us, prepared, basis, zeros + ones, ones))
    table = pd.DataFrame(rows, columns=[*_KEYS, "shots", "ones"]).groupby(_KEYS, as_index=False).sum()
    return table.assign(neighbours=neighbours_of(db, run), shuffled=True)


def neighbours_of(db: Database, run: RunInfo) -> str:
    """Give the state in which neighbours waited during a probe's Ramsey curves, "0" or "+"."""
    return load_record(db, run.id).job["probe"]["neighbours"]


def _meanings(template: Template, angle: float, qubits: list[int]) -> Iterator[tuple[int, str, str, str]]:
    """The qubits that one circuit tells about, each with its sequence, prepared state and basis."""
    description = template.description
    if not description:  # the readout calibration
        prepared = str(CALIBRATION_VALUES.ravel().tolist().index(angle))
        yield from ((qubit, "ramsey", prepared, "Z") for qubit in qubits)
    elif description["sequence"] == "decay":  # the resting qubits show where a decay ends
        excited = set(description["qubits"])
        yield from ((qubit, "ramsey", "1" if qubit in excited else "0", "Z") for qubit in qubits)
    elif description["sequence"] == "zz":
        for qubit, flipped in zip(description["qubits"], description["flipped"], strict=True):
            yield qubit, f"zz {flipped}", *SETTINGS[angle]
    else:
        yield from ((qubit, description["sequence"], *SETTINGS[angle]) for qubit in description["qubits"])


def series_of(counts: pd.DataFrame) -> dict[int, Series]:
    """Give each qubit's series, named as in "q5"."""
    columns = {name: counts[name].to_numpy() for name in counts}
    columns["basis"] = counts["basis"].map(BASES.index).to_numpy()
    parts: dict[int, dict[str, Series]] = {}
    for (qubit, sequence), rows in counts.groupby(["qubit", "sequence"]).indices.items():
        times, at = np.unique(columns["time_us"][rows], return_inverse=True)
        shots, bloch = columns["shots"][rows], {}
        values = 1 - 2 * columns["ones"][rows] / shots
        for prepared in np.unique(columns["prepared"][rows]):
            own = columns["prepared"][rows] == prepared
            readings = np.full((2, len(times), len(BASES)), np.nan)
            readings[:, at[own], columns["basis"][rows][own]] = values[own], shot_noise(values, shots)[own]
            bloch[prepared] = Readings(*readings)
        series = Series(f"q{qubit}", times, "us", bloch, shuffled=True)
        parts.setdefault(int(qubit), {})[sequence.replace("zz ", "zz q")] = series
    return {qubit: joined(own, columns["neighbours"][0]) for qubit, own in parts.items()}
