"""From the parts of one template to its counts."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.measure.histograms import counts_from_outcomes, counts_from_shots
from qnm_hw.measure.offline import timings
from qnm_hw.measure.offline.drawing import draw_outcomes, drawable, leak
from qnm_hw.measure.offline.job_errors import Errors
from qnm_hw.measure.offline.memory import JointProbabilities, MarginalProbabilities, template_probabilities
from qnm_hw.measure.offline.parts import NoisyPart, split, stored_instructions
from qnm_hw.measure.offline.routes.probabilities import Probabilities, has_probabilities
from qnm_hw.measure.offline.routes.shots import Shots
from qnm_hw.measure.offline.routes.sweep import SweptProbabilities
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.measure.offline.timeline import with_errors
from qnm_hw.work import Counts, Template

BITS_AT_ONCE = 2**24  # of the shots that are drawn together; each takes about five bytes meanwhile
SWEPT_FROM_SECONDS = 0.2  # quicker simulations keep the correlations between bits
IDEAL_WIRES = 6  # past them, a noiseless part is quicker shot by shot than as a density matrix


class Simulation:
    """One template under one job's errors. Each part gives exact probabilities if it can, or else shots."""

    def __init__(
        self,
        template: Template,
        errors: Errors,
        values: np.ndarray,
        seed: int,
        shot_by_shot: bool,
        pool: bool,
        marginals: bool,
    ) -> None:
        self._template = template
        self._leakage = errors.leakage if template.rounds > 1 else None
        self._exact: list[
            Probabilities | SweptProbabilities | JointProbabilities | MarginalProbabilities
        ] = []
        self._sampled: list[tuple[np.ndarray, Shots]] = []  # each with its part's classical bits
        name, placed = [hashlib.sha256(template.qpy).hexdigest(), seed], stored_instructions(template.qpy)
        if errors.calibration and any(step.gate.name == "delay" for step in placed):
            self._exact += template_probabilities(placed, errors, template.rounds, values, name)
        else:
            for number, part in enumerate(split(template.qpy)):
                noisy = with_errors(part, errors, template.rounds)
                exact = (
                    None if shot_by_shot else _probabilities(noisy, values, [name, number], pool, marginals)
                )
                if exact:
                    self._exact.append(exact)
                else:
                    self._sampled.append((part.clbits, Shots(noisy, template.rounds, [name, number])))
        self._bit_by_bit = template.wide or bool(self._sampled)
        self._start_of_round = np.minimum(np.arange(template.rounds), 1)
        self.shared_seconds = sum(part.seconds for part in self._exact)

    def row_seconds(self, shots: int) -> float:
        """Estimate the time for one row's counts, once the probabilities are known."""
        return self._drawing_seconds(shots) + sum(
            len(clbits) * part.row_seconds(shots) for clbits, part in self._sampled
        )

    def _drawing_seconds(self, shots: int) -> float:
        template = self._template
        if self._bit_by_bit or self._leakage:
            return shots * template.register_bits * timings.DRAWN_BIT
        return template.rounds * template.tiles * template.cells * timings.DRAWN_CELL

    def counts(self, values: np.ndarray, shots: int, rng: np.random.Generator, runner: Runner) -> Counts:
        """Draw the counts of these rows. With no shots, give their probabilities, without leakage."""
        chances = [part.at(values, runner) for part in self._exact]
        if shots and (self._bit_by_bit or self._leakage):
            return _joined(list(self._from_shots(chances, values, shots, rng, runner)))
        if self._bit_by_bit:
            raise InputError(
                "The circuit is too wide for a list of exact probabilities. Use the backend aer."
            )
        probabilities = self._of_tiles(chances)
        if shots:  # the rounds are independent, so no single shots are needed
            starts, kind = drawable(probabilities), np.min_scalar_type(shots)
            by_round = np.array(
                [rng.multinomial(shots, starts[k]).astype(kind) for k in self._start_of_round]
            )
            kind = np.min_scalar_type(shots * len(by_round))
        else:
            by_round, kind = probabilities.clip(0, 1)[self._start_of_round], np.dtype(float)
        by_round = np.ascontiguousarray(by_round.swapaxes(1, 2))
        runner.advance(len(values) * self._drawing_seconds(shots))
        return Counts(by_round.sum(axis=0, dtype=kind), by_round=by_round if len(by_round) > 1 else None)

    def _of_tiles(self, chances: list[np.ndarray]) -> np.ndarray:
        """Multiply the parts' probabilities into the tiles', shaped (starts, tiles, rows, outcomes)."""
        template = self._template
        rows, _, starts, _ = chances[0].shape
        outcomes = np.arange(template.cells)
        tiles = np.ones((starts, template.tiles, rows, template.cells))
        for part, found in zip(self._exact, chances, strict=True):
            for copy, clbits in enumerate(part.clbits.tolist()):
                own = sum((outcomes >> clbit % template.bits & 1) << k for k, clbit in enumerate(clbits))
                tiles[:, clbits[0] // template.bits] *= found[:, copy][..., own].swapaxes(0, 1)
        return tiles

    def _from_shots(
        self,
        chances: list[np.ndarray],
        values: np.ndarray,
        shots: int,
        rng: np.random.Generator,
        runner: Runner,
    ) -> Iterator[Counts]:
        """Draw and count the shots of a few rows at a time."""
        template = self._template
        size = max(BITS_AT_ONCE // (shots * template.register_bits), 1)
        for start in range(0, len(values), size):
            rows = slice(start, start + size)
            some = [found[rows] for found in chances]
            if self._bit_by_bit:
                outcomes, width = self._bits(some, values[rows], shots, rng, runner), 1
            else:
                by_round = self._of_tiles(some).swapaxes(1, 2)[self._start_of_round]
                outcomes, width = draw_outcomes(by_round, shots, rng), template.bits
            if self._leakage:
                leak(outcomes, width, *self._leakage, rng)
            yield (
                _counted_bits(outcomes, template)
                if self._bit_by_bit
                else counts_from_outcomes(outcomes, template)
            )
            runner.advance(outcomes.shape[1] * self._drawing_seconds(shots))

    def _bits(
        self,
        chances: list[np.ndarray],
        values: np.ndarray,
        shots: int,
        rng: np.random.Generator,
        runner: Runner,
    ) -> np.ndarray:
        """Shaped (rounds, rows, the classical bits of a round, shots)."""
        template = self._template
        bits = np.empty((template.rounds, len(values), template.tiles * template.bits, shots), dtype=np.uint8)
        for exact, found in zip(self._exact, chances, strict=True):
            outcomes = draw_outcomes(np.moveaxis(found, 2, 0)[self._start_of_round], shots, rng)
            for bit, places in enumerate(exact.clbits.T):
                bits[:, :, places] = outcomes >> bit & 1
        for clbits, part in self._sampled:
            bits[:, :, clbits] = part.bits(values, shots, int(rng.integers(2**63)), runner)
        return bits


def _probabilities(
    noisy: NoisyPart, values: np.ndarray, name: object, pool: bool, marginals: bool
) -> Probabilities | SweptProbabilities | None:
    """Give the part's joint probabilities or, if they are enough and far quicker, its marginal ones."""
    joint = Probabilities(noisy, values, name, pool) if has_probabilities(noisy) else None
    if not marginals or (joint and joint.seconds < SWEPT_FROM_SECONDS):
        return joint
    swept = SweptProbabilities(noisy, values, [name, "swept"])
    if joint:
        return swept if 2 * swept.seconds < joint.seconds else joint
    return swept if swept.wires <= (IDEAL_WIRES if noisy.ideal else limits.NOISY_QUBITS) else None


def _counted_bits(bits: np.ndarray, template: Template) -> Counts:
    _, rows, _, shots = bits.shape
    register = bits.transpose(1, 3, 0, 2).reshape(rows, shots, -1)
    counts = counts_from_shots(np.packbits(register, axis=-1, bitorder="little")[..., ::-1], template)
    return counts if template.wide else replace(counts, bit_strings=None)


def _joined(blocks: list[Counts]) -> Counts:
    """Put the counts of consecutive rows together."""

    def along(field: str, axis: int) -> np.ndarray | None:
        arrays = [getattr(block, field) for block in blocks]
        return None if arrays[0] is None else np.concatenate(arrays, axis=axis)

    histograms = np.concatenate([block.histograms for block in blocks])
    return Counts(
        histograms, along("bit_strings", 0), by_round=along("by_round", 1), scatter=along("scatter", 1)
    )
