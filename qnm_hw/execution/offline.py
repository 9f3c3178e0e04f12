"""The executor for `exact`, `aer` and the fake backends."""

from collections.abc import Callable
from functools import cache

import numpy as np

from qnm_hw.device import Device
from qnm_hw.execution.engines import Probabilities, sampled_outcomes
from qnm_hw.execution.executor import JobStatus, Outcome
from qnm_hw.execution.noise import DeviceNoise, PartNoise
from qnm_hw.execution.parts import Part, split
from qnm_hw.work import Counts, Piece, Pub, Template


class OfflineExecutor:
    """A piece's seed fixes its counts, so a job is only a name, and the work is done on collection."""

    def __init__(self, device: Device | None, shot_by_shot: bool = False) -> None:
        self._shot_by_shot = shot_by_shot
        self._noise: Callable[[Part], PartNoise | None] = (
            DeviceNoise(device).of if device else lambda part: None
        )
        self._parts: Callable[[Template], list[Part]] = cache(lambda template: split(template.circuit))
        self._probabilities: Callable[[Part], Probabilities] = cache(
            lambda part: Probabilities(part, self._noise(part))
        )

    def submit(self, piece: Piece, tag: str) -> str:
        return tag

    def find(self, tag: str) -> str | None:
        return tag

    def status(self, job_id: str) -> JobStatus:
        return JobStatus("done")

    def collect(self, job_id: str, piece: Piece) -> Outcome:
        streams = np.random.default_rng(piece.seed).spawn(len(piece.pubs))
        return Outcome(
            tuple(self._run(pub, piece.shots, rng) for pub, rng in zip(piece.pubs, streams, strict=True))
        )

    def cancel(self, job_id: str) -> None:
        """Nothing runs in the background."""

    def close(self) -> None:
        """Nothing is held open."""

    def _run(self, pub: Pub, shots: int, rng: np.random.Generator) -> Counts:
        bits = pub.template.bits
        tiles: list[list[Part]] = [[] for _ in range(pub.template.tiles)]
        for part in self._parts(pub.template):
            tiles[part.clbits[0] // bits].append(part)
        run = self._sample if self._shot_by_shot and shots else self._draw
        kind = np.min_scalar_type(shots) if shots else float
        return Counts(np.stack([run(parts, pub, shots, rng).astype(kind) for parts in tiles], axis=1))

    def _draw(self, parts: list[Part], pub: Pub, shots: int, rng: np.random.Generator) -> np.ndarray:
        outcomes = np.arange(2**pub.template.bits)
        probabilities: np.ndarray = np.ones((len(pub.values), len(outcomes)))
        for part in parts:
            own = sum((outcomes >> clbit % pub.template.bits & 1) << k for k, clbit in enumerate(part.clbits))
            probabilities *= self._probabilities(part)(pub.values)[:, own]
        if not shots:
            return probabilities.clip(0, 1)
        # Rounding hides which route gave the probabilities, so a resumed run draws the same counts.
        probabilities = probabilities.round(12).clip(0, 1)
        return rng.multinomial(shots, probabilities / probabilities.sum(axis=1, keepdims=True))

    def _sample(self, parts: list[Part], pub: Pub, shots: int, rng: np.random.Generator) -> np.ndarray:
        rows, bits = len(pub.values), pub.template.bits
        cells = np.zeros((rows, shots), dtype=np.int32) + (np.arange(rows, dtype=np.int32) << bits)[:, None]
        for part in parts:
            seed = int(rng.integers(1, 2**31))
            own = sampled_outcomes(part, self._noise(part), pub.values, shots, seed)
            for k, clbit in enumerate(part.clbits):
                cells |= (own >> k & 1) << clbit % bits
        return np.bincount(cells.ravel(), minlength=rows << bits).reshape(rows, -1)
