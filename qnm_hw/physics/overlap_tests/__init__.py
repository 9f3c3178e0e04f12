"""The circuits that measure the overlap of two states. A new test is one line in this table."""

from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.physics.overlap_tests.pairwise import ANCILLA, BELL, INVERSION, SWAP
from qnm_hw.physics.overlap_tests.projected import PROJECTED

OVERLAP_TESTS: dict[str, OverlapTest] = {
    "inversion": INVERSION,
    "swap": SWAP,
    "ancilla": ANCILLA,
    "bell": BELL,
    "projected": PROJECTED,
}
