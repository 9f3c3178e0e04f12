"""Decode the shots in a result of IBM's Sampler or Executor.

The Runtime client's decoder builds the objects that a file names, and is meant for trusted input only.
This one reads plain JSON and arrays of bits.
"""

import base64
import io
import json
import math
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from qnm_hw.errors import InputError

MOST_BYTES = 1_000_000_000  # of one array of shots, once it is unpacked
FLIPS = "measurement_flips."  # with a register's name, the bits that twirling flipped before measuring
_UNCOMPRESSED_SCHEMAS = ("v0.1", "v0.2", "v1.0", "v1.1")


@dataclass(frozen=True, eq=False)
class ShotArray:
    """The shots of one pub."""

    packed: np.ndarray  # (circuits, shots, bytes), big-endian as in Qiskit's BitArray
    bits: int
    in_a_row: bool  # False if the circuits lay on several axes, or some may be twirls of one


def decode_result(body: bytes | str, source: object, register: str | None) -> Iterator[ShotArray]:
    """Give each pub's shots, from the register of this name or from the only one.

    Raises:
        InputError: It is no such result, or is damaged. The message begins with `source`.
    """
    try:
        result = json.loads(body)
        if isinstance(result, dict) and "schema_version" in result:
            yield from (_executor_shots(result, item["results"], source, register) for item in result["data"])
        elif isinstance(result, dict) and result.get("__type__") == "PrimitiveResult":
            for pub in result["__value__"]["pub_results"]:
                yield _sampler_shots(pub["__value__"]["data"]["__value__"]["fields"], source, register)
        else:
            raise InputError(
                f"{source} is not the result of a Sampler or an Executor. Give the file that ends in "
                "-result.json, or save one with json.dump(job.result(), file, cls=RuntimeEncoder)."
            )
    except InputError:
        raise
    except (
        ValueError,
        ArithmeticError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        EOFError,
        zlib.error,
    ) as error:
        raise InputError(f"{source} is damaged ({error!s:.100}). Download it again.") from error


def _sampler_shots(fields: dict[str, Any], source: object, register: str | None) -> ShotArray:
    registers = [name for name, field in fields.items() if _is_bit_array(field)]
    field = fields[_chosen(registers, source, register)]["__value__"]
    saved = _inflated(field["array"]["__value__"])
    start = 10 + int.from_bytes(saved[8:10], "little")  # a .npy file gives its header's length there
    shape, fortran_order, dtype = _npy_header(saved[:start])
    bits = int(field["num_bits"])
    if dtype != np.uint8 or shape[-1] != math.ceil(bits / 8):
        raise ValueError(f"its array does not hold {bits} bits")
    packed = np.frombuffer(saved, np.uint8, offset=start).reshape(shape, order="F" if fortran_order else "C")
    return _by_circuit(packed, bits)


@lru_cache(maxsize=8)  # parsing it takes longer than all else, and pubs have the same one
def _npy_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    np.lib.format.read_magic(file := io.BytesIO(header))
    return np.lib.format.read_array_header_1_0(file)


def _is_bit_array(field: Any) -> bool:
    return isinstance(field, dict) and field.get("__type__") == "BitArray"


def _executor_shots(
    result: dict[str, Any], tensors: dict[str, Any], source: object, register: str | None
) -> ShotArray:
    def bits_of(name: str) -> np.ndarray:
        data, shape = tensors[name]["data"], tensors[name]["shape"]
        is_plain = result["schema_version"] in _UNCOMPRESSED_SCHEMAS
        stream = np.frombuffer(base64.b64decode(data) if is_plain else _inflated(data), np.uint8)
        if len(stream) != math.ceil(math.prod(shape) / 8) or math.prod(shape) > MOST_BYTES:
            raise ValueError(f"its bits do not fill the shape {shape}, or are over {MOST_BYTES:,}")
        return np.unpackbits(stream, count=math.prod(shape), bitorder="little").reshape(shape)

    role = result.get("semantic_role")
    if role in ("estimator_v2", "noise_learner_v3"):
        raise InputError(f"{source} is the result of {role}, not of a Sampler. Give a Sampler's result.")
    measured = [name for name, tensor in tensors.items() if tensor["dtype"] == "bool"]
    name = _chosen(
        [name for name in measured if not name.startswith((FLIPS, "pauli_signs"))], source, register
    )
    bits, is_twirled = bits_of(name), FLIPS + name in tensors
    if is_twirled:
        bits ^= bits_of(FLIPS + name)
    # The client's Sampler puts its twirls on the first axis. Their shots belong to one circuit.
    notes = result.get("passthrough_data")
    if role == "sampler_v2" and isinstance(notes, dict) and notes.get("post_processor", {}).get("twirling"):
        bits, is_twirled = np.moveaxis(bits, 0, -3), False
        bits = bits.reshape(*bits.shape[:-3], -1, bits.shape[-1])
    packed = np.packbits(bits, axis=-1, bitorder="little")[..., ::-1]
    return _by_circuit(packed, bits.shape[-1], is_twirled)


def _by_circuit(packed: np.ndarray, bits: int, is_twirled: bool = False) -> ShotArray:
    *axes, shots, width = packed.shape
    if not packed.size:
        raise ValueError("a pub has no shots")
    long_axes = sum(length > 1 for length in axes)
    return ShotArray(packed.reshape(-1, shots, width), bits, long_axes <= (0 if is_twirled else 1))


def _chosen(registers: Collection[str], source: object, register: str | None) -> str:
    if not registers:
        raise InputError(f"{source} holds no bit strings. Give a Sampler's result, not an Estimator's.")
    if register in registers or (register is None and len(registers) == 1):
        return register or next(iter(registers))
    raise InputError(
        f"{source} has the classical registers {', '.join(map(repr, registers)):.200}. "
        "Name the one that holds the overlap test's bits with --register."
    )


def _inflated(text: str) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(base64.b64decode(text), MOST_BYTES)
    if not inflater.eof:
        raise ValueError(f"an array is cut short, or is over {MOST_BYTES:,} bytes")
    return data
