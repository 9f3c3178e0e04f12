"""Readout correction for tiles with too many outcomes to list, from their bit strings.

Each qubit's inverse confusion matrix turns the bit that was read into a weight u for "it was 0" and a
weight v for "it was 1". The weight of k ones in a shot is the coefficient of z^k in the product of
u + v z over the qubits. So a few values of z give it, and no array has more than `bits + 1` columns.
"""

from functools import reduce

import numpy as np

from qnm_hw.work import Counts, Template, tile_bits

_NUMBERS_AT_ONCE = 1 << 20
_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")


def corrected_sums(
    template: Template, counts: Counts, rows: np.ndarray, tile: int, inverses: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum one tile's readout-corrected observables over its shots.

    Args:
        template: The circuit that gave the counts.
        counts: With their bit strings.
        rows: The rows to sum.
        tile: The tile's number.
        inverses: Its qubits' inverse confusion matrices, shaped (bits, 2, 2).
        weights: For each number of ones, shaped (bits + 1, observables).

    Returns:
        The sums, and the sums of squares, both shaped (rows, observables).
    """
    assert counts.bit_strings is not None
    points, coefficients = _as_polynomial_values(weights)
    tables = _byte_tables(inverses, points)
    executions = counts.bit_strings.shape[1]
    size = max(len(points) * counts.rounds, weights.shape[1] * counts.rounds, template.register_bits // 8)
    shot_step = min(executions, max(_NUMBERS_AT_ONCE // size, 1))
    row_step = max(_NUMBERS_AT_ONCE // (size * shot_step), 1)
    total = np.zeros((len(rows), weights.shape[1]))
    squares = np.zeros_like(total)
    for row in range(0, len(rows), row_step):
        block = slice(row, row + row_step)
        for shot in range(0, executions, shot_step):
            bits = tile_bits(counts.bit_strings[rows[block], shot : shot + shot_step], template)
            packed = np.packbits(bits[:, :, : counts.rounds, tile], axis=-1, bitorder="little")
            packed = packed.reshape(-1, len(tables))
            product = tables[0][packed[:, 0]]
            for byte in range(1, len(tables)):
                product *= tables[byte][packed[:, byte]]
            values = product.view(float) @ coefficients + weights[-1]
            values = values.reshape(len(bits), -1, weights.shape[1])
            total[block] += values.sum(axis=1)
            squares[block] += np.einsum("rso,rso->ro", values, values)
    return total, squares


def corrected_weights(confusion: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Correct the weights of each number of ones for readout, as if all qubits had this confusion matrix."""
    read_zero, read_one = np.linalg.pinv(confusion).T
    bits = len(weights) - 1
    products = [reduce(np.convolve, [read_zero] * (bits - k) + [read_one] * k) for k in range(bits + 1)]
    return np.array(products) @ weights


def _as_polynomial_values(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give values of z, and what the polynomial's real and imaginary part there adds to `weights[-1]`."""
    excess = weights - weights[-1]  # a shot's weights add up to 1, so a constant needs no correction
    if not excess[1:].any():
        return np.zeros(1), excess[:1]
    cells = len(weights)
    roots = np.exp(-2j * np.pi * np.arange(cells // 2 + 1) / cells)
    real_and_imaginary = np.eye(2 * len(roots)).view(complex)
    return roots, np.fft.irfft(real_and_imaginary, cells) @ excess


def _byte_tables(inverses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Tabulate eight qubits' product for every byte that they can read, shaped (bytes, 256, points)."""
    factors = inverses[:, 0, :, None] + inverses[:, 1, :, None] * points
    padded = np.pad(factors, ((0, -len(factors) % 8), (0, 0), (0, 0)), constant_values=1)
    return np.stack(
        [eight[np.arange(8), _BYTES].prod(axis=1) for eight in padded.reshape(-1, 8, 2, len(points))]
    )
