"""How many rounds an execution gets."""

from typing import Literal

import numpy as np

from qnm_hw.device import Device
from qnm_hw.errors import InputError

# "auto" plans for a qubit that sticks at 1 after this share of its measurements. Other transmons were
# seen to leak after 0.1 to 8% of the readouts of a 1 (arXiv:2407.10934); about half of ours read 1.
ASSUMED_LEAKAGE = 0.0015
# Past this many, the limit on control instructions splits even short runs into several jobs.
MOST_AUTO_ROUNDS = 24
# Fewer rounds than this gain less than the error of the resets may cost.
LEAST_AUTO_ROUNDS = 4
# The Runtime client takes 30 kB of memory and 0.9 kB of the request for each gate that it twirls. This many
# stay within about 2 GB, and within the 64 MB that the service once listed as its limit.
MOST_TWIRLED_GATES = 60_000


def choose_rounds(
    wanted: int | Literal["auto"],
    device: Device,
    tile_qubits: int,
    wait_seconds: float,
    round_seconds: float,
    twirled_gates: float,
) -> int:
    """Check a number of rounds, or find the one that gives the most information for each QPU second.

    Args:
        wanted: The job's `rounds`.
        device: The device, which must be able to reset its qubits.
        tile_qubits: How many qubits a tile has; any of them may leak.
        wait_seconds: The part of an execution's time that its rounds share.
        round_seconds: The time of one round, its reset included.
        twirled_gates: The two-qubit gates that are twirled in one round, on all tiles and at all scales.
    """
    if "reset" not in device.target:
        if wanted in (1, "auto"):
            return 1
        raise InputError(
            f"measure.rounds: {device.name} cannot reset a qubit in mid-circuit. "
            'Use rounds = 1 or "auto", or another device.'
        )
    if wanted != "auto":
        return wanted
    most = np.clip(MOST_TWIRLED_GATES // max(twirled_gates, 1), 1, MOST_AUTO_ROUNDS)
    rounds = np.arange(1, most + 1)
    # A leak spoils all later rounds, a third of them on average, and spoils them together.
    leaks = ASSUMED_LEAKAGE * tile_qubits * (rounds - 1)
    information = rounds * np.exp(-leaks) / (1 + leaks * rounds / 6)
    best = int(rounds[np.argmax(information / (wait_seconds + rounds * round_seconds))])
    return best if best >= LEAST_AUTO_ROUNDS else 1
