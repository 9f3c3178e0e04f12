"""From single shots to `Counts`: a histogram for each tile and round, and the scatter between executions."""

from collections.abc import Iterable, Iterator

import numpy as np

from qnm_hw.work import Counts, Template, tile_bits

_AT_ONCE = 1 << 22  # bits or histogram cells of one block; it keeps the temporary arrays within about 50 MB


def counts_from_shots(bit_strings: np.ndarray, template: Template, twirls: int = 1) -> Counts:
    """Count packed shots, which the result keeps.

    Args:
        bit_strings: Shaped (rows, executions, bytes), as `BitArray.array` packs them.
        template: The circuit that gave them.
        twirls: How many twirls share each row's executions, one after the other.
    """
    rows, executions, _ = bit_strings.shape
    shots = executions // twirls
    counter = _Counter(template, rows, executions)
    for block in _row_blocks(template, rows, executions):
        by_twirl = bit_strings[block].reshape(-1, twirls, shots, bit_strings.shape[2]).swapaxes(0, 1)
        for twirl in by_twirl:
            counter.add_twirl(block, _outcomes(twirl, template))
    return counter.counts(twirls, bit_strings)


def counts_from_outcomes(outcomes: np.ndarray, template: Template) -> Counts:
    """Count a simulator's shots without packing them.

    Args:
        outcomes: The histogram cell of each shot, shaped (rounds, rows, tiles, executions).
        template: The circuit that gave them.
    """
    _, rows, _, executions = outcomes.shape
    counter = _Counter(template, rows, executions)
    for block in _row_blocks(template, rows, executions):
        counter.add_twirl(block, [outcomes[:, block]])
    return counter.counts(1, None)


def _row_blocks(template: Template, rows: int, executions: int) -> Iterator[slice]:
    row_size = template.rounds * template.tiles * max(executions * template.bits, template.cells)
    step = max(_AT_ONCE // row_size, 1)
    return (slice(start, start + step) for start in range(0, rows, step))


def _outcomes(bit_strings: np.ndarray, template: Template) -> Iterator[np.ndarray]:
    """The cell of each shot, shaped (rounds, rows, tiles, executions), for some executions at a time."""
    step = max(_AT_ONCE // (len(bit_strings) * template.register_bits), 1)
    kind = np.min_scalar_type(template.cells - 1)
    for start in range(0, bit_strings.shape[1], step):
        bits = tile_bits(bit_strings[:, start : start + step], template)
        if template.wide:
            cells = bits.sum(axis=-1, dtype=kind)
        else:
            cells = np.zeros(bits.shape[:-1], dtype=kind)
            for bit in range(template.bits):
                cells += bits[..., bit] * kind.type(1 << bit)
        yield np.ascontiguousarray(cells.transpose(2, 0, 3, 1))


class _Counter:
    """Running sums over the shots of one pub."""

    def __init__(self, template: Template, rows: int, executions: int) -> None:
        self._executions = executions
        shape = (template.rounds, rows, template.tiles, template.cells)
        self._by_round = np.zeros(shape, dtype=np.min_scalar_type(executions))
        # How many earlier rounds of the same execution and tile fell into a shot's cell, summed over shots.
        self._repeats = np.zeros((template.rounds, rows, template.cells))
        self._twirl_squares = 0.0

    def add_twirl(self, rows: slice, parts: Iterable[np.ndarray]) -> None:
        """Count the outcomes of one twirl of these rows, which come in several `parts`."""
        by_round, repeats = self._by_round[:, rows], self._repeats[:, rows]
        shape = by_round.shape[1:]
        first_cell = np.arange(0, by_round[0].size, shape[2]).reshape(*shape[:2], 1)
        twirl = np.zeros(shape)
        for outcomes in parts:
            for number, outcome in enumerate(outcomes):
                cells = (first_cell + outcome).ravel()
                found = np.bincount(cells, minlength=twirl.size).reshape(shape)
                by_round[number] += found.astype(by_round.dtype)
                twirl += found
                if number:
                    earlier = (outcomes[:number] == outcome).view(np.uint8).sum(axis=0, dtype=np.uint8)
                    repeats[number] += np.bincount(cells, earlier.ravel(), twirl.size).reshape(shape).sum(1)
        self._twirl_squares += float(np.vdot(twirl, twirl))

    def counts(self, twirls: int, bit_strings: np.ndarray | None) -> Counts:
        rounds = len(self._by_round)
        total = np.zeros(self._by_round.shape[1:], dtype=np.min_scalar_type(rounds * self._executions))
        scatter = np.zeros(self._repeats.shape)
        squares = np.zeros(scatter.shape[1:])
        for number, histograms in enumerate(self._by_round):
            total += histograms
            # A count that goes from n to n + 1 adds 2n + 1 to its square.
            squares += 2 * self._repeats[number] + histograms.sum(axis=1)
            scatter[number] = squares - np.einsum("rtc,rtc->rc", total, total, dtype=float) / self._executions
        dispersion = self._twirl_dispersion(total, float(scatter[-1].sum()), twirls)
        if rounds == 1:
            return Counts(total, bit_strings, dispersion)
        return Counts(total, bit_strings, dispersion, self._by_round, scatter.astype(np.float32))

    def _twirl_dispersion(self, total: np.ndarray, scatter: float, twirls: int) -> float:
        """Give the variance between twirls over the variance that shot noise alone would give."""
        if twirls == 1 or scatter <= 0:
            return 1.0
        total_squares = float(np.einsum("rtc,rtc->", total, total, dtype=float))
        observed = (self._twirl_squares - total_squares / twirls) / (twirls - 1)
        expected = self._executions / twirls * scatter / (self._executions - 1)
        return max(1.0, observed / expected)
