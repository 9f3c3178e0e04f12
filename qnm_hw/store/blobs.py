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
