"""Counts from simple made-up devices, whose true values are known."""

import numpy as np
from qiskit.primitives import BitArray

from qnm_hw.measure.histograms import counts_from_shots
from qnm_hw.work import CALIBRATION_VALUES, Setup, Template


def bare_setup(bits, scales=(1.0,), tiles=1, rounds=1, anchors=None):
    *templates, calibration = (Template(b"", scale, tiles, bits, 0.0, rounds) for scale in (*scales, None))
    return Setup("test", True, [[0]] * tiles, [[0]] * tiles, tuple(templates), calibration, anchors)


def sampled_piece(setup, chances, executions, rng, misread=(0.01, 0.03), leakage=0.0, resets=True):
    """Bit k of row r is 1 with `chances[r, k]`, and the row's value is r. A leaked qubit stays at 1."""

    def counts(template, chances):
        shape = (len(chances), executions, template.tiles, template.bits)
        stuck, state, read = np.zeros(shape, bool), np.zeros(shape, bool), []
        for _ in range(template.rounds):
            start = False if resets else state
            state = (start ^ (rng.random(shape) < chances[:, None, None])) | stuck
            read.append(state ^ (rng.random(shape) < np.where(state, misread[1], misread[0])))
            stuck |= state & (rng.random(shape) < leakage)
        bits = np.stack(read, axis=2).reshape(*shape[:2], -1)
        return counts_from_shots(BitArray.from_bool_array(bits, order="little").array, template)

    rows = np.arange(len(chances), dtype=float)[:, None]
    prepared = np.repeat(np.tile([[0.0], [1.0]], (16, 1)), chances.shape[1], axis=1)
    piece = {template: (rows, counts(template, chances)) for template in setup.templates}
    piece[setup.calibration] = np.tile(CALIBRATION_VALUES, (16, 1)), counts(setup.calibration, prepared)
    return rows, piece
