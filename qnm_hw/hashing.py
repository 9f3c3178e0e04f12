"""Names for data: a digest of what produced it, and look-up of rows of values by their content."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Hash arrays and JSON values, alike on every machine."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(repr(part.shape).encode())
            state.update(np.ascontiguousarray(part + 0.0, dtype="<f8").tobytes())
        else:
            state.update(json.dumps(part, sort_keys=True).encode() + b"\0")
    return state.hexdigest()


def derived_seed(*parts: object) -> int:
    """Give a random seed that depends on these parts alone."""
    return int(digest(*parts)[:15], 16)


def scramble(words: np.ndarray) -> np.ndarray:
    """Mix the bits of 64-bit words, by SplitMix64's finaliser."""
    words = (words ^ (words >> 30)) * 0xBF58476D1CE4E5B9
    words = (words ^ (words >> 27)) * 0x94D049BB133111EB
    return words ^ (words >> 31)


def row_hashes(rows: np.ndarray) -> np.ndarray:
    """Give a 64-bit hash of each row of floats."""
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for column in rows.T:
        # Adding 0.0 turns -0.0 into 0.0.
        hashes = scramble((hashes + 0x9E3779B97F4A7C15) ^ (column + 0.0).view(np.uint64))
    return hashes


def swapped(pairs: np.ndarray) -> np.ndarray:
    """Exchange the two states of each row."""
    return np.roll(pairs, pairs.shape[1] // 2, axis=1)


class RowIndex:
    """The distinct rows of an array. `inverse` maps each given row to its place in `rows`."""

    def __init__(self, rows: np.ndarray) -> None:
        self._hashes, first, self.inverse = np.unique(
            row_hashes(rows), return_index=True, return_inverse=True
        )
        self.rows = rows[first]

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, rows: np.ndarray) -> np.ndarray:
        """Give the place of each row in `self.rows`, or -1."""
        places = np.searchsorted(self._hashes, row_hashes(rows)).clip(max=len(self) - 1)
        return np.where((self.rows[places] == rows).all(axis=1), places, -1)


def positions(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Find where each wanted item stands along the first axis of `among`, or -1."""
    if not (len(wanted) and len(among)):
        return np.full(len(wanted), -1)
    index = RowIndex(among.reshape(len(among), -1))
    position = np.full(len(index) + 1, -1)
    position[index.inverse] = np.arange(len(among))
    return position[index.find(wanted.reshape(len(wanted), -1))]
