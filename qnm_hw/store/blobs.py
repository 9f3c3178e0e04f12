"""How arrays and large JSON values are held in a column. Nothing is pickled."""

import io
import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np


def to_npy(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def from_npy(data: bytes) -> np.ndarray:
    return np.load(io.BytesIO(data))


def to_npz(arrays: Mapping[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def from_npz(data: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(data)))


def to_packed_json(value: Any) -> bytes:
    return zlib.compress(json.dumps(value).encode())


def from_packed_json(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))


def split_arrays(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Turn nested containers into JSON, and move the arrays in them to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if isinstance(value, dict):  # JSON's keys would all be text
        return {
            "items": [[split_arrays(key, arrays), split_arrays(item, arrays)] for key, item in value.items()]
        }
    if isinstance(value, tuple):
        return {"tuple": split_arrays(list(value), arrays)}
    if isinstance(value, list):
        return [split_arrays(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def join_arrays(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `split_arrays`."""
    if isinstance(value, list):
        return [join_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "tuple" in value:
        return tuple(join_arrays(value["tuple"], arrays))
    return {join_arrays(key, arrays): join_arrays(item, arrays) for key, item in value["items"]}
