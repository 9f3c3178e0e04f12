"""From a piece to its counts, on `exact`, `aer` and the fake backends."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.measure.histograms import counts_from_outcomes, counts_from_shots
from qnm_hw.measure.offline.drawing import draw_outcomes, drawable, leak
from qnm_hw.measure.offline.job_errors import errors_of
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.measure.offline.noisy_parts import NoisyPart, noisy_parts
from qnm_hw.measure.offline.probabilities import Probabilities, has_probabilities
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.measure.offline.shots import Shots
from qnm_hw.work import Counts, Piece, Template

BITS_AT_ONCE = 2**24  # of the shots that are drawn together; each takes about five bytes meanwhile
# Measured on one core.
CELL_SECONDS = 5e-8  # to draw one cell of a histogram
BIT_SECONDS = 1e-8  # to draw and count one bit of one shot


class OfflineExecutor:
    """Simulates pieces. A piece's seed fixes its counts.

    Args:
        noise: The noise model.
        shot_by_shot: Whether Aer draws every shot, where it would otherwise give exact probabilities.
        pool: Whether only the number of ones matters in an outcome that has several, as in an inversion test.
        together: Pieces that will be run. Their rows are simulated together where that is quicker.
    """

    def __init__(
        self, noise: Noise, shot_by_shot: bool = False, pool: bool = False, together: Sequence[Piece] = ()
    ) -> None:
        self._noise, self._shot_by_shot, self._pool = noise, shot_by_shot, pool
        self._together = () if noise.drifts else together
        self._shared: dict[Template, _Simulation] | None = None

    def run(self, piece: Piece, runner: Runner | None = None) -> tuple[Counts, ...]:
        """Give the counts of each of the piece's pubs."""
        simulations = self._simulations(piece)
        streams = np.random.default_rng(piece.seed).spawn(len(piece.pubs))
        return tuple(
            simulations[pub.template].counts(pub.values, piece.shots, rng, runner or Runner())
            for pub, rng in zip(piece.pubs, streams, strict=True)
        )

    def seconds(self, pieces: Sequence[Piece]) -> float:
        """Estimate how long one core takes to run these pieces, of those that go together.

        Raises:
            InputError: They cannot be simulated.
        """
        simulations = self._simulations(pieces[0])
        once = sum(simulation.shared_seconds for simulation in simulations.values())
        drawing = sum(
            len(pub.values) * simulations[pub.template].row_seconds(piece.shots)
            for piece in pieces
            for pub in piece.pubs
        )
        return drawing + once * (1 if self._together else len(pieces))

    def _simulations(self, piece: Piece) -> dict[Template, "_Simulation"]:
        if piece not in self._together:
            return self._prepare([piece])
        self._shared = self._shared or self._prepare(self._together)
        return self._shared

    def _prepare(self, pieces: Sequence[Piece]) -> dict[Template, "_Simulation"]:
        values: dict[Template, list[np.ndarray]] = {}
        for pub in (pub for piece in pieces for pub in piece.pubs):
            values.setdefault(pub.template, []).append(pub.values)
        seed = pieces[0].seed
        errors = errors_of(self._noise, seed)
        return {
            template: _Simulation(
                template,
                noisy_parts(template, errors, idle_noise=bool(self._noise.rough)),
                np.concatenate(rows),
                self._noise,
                self._shot_by_shot and pieces[0].shots > 0,
                self._pool,
                seed,
            )
            for template, rows in values.items()
        }


class _Simulation:
    """One template under one job's errors."""

    def __init__(
        self, template: Template, parts: list[NoisyPart], values: np.ndarray, noise: Noise,
        shot_by_shot: bool, pool: bool, seed: int,
    ) -> None:  # fmt: skip
        self._template = template
        self._leakage = noise.rough if noise.leaks and template.rounds > 1 else None
        self._exact: list[tuple[np.ndarray, Probabilities]] = []  # each with its part's classical bits
        self._sampled: list[tuple[np.ndarray, Shots]] = []
        for number, noisy in enumerate(parts):
            name = [hashlib.sha256(template.qpy).hexdigest(), number, seed]
            if has_probabilities(noisy) and not shot_by_shot:
                self._exact.append((noisy.part.clbits, Probabilities(noisy, values, name, pool)))
            else:
                self._sampled.append((noisy.part.clbits, Shots(noisy, template.rounds, name)))
        self._bit_by_bit = template.wide or bool(self._sampled)
        self._start_of_round = np.minimum(np.arange(template.rounds), 1)
        self.shared_seconds = sum(part.seconds for _, part in self._exact)

    def row_seconds(self, shots: int) -> float:
        """Estimate the time for one row's counts, once the probabilities are known."""
        return self._drawing_seconds(shots) + sum(
            len(clbits) * part.row_seconds(shots) for clbits, part in self._sampled
        )

    def _drawing_seconds(self, shots: int) -> float:
        template = self._template
        if self._bit_by_bit or self._leakage:
            return shots * template.register_bits * BIT_SECONDS
        return template.rounds * template.tiles * template.cells * CELL_SECONDS

    def counts(self, values: np.ndarray, shots: int, rng: np.random.Generator, runner: Runner) -> Counts:
        chances = [part.at(values, runner) for _, part in self._exact]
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
        for (all_clbits, _), found in zip(self._exact, chances, strict=True):
            for copy, clbits in enumerate(all_clbits.tolist()):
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
                leak(outcomes, width, self._leakage, rng)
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
        for (clbits, _), found in zip(self._exact, chances, strict=True):
            outcomes = draw_outcomes(np.moveaxis(found, 2, 0)[self._start_of_round], shots, rng)
            for bit, places in enumerate(clbits.T):
                bits[:, :, places] = outcomes >> bit & 1
        for clbits, part in self._sampled:
            bits[:, :, clbits] = part.bits(values, shots, int(rng.integers(2**63)), runner)
        return bits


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
