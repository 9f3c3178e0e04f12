"""The circuits that measure the overlap of two states. A new test is one module and one line here."""

from qnm_hw.physics.overlap_tests import ancilla, bell, inversion, projected, swap
from qnm_hw.physics.overlap_tests.base import OverlapTest

OVERLAP_TESTS: dict[str, OverlapTest] = {
    "inversion": inversion.TEST,
    "swap": swap.TEST,
    "ancilla": ancilla.TEST,
    "bell": bell.TEST,
    "projected": projected.TEST,
}
