"""Choose where the copies of a tile go, from the device's calibration."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Literal

import numpy as np
import rustworkx

from qnm_hw.errors import InputError
from qnm_hw.measure.compile.chip import Chip
from qnm_hw.measure.compile.routing import Tile

Place = tuple[int, ...]
# These bound the search to about a second: the qubits of all places tried, its steps, and the places kept.
EMBEDDED_QUBITS, SEARCH_STEPS, CANDIDATES = 250_000, 5_000_000, 1_500
# A larger tile has few copies, so its qubits need not lie side by side.
COMPACT_QUBITS = 14
# Such a tile is tried on the best half of the couplers, then on the best 70%, and so on.
COUPLER_SHARES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 1.0)
# "auto" takes a place whose loss is at most SLACK above FACTOR times the best place's.
FACTOR, SLACK = 2.0, 0.2


def place_tiles(tile: Tile, chip: Chip, count: int | Literal["auto"], gap: int, resets: bool) -> list[Place]:
    """Choose places with at least `gap` idle qubits between any two, the best first.

    With `resets`, the readout of every qubit counts, since a reset is a measurement and a flip.
    """
    places, losses = _candidates(tile, chip, resets)
    if count == 1:
        return [tuple(places[0].tolist())]
    if count == "auto":
        places, losses = (array[losses <= FACTOR * losses[0] + SLACK] for array in (places, losses))
    occupied = np.zeros((len(places), len(chip.distance)), dtype=np.float32)
    np.put_along_axis(occupied, places, 1, axis=1)
    clash = occupied @ (chip.distance <= gap).astype(np.float32) @ occupied.T > 0
    worth = np.exp(-2 * (losses - losses[0]))  # information goes with the square of the signal
    packings = [_pack(clash, worth, crowding) for crowding in (0, 0.5, 1, 2)]
    if count != "auto":
        most = max(map(len, packings))
        if most < count:
            raise InputError(
                f"measure.tiles: {count} tiles of {places.shape[1]} qubits do not fit in {chip.name} with "
                f'tile_gap = {gap}. Use at most {most}, or tiles = "auto".'
            )
        packings = [packing[:count] for packing in packings if len(packing) >= count]
    best = max(packings, key=lambda packing: worth[packing].sum())
    return [tuple(place) for place in places[best].tolist()]


def _pack(clash: np.ndarray, worth: np.ndarray, crowding: float) -> list[int]:
    """A greedy independent set. `crowding` is how much to prefer places that block few others."""
    free = np.ones(len(worth), dtype=bool)
    blocked = clash @ worth
    chosen = []
    while free.any():
        pick = int(np.argmax(np.where(free, worth / np.maximum(blocked, 1e-12) ** crowding, -1)))
        chosen.append(pick)
        lost = free & clash[pick]
        free &= ~lost
        blocked -= clash[:, lost] @ worth[lost]
    return sorted(chosen)


def _candidates(tile: Tile, chip: Chip, resets: bool) -> tuple[np.ndarray, np.ndarray]:
    """Every set of qubits that can hold the tile, in its best orientation, sorted by loss."""
    size = tile.gates.num_qubits
    single, double = np.zeros(size), np.zeros((size, size))
    for step in tile.gates.data:
        qubits = sorted(tile.gates.find_bit(qubit).index for qubit in step.qubits)
        if step.name == "cx":
            double[qubits[0], qubits[1]] += 1
        elif step.name in ("sx", "x"):
            single[qubits[0]] += 1
    first, second = np.nonzero(double)
    shape = rustworkx.PyGraph()
    shape.add_nodes_from(range(size))
    shape.add_edges_from_no_data(list(zip(first.tolist(), second.tolist(), strict=True)))
    places = np.array([tile.home, *_embeddings(shape, chip)])
    losses = (
        (chip.gate_loss[places] * np.maximum(single, 1)).sum(axis=1)
        + (chip.coupler_loss[places[:, first], places[:, second]] * double[first, second]).sum(axis=1)
        + chip.idle_loss[places].sum(axis=1)
        + chip.readout_loss[places[:, list(tile.measured)]].sum(axis=1)
    )
    if resets:
        losses += chip.readout_loss[places].sum(axis=1) / 2  # a flip costs its chance, not twice that
    order = np.argsort(losses, kind="stable")[: np.isfinite(losses).sum()]
    if not len(order):
        raise InputError(
            f"No working qubits of {chip.name} can hold the circuit. Use others, or another device."
        )
    _, distinct = np.unique(np.sort(places[order], axis=1), axis=0, return_index=True)
    order = order[np.sort(distinct)][:CANDIDATES]
    return places[order], losses[order]


def _embeddings(shape: rustworkx.PyGraph, chip: Chip) -> Iterator[list[int]]:
    """Places on the chip whose couplers join all the qubits that `shape` joins."""
    size = shape.num_nodes()
    if size > COMPACT_QUBITS:
        yield from _large_embeddings(shape, chip)
        return
    # Chaining a tile's separate parts keeps them side by side and the search small.
    ends = [sorted(sorted(part), key=shape.degree) for part in rustworkx.connected_components(shape)]
    shape.add_edges_from_no_data([(a[min(1, len(a) - 1)], b[0]) for a, b in pairwise(ends)])
    found = rustworkx.vf2_mapping(chip.graph, shape, subgraph=True, induced=False, call_limit=SEARCH_STEPS)
    for mapping in islice(found, EMBEDDED_QUBITS // size):
        yield sorted(mapping.keys(), key=mapping.__getitem__)


def _large_embeddings(shape: rustworkx.PyGraph, chip: Chip) -> Iterator[list[int]]:
    """The search cannot try all places of a large tile, so it runs on the better couplers first.

    A qubit that no gate joins to another takes the best one that is free.
    """
    size = shape.num_nodes()
    lone = [qubit for qubit in range(size) if not shape.degree(qubit)]
    shape.remove_nodes_from(lone)
    qubit_loss = chip.gate_loss + chip.readout_loss + chip.idle_loss
    best_first = np.argsort(qubit_loss, kind="stable").tolist()
    if len(lone) == size:
        yield from (best_first[start : start + size] for start in range(0, len(best_first) - size + 1, size))
        return
    couplers = sorted(
        chip.graph.edge_list(), key=lambda pair: chip.coupler_loss[pair] + qubit_loss[list(pair)].mean()
    )
    for share in COUPLER_SHARES:
        graph = chip.graph.copy()
        graph.remove_edges_from(couplers[round(share * len(couplers)) :])
        steps = SEARCH_STEPS // len(COUPLER_SHARES)
        found = rustworkx.vf2_mapping(graph, shape, subgraph=True, induced=False, call_limit=steps)
        for mapping in islice(found, EMBEDDED_QUBITS // size // len(COUPLER_SHARES)):
            place = {own: physical for physical, own in mapping.items()}
            place.update(zip(lone, (qubit for qubit in best_first if qubit not in mapping), strict=False))
            yield [place[qubit] for qubit in range(size)]
