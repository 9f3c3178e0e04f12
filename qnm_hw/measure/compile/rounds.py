"""How many rounds an execution gets, and how its qubits are reset between them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.budget.twirls import SMALL_SET

if TYPE_CHECKING:
    from qiskit.transpiler import Target

# Until a check has measured it, a qubit that reads 1 is taken to stick there with this chance. Other
# transmons were seen to leak after 0.1 to 8% of such readouts (arXiv:2407.10934).
ASSUMED_LEAKAGE = 0.003
MOST_AUTO_ROUNDS = 24  # as many as a check tries


def choose_rounds(wanted: int | Literal["auto"], device: Device, best: int) -> int:
    """Check the job's `rounds` against the device, and turn "auto" into `best`."""
    if "reset" in device.target:
        return best if wanted == "auto" else wanted
    if wanted in (1, "auto"):
        return 1
    raise InputError(
        f"measure.rounds: {device.name} cannot reset a qubit in mid-circuit. "
        'Use rounds = 1 or "auto", or another device.'
    )


def best_rounds(
    tile_qubits: int,
    wait_seconds: float,
    round_seconds: float,
    most: int = MOST_AUTO_ROUNDS,
    leakage: float = ASSUMED_LEAKAGE,
    reset_error: float = 0.0,
) -> int:
    """Find the number of rounds that gives the most information for each QPU second.

    It is 1, or a multiple of the copies in which twirls are balanced.

    Args:
        tile_qubits: How many qubits a tile has; any of them may leak, or miss its reset.
        wait_seconds: The part of an execution's time that its rounds share.
        round_seconds: The time of one round, its reset included.
        most: The most rounds that the job has room for.
        leakage: The chance that a qubit which reads 1 sticks there. About half of ours read 1.
        reset_error: The chance that a reset leaves a qubit in 1.
    """
    rounds = np.array([1, *range(SMALL_SET, min(most, MOST_AUTO_ROUNDS) + 1, SMALL_SET)])
    # A leak spoils all later rounds, a third of them on average, and spoils them together.
    leaks = leakage / 2 * tile_qubits * (rounds - 1)
    signal = (1 + (rounds - 1) * max(1 - 2 * reset_error, 0) ** tile_qubits) / rounds
    information = rounds * signal**2 * np.exp(-leaks) / (1 + leaks * rounds / 6)
    return int(rounds[np.argmax(information / (wait_seconds + rounds * round_seconds))])


def measure_reset_qubits(target: Target) -> list[int]:
    """List the qubits on which `measure_reset` errs no more than `measure`. It reads out once, not twice.

    Devices that list no error for it give it the pulse and the threshold of `measure`.
    """

    def error(name: str, qubit: int) -> float:
        listed = target[name].get((qubit,))
        return (listed and listed.error) or 0.0

    return [
        qubit
        for qubit in range(target.num_qubits)
        if target.instruction_supported("measure_reset", (qubit,))
        and error("measure_reset", qubit) <= error("measure", qubit)
    ]
