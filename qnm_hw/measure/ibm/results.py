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
    sent = (result.passthrough_data or {}).get("post_processor", {}).get("circuits_metadata") or []
    # Jobs of release 0.2.0 have one circuit for each pub, without metadata, and the client's own twirls.
    places = [{"pub": number, "rows": [0, 1], "draw": 0} | own for number, own in enumerate(sent)]
    pubs = {place["pub"] for place in places}
    if pubs != set(range(len(piece.pubs))) or any(set(item.results) != {REGISTER} for item in items):
        raise ValueError("it holds other circuits or registers than were sent")
    found = [(place, item.results[REGISTER]) for place, item in zip(places, items, strict=True)]
    counts = tuple(
        _counts([part for part in found if part[0]["pub"] == number], pub)
        for number, pub in enumerate(piece.pubs)
    )
    return counts, [chunk.model_dump(mode="json") for chunk in result.metadata.chunk_timing]


def _counts(circuits: list[tuple[dict[str, Any], CompressedTensorModel]], pub: Pub) -> Counts:
    """Join the shots of a pub's circuits. Each ran every so many rows, under one twirl."""
    rows, bits = len(pub.values), pub.template.register_bits
    first, tensor = circuits[0]
    groups, clients_twirls, shots = first["rows"][1], math.prod(tensor.shape[:-3]), tensor.shape[-2]
    by_row = np.empty((rows, len(circuits) // groups, clients_twirls, shots, math.ceil(bits / 8)), np.uint8)
    filled = [0] * groups
    for place, tensor in circuits:
        group = place["rows"][0]
        own = by_row[group::groups, filled[group]]
        filled[group] += 1
        if tensor.dtype != "bool" or tensor.shape[-3:] != [len(own), shots, bits]:
            raise ValueError(f"it has shape {tensor.shape} where {len(own)} rows of {bits} bits were sent")
        own[:] = _bit_strings(tensor).reshape(clients_twirls, len(own), shots, -1).swapaxes(0, 1)
    draws = clients_twirls * len({place["draw"] for place, _ in circuits})
    return counts_from_shots(by_row.reshape(rows, -1, by_row.shape[-1]), pub.template, draws)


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
