"""A job's result as counts.

The client's decoder gives every bit a byte and then copies it, which for 10 million executions of 70
bits takes several gigabytes. This one goes from packed bits to packed bits, a block at a time.
"""

import base64
import math
import zlib

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit.primitives import BitArray

from qnm_hw.measure.histograms import histograms
from qnm_hw.work import REGISTER, Counts, Piece, Pub

_SHOTS_AT_ONCE = 1 << 18  # a multiple of 8, so that every block starts on a byte


def decode(body: str, piece: Piece) -> tuple[Counts, ...]:
    """Raises ValueError for a body that is not the result of this piece."""
    items = QuantumProgramResultModel.model_validate_json(body).data
    if len(items) != len(piece.pubs) or any(set(item.results) != {REGISTER} for item in items):
        raise ValueError("it holds other circuits or registers than were sent")
    return tuple(_counts(item.results[REGISTER], pub) for item, pub in zip(items, piece.pubs, strict=True))


def _counts(tensor: CompressedTensorModel, pub: Pub) -> Counts:
    rows, tiles, bits = len(pub.values), pub.template.tiles, pub.template.bits
    *circuits, shots, width = tensor.shape  # (rows, ...), or twirled (randomisations, rows, ...)
    if tensor.dtype != "bool" or width != tiles * bits or circuits[-1:] != [rows]:
        raise ValueError(f"it has shape {tensor.shape} where {rows} rows of {tiles * bits} bits were sent")
    twirls = _bit_strings(tensor).reshape(-1, rows, shots, math.ceil(width / 8))
    total, squares = np.zeros((rows, tiles, 1 << bits), dtype=np.int64), 0.0
    for twirl in twirls:
        counts = histograms(BitArray(twirl, width), tiles, bits)
        total += counts
        squares += float(np.vdot(counts, counts))
    bit_strings = twirls.swapaxes(0, 1).reshape(rows, len(twirls) * shots, -1)
    dispersion = _dispersion(total, squares, len(twirls), shots)
    return Counts(total.astype(np.min_scalar_type(len(twirls) * shots)), bit_strings, dispersion)


def _bit_strings(tensor: CompressedTensorModel) -> np.ndarray:
    """From one stream of little-endian bits to a row of big-endian bytes for each shot."""
    stream = np.frombuffer(zlib.decompress(base64.b64decode(tensor.data)), dtype=np.uint8)
    shots, width = math.prod(tensor.shape[:-1]), tensor.shape[-1]
    packed = np.empty((shots, math.ceil(width / 8)), dtype=np.uint8)
    for start in range(0, shots, _SHOTS_AT_ONCE):
        block = packed[start : start + _SHOTS_AT_ONCE]
        unpacked = np.unpackbits(stream[start * width // 8 :], count=len(block) * width, bitorder="little")
        block[:, ::-1] = np.packbits(unpacked.reshape(-1, width), axis=1, bitorder="little")
    return packed


def _dispersion(total: np.ndarray, squares: float, twirls: int, shots: int) -> float:
    """The scatter of counts between twirls, over the scatter had the same shots been dealt out at random."""
    if twirls == 1:
        return 1.0
    everything, total_squares = twirls * shots, float(np.vdot(total, total))
    observed = (squares - total_squares / twirls) / (twirls - 1)
    expected = (everything * float(total.sum()) - total_squares) / (twirls * (everything - 1))
    return max(1.0, observed / expected) if expected else 1.0
