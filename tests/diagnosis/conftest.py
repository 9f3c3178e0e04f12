import pytest

from tests.stand_in.memory_chip import MemoryChip


@pytest.fixture
def chip(ibm):
    """Five qubits in a row, without memory or ZZ so far."""
    chip = ibm.chips["ibm_manila"] = MemoryChip("ibm_manila")
    chip.t1, chip.t2 = [150e-6] * 5, [120e-6] * 5
    return chip
