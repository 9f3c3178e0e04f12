"""The executor for `exact`, `aer` and the fake backends."""

from functools import lru_cache

import numpy as np

from qnm_hw.device import Device
from qnm_hw.measure.offline.engines import PartSimulator
from qnm_hw.measure.offline.noise import DeviceNoise
from qnm_hw.measure.offline.parts import split
from qnm_hw.work import Counts, Piece, Pub, from_qpy


@lru_cache(maxsize=16)
def _tiles(qpy: bytes, tiles: int, noise: DeviceNoise | None) -> list[list[PartSimulator]]:
    """The parts of each tile. They outlive the executor, as predictions and training use a template again."""
    circuit = from_qpy(qpy)
    found: list[list[PartSimulator]] = [[] for _ in range(tiles)]
    for part in split(circuit):
        found[part.clbits[0] * tiles // circuit.num_clbits].append(
            PartSimulator(part, noise.of(part) if noise else None)
        )
    return found


class OfflineExecutor:
    """A piece costs nothing and its seed fixes its counts, so it is simply run, with no job to follow."""

    def __init__(self, device: Device | None, shot_by_shot: bool = False) -> None:
        self._shot_by_shot = shot_by_shot
        self._noise = DeviceNoise.measured_on(device) if device else None

    def run(self, piece: Piece) -> tuple[Counts, ...]:
        streams = np.random.default_rng(piece.seed).spawn(len(piece.pubs))
        return tuple(self._run(pub, piece.shots, rng) for pub, rng in zip(piece.pubs, streams, strict=True))

    def _run(self, pub: Pub, shots: int, rng: np.random.Generator) -> Counts:
        tiles = _tiles(pub.template.qpy, pub.template.tiles, self._noise)
        run = self._sample if self._shot_by_shot and shots else self._draw
        kind = np.min_scalar_type(shots) if shots else float
        return Counts(np.stack([run(parts, pub, shots, rng).astype(kind) for parts in tiles], axis=1))

    def _draw(self, parts: list[PartSimulator], pub: Pub, shots: int, rng: np.random.Generator) -> np.ndarray:
        outcomes = np.arange(2**pub.template.bits)
        probabilities: np.ndarray = np.ones((len(pub.values), len(outcomes)))
        for part in parts:
            own = sum((outcomes >> clbit % pub.template.bits & 1) << k for k, clbit in enumerate(part.clbits))
            probabilities *= part.probabilities(pub.values)[:, own]
        if not shots:
            return probabilities.clip(0, 1)
        # Rounding hides which route gave the probabilities, so a resumed run draws the same counts.
        probabilities = probabilities.round(12).clip(0, 1)
        return rng.multinomial(shots, probabilities / probabilities.sum(axis=1, keepdims=True))

    def _sample(
        self, parts: list[PartSimulator], pub: Pub, shots: int, rng: np.random.Generator
    ) -> np.ndarray:
        rows, bits = len(pub.values), pub.template.bits
        cells = np.zeros((rows, shots), dtype=np.int32) + (np.arange(rows, dtype=np.int32) << bits)[:, None]
        for part in parts:
            seed = int(rng.integers(1, 2**31))
            own = part.sampled_outcomes(pub.values, shots, seed)
            for k, clbit in enumerate(part.clbits):
                cells |= (own >> k & 1) << clbit % bits
        return np.bincount(cells.ravel(), minlength=rows << bits).reshape(rows, -1)
