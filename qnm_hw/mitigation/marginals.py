"""Estimate ⟨Z⟩ of each measured qubit by itself, on tiles of any width.

The counts are cut into those of single qubits, and each goes through `estimate`. So every mitigation applies,
and a bad qubit costs its own tile that qubit alone.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from qnm_hw.mitigation.estimates import Estimate, Estimates, estimate
from qnm_hw.mitigation.methods import RAW
from qnm_hw.mitigation.readout import Readout
from qnm_hw.mitigation.screening import Screening
from qnm_hw.work import Counts, Measured, Setup, Template, tile_bits

Z = np.array([1.0, -1.0])
MOST_NOTES = 5  # a whole chip could give hundreds
_BITS_AT_ONCE = 1 << 23


def estimate_marginals(
    setup: Setup,
    pieces: Callable[[], Iterable[Measured]],
    rows: np.ndarray,
    extrapolation: str = "linear",
    screening: Screening | None = None,
) -> Estimates:
    """Estimate each qubit's ⟨Z⟩, in arrays shaped (rows, qubits). The arguments are those of `estimate`."""
    templates = [*setup.templates, *filter(None, [setup.calibration])]
    one_bit = {template: replace(template, bits=1, description=None) for template in templates}
    cut = [
        {
            one_bit[template]: (values, _by_qubit(template, counts))
            for template, (values, counts) in piece.items()
        }
        for piece in pieces()
    ]

    def of_qubit(bit: int) -> Estimates:
        qubits = [[tile[bit]] for tile in setup.measured]
        alone = replace(
            setup,
            qubits=qubits,
            measured=qubits,
            templates=tuple(one_bit[template] for template in setup.templates),
            calibration=setup.calibration and one_bit[setup.calibration],
        )
        own = [
            {template: (values, counts[bit]) for template, (values, counts) in piece.items()} for piece in cut
        ]
        return estimate(alone, lambda: own, rows, Z, extrapolation, screening and screening.by_qubit[bit])

    return join_qubits([of_qubit(bit) for bit in range(setup.templates[0].bits)])


def join_qubits(qubits: Sequence[Estimates]) -> Estimates:
    """Join the estimates of single qubits into columns. One whose readout failed keeps its raw values."""
    fullest = max(qubits, key=lambda found: len(found.by_mitigation))
    sound = [len(found.by_mitigation) == len(fullest.by_mitigation) for found in qubits]

    def columns(pick: Callable[[Estimates], Estimate]) -> Estimate:
        terms = [
            pick(found) if is_sound else found[RAW.name]
            for found, is_sound in zip(qubits, sound, strict=True)
        ]
        return Estimate.joined(terms, np.column_stack)

    notes = [f"Qubit {number}: {note}" for number, found in enumerate(qubits) for note in found.notes]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"There are {len(notes) - MOST_NOTES} more such notes on single qubits."]
    screenings = tuple(found.screening for found in qubits)
    rejected = {
        tile: reason
        for tile, reason in screenings[0].rejected_tiles.items()
        if all(tile in screening.rejected_tiles for screening in screenings)
    }
    readouts = [found.readout for found in qubits if found.readout]
    return replace(
        fullest,
        by_mitigation={name: columns(itemgetter(name)) for name in fullest.by_mitigation},
        by_scale=[columns(partial(_at_scale, number)) for number in range(len(fullest.by_scale))],
        readout=_joined(readouts) if readouts else None,
        screening=Screening(rejected, max(screening.rounds for screening in screenings), by_qubit=screenings),
        notes=notes,
    )


def _at_scale(number: int, found: Estimates) -> Estimate:
    return found.by_scale[number]


def _joined(readouts: Sequence[Readout]) -> Readout:
    """Join single qubits' calibrations, rescaled to one number of shots: they may keep different rounds."""
    shots = readouts[0].shots
    return Readout(np.concatenate([readout.errors * shots for readout in readouts], axis=1), shots)


def _by_qubit(template: Template, counts: Counts) -> list[Counts]:
    """Give the counts of each of a tile's bits."""
    if template.bits == 1:
        return [counts]
    by_round = counts.histograms[None] if counts.by_round is None else counts.by_round
    scatter = None
    if template.wide:
        ones, scatter = _from_bit_strings(template, counts)
    else:
        is_one = (np.arange(template.cells)[:, None] >> np.arange(template.bits) & 1).astype(float)
        ones = np.array([histograms @ is_one for histograms in by_round])
    shots = by_round.sum(axis=-1, dtype=float)
    found = []
    for bit in range(template.bits):
        own = np.stack([shots - ones[..., bit], ones[..., bit]], axis=-1)
        own = own if counts.exact else own.astype(np.int32)
        if template.rounds == 1:
            found.append(Counts(own[0], None, counts.dispersion))
        else:
            both = None if scatter is None else scatter[..., [bit, bit]]
            found.append(Counts(own.sum(axis=0), None, counts.dispersion, own, both))
    return found


def _from_bit_strings(template: Template, counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """Count each bit's ones, shaped (rounds, rows, tiles, bits), and work out its `Counts.scatter`."""
    assert counts.bit_strings is not None
    rows, executions, _ = counts.bit_strings.shape
    ones = np.empty((rows, template.rounds, template.tiles, template.bits))
    squares = np.empty((rows, template.rounds, template.bits))
    step = max(_BITS_AT_ONCE // (executions * template.register_bits), 1)
    for start in range(0, rows, step):
        block = slice(start, start + step)
        bits = tile_bits(counts.bit_strings[block], template)
        ones[block] = bits.sum(axis=1, dtype=np.uint32)
        so_far = np.zeros(bits[:, :, 0].shape, dtype=np.uint16)
        for number in range(template.rounds):
            so_far += bits[:, :, number]
            squares[block, number] = np.square(so_far).sum(axis=1, dtype=np.uint64).sum(axis=1)
    scatter = squares - np.square(ones.cumsum(axis=1)).sum(axis=2) / executions
    return ones.swapaxes(0, 1), scatter.swapaxes(0, 1)
