"""Gram matrices from made-up counts, whose true overlaps have a closed form."""

import numpy as np

from qnm_hw.kernel.entries import setup_without_circuits
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.pairs import Design, check_pairs
from qnm_hw.mitigation.estimates import estimate
from qnm_hw.work import Counts


def ry_overlaps(angles):
    """Of product states with one `ry` for each column."""
    return np.prod(np.cos((angles[:, None] - angles) / 2) ** 2, axis=2)


def counted(chances, shots, outcomes, landmarks=0, seed=0, **options):
    """An inversion test's Gram matrix. `chances` covers all states, of which the last are the landmarks."""
    samples = len(chances) - landmarks
    states = np.arange(len(chances), dtype=float)[:, None, None]
    known = samples - options.get("queries", 0)
    design = Design(states[:samples], states[samples:], check_pairs(known if landmarks else 0, seed), seed)
    successes = np.random.default_rng(seed).binomial(shots, chances[design.pairs[0]].clip(0, 1))
    setup, rows = setup_without_circuits("made up", True), design.rows()
    piece = {setup.templates[0]: (rows, Counts(np.column_stack([successes, shots - successes])[:, None]))}
    estimates = estimate(setup, lambda: [piece], rows, np.array([1.0, 0.0]))
    return Gram(estimates, design.pairs, samples, landmarks, outcomes, **options)


def errors(gram, truth):
    """The RMS error as measured, and denoised."""
    rows = np.arange(gram.samples)
    fits = (gram.overlaps("raw", denoised).fit(rows) for denoised in (False, True))
    return [np.sqrt(np.mean((fit.block(rows, rows) - truth[np.ix_(rows, rows)]) ** 2)) for fit in fits]
