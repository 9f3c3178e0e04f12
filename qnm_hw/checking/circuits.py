"""The check's circuits. All run in rounds, on the tiles that an inversion test would get.

Each template's description has a "role", by which `measure.findings` reads the counts:

lone      Prepares each qubit by itself: in 1, which tests the resets, or on the equator, which shows leakage.
together  The inversion test on all tiles.
apart     The same on some "tiles" that lie far apart, while the others rest.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.compile.chip import Chip
from qnm_hw.measure.compile.rounds import MOST_AUTO_ROUNDS, choose_rounds
from qnm_hw.measure.compile.routing import route, translate, wiring_at
from qnm_hw.measure.compile.templates import Layout
from qnm_hw.measure.compile.tiles import Place, place_tiles
from qnm_hw.measure.findings import EQUATOR, ONE
from qnm_hw.physics.channel_states import channel_family
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.spec import Measure
from qnm_hw.work import Setup

# The first angle also prepares the lone qubits. An overlap of 1 shows random errors best, and one of about
# a half shows coherent ones.
ROWS = np.array([[ONE, 0.0], [EQUATOR, 3.8]])
GROUPS = 4  # enough to keep neighbours apart on IBM's lattices


def overlap_circuit(measure: Measure) -> QuantumCircuit:
    """The example job's circuit."""
    return measure.test.circuit(channel_family(CHANNELS["amplitude_damping"], with_environment=True))


def compile_check(
    circuit: QuantumCircuit, measure: Measure, backend: str, simulated: bool, device: Device | None
) -> Setup:
    """Make the templates of a check."""
    if device is None:
        raise InputError(f"{backend} has no qubits to check. Use a device, or a model such as fake_fez.")
    chip = Chip.of(device, measure.qubits)
    tile = route(circuit, chip)
    places = place_tiles(tile, chip, "auto", measure.tile_gap, resets=True)
    wirings = [wiring_at(place, chip) for place in places]
    native = {wiring: translate(tile.gates, wiring, device.target) for wiring in set(wirings)}
    running, resting = [native[wiring] for wiring in wirings], QuantumCircuit(tile.gates.num_qubits)

    layout = Layout(places, tile.measured, measure, device)
    first_round = layout.template(running, 1.0).seconds
    layout = replace(layout, rounds=choose_rounds("auto", device, MOST_AUTO_ROUNDS))
    about = {"role": "together", "tile_gap": measure.tile_gap, "first_round_seconds": first_round}
    templates = [
        replace(layout.calibration(), scale=1.0, description={"role": "lone"}),
        replace(layout.template(running, 1.0), description=about),
    ]
    for group in _far_apart(places, chip):
        gates = [own if number in group else resting for number, own in enumerate(running)]
        templates.append(replace(layout.template(gates, 1.0), description={"role": "apart", "tiles": group}))
    qubits = [list(place) for place in places]
    calibration = layout.calibration() if layout.rounds > 1 else None  # only the reset error needs it
    return Setup(backend, simulated, qubits, layout.measured, tuple(templates), calibration)


def _far_apart(places: Sequence[Place], chip: Chip) -> list[list[int]]:
    """Put each tile into the group whose nearest member is the farthest from it."""
    distance = np.array([[chip.distance[np.ix_(a, b)].min() for a in places] for b in places])
    groups: list[list[int]] = [[] for _ in range(min(GROUPS, len(places)))]
    for tile in np.argsort([min(place) for place in places]).tolist():
        room = [distance[tile, group].min(initial=np.inf) for group in groups]
        groups[int(np.argmax(room))].append(tile)
    return groups
