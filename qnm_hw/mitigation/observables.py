"""Observables for `estimate`: a weight for each cell of a template's histograms."""

from math import comb

import numpy as np

from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.work import Template


def overlap_weights(template: Template, test: OverlapTest) -> np.ndarray:
    """Give the weights whose mean is the overlap. A wide tile succeeds when all its bits read 0."""
    if template.wide:
        return np.where(template.ones == 0, 1.0, test.failure)
    return test.observable(template.bits)


def within_flips(template: Template) -> np.ndarray:
    """Give weights (cells, bits + 1) whose mean in column d is the share of shots with at most d ones."""
    return (template.ones[:, None] <= np.arange(template.bits + 1)).astype(float)


def asymptote(template: Template, observables: np.ndarray) -> np.ndarray:
    """Give each observable's value under infinite noise, when all bit strings are equally likely."""
    if not template.wide:
        return observables.mean(axis=0)
    return (
        np.array([comb(template.bits, ones) / 2**template.bits for ones in range(template.cells)])
        @ observables
    )
