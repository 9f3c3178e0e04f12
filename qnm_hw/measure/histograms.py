"""Shots to histograms, one for each tile."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from qiskit.primitives import BitArray

_BITS_AT_ONCE = 1 << 22


def histograms(bit_array: BitArray, tiles: int, bits: int) -> np.ndarray:
    """Counts shaped (rows, tiles, 2**bits) from a bit array of shape (rows,).

    Unpacking makes every bit a byte and counting makes it eight, so a block is done at a time.
    """
    packed = bit_array.array
    rows, shots, _ = packed.shape
    counts = np.zeros((rows, tiles, 1 << bits), dtype=np.int64)
    shot_step = max(1, min(shots, _BITS_AT_ONCE // (tiles * bits)))
    row_step = max(1, _BITS_AT_ONCE // (tiles * max(shot_step * bits, 1 << bits)))
    for row in range(0, rows, row_step):
        block = counts[row : row + row_step]
        first_cell = np.arange(0, block.size, 1 << bits).reshape(len(block), 1, tiles)
        for shot in range(0, shots, shot_step):
            big_endian = packed[row : row + row_step, shot : shot + shot_step]
            unpacked = np.unpackbits(big_endian[..., ::-1], axis=-1, count=tiles * bits, bitorder="little")
            cells = first_cell + sum(unpacked[..., bit::bits].astype(np.int64) << bit for bit in range(bits))
            block += np.bincount(cells.ravel(), minlength=block.size).reshape(block.shape)
    return counts
