"""A job's result as counts.

The client's decoder gives every bit a byte and then copies it, which for 10 million executions of 70
bits takes several gigabytes. This one goes from packed bits to packed bits, a block at a time.
"""

import base64
import math
import zlib
from typing import Any

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel

from qnm_hw.measure.histograms import counts_from_shots
from qnm_hw.work import REGISTER, Counts, Piece, Pub

_BITS_AT_ONCE = 1 << 24  # unpacked, they take 16 MB


def decode(body: str, piece: Piece) -> tuple[tuple[Counts, ...], list[dict[str, Any]]]:
    """The counts of each pub, and the timing of the chunks in which the service ran them.

    Raises:
        ValueError: The body is not the result of this piece.
    """
    result = QuantumProgramResultModel.model_validate_json(body)
    items = result.data
    if len(items) != len(piece.pubs) or any(set(item.results) != {REGISTER} for item in items):
        raise ValueError("it holds other circuits or registers than were sent")
    counts = tuple(_counts(item.results[REGISTER], pub) for item, pub in zip(items, piece.pubs, strict=True))
    return counts, [chunk.model_dump(mode="json") for chunk in result.metadata.chunk_timing]


def _counts(tensor: CompressedTensorModel, pub: Pub) -> Counts:
    rows, bits = len(pub.values), pub.template.register_bits
    *circuits, shots, width = tensor.shape  # (rows, ...), or twirled (randomisations, rows, ...)
    if tensor.dtype != "bool" or width != bits or circuits[-1:] != [rows]:
        raise ValueError(f"it has shape {tensor.shape} where {rows} rows of {bits} bits were sent")
    twirls = math.prod(circuits[:-1])
    by_row = _bit_strings(tensor).reshape(twirls, rows, -1).swapaxes(0, 1).reshape(rows, twirls * shots, -1)
    return counts_from_shots(by_row, pub.template, twirls)


def _bit_strings(tensor: CompressedTensorModel) -> np.ndarray:
    """From one stream of little-endian bits to a row of big-endian bytes for each shot."""
    stream = np.frombuffer(zlib.decompress(base64.b64decode(tensor.data)), dtype=np.uint8)
    shots, width = math.prod(tensor.shape[:-1]), tensor.shape[-1]
    packed = np.empty((shots, math.ceil(width / 8)), dtype=np.uint8)
    step = 8 * max(_BITS_AT_ONCE // width // 8, 1)  # a multiple of 8 shots, so that blocks start on a byte
    for start in range(0, shots, step):
        block = packed[start : start + step]
        unpacked = np.unpackbits(stream[start * width // 8 :], count=len(block) * width, bitorder="little")
        block[:, ::-1] = np.packbits(unpacked.reshape(-1, width), axis=1, bitorder="little")
    return packed
