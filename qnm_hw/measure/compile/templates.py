"""From a logical circuit to a setup: tiled ISA templates for every noise scale and for calibration."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import rustworkx
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter

from qnm_hw import limits
from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.budget.cost import QUICK_RULE_SECONDS, execution_seconds
from qnm_hw.measure.compile.chip import Chip
from qnm_hw.measure.compile.routing import Tile, Wiring, route, translate, wiring_at
from qnm_hw.measure.compile.tiles import Place, place_tiles
from qnm_hw.spec import Measure
from qnm_hw.work import REGISTER, Setup, Template, parameter_name, to_qpy


def compile_setup(
    circuit: QuantumCircuit, measure: Measure, backend: str, simulated: bool, device: Device | None
) -> Setup:
    """`circuit` ends in measurements and names its parameters after columns."""
    if circuit.num_clbits > limits.MEASURED_QUBITS:
        raise InputError(
            f"The circuit measures {circuit.num_clbits} qubits, and the limit is {limits.MEASURED_QUBITS}. "
            'Use fewer system qubits, or overlap = "swap", which measures one.'
        )
    if simulated and circuit.num_qubits > (most := limits.NOISY_QUBITS if device else limits.IDEAL_QUBITS):
        raise InputError(
            f"The circuit has {circuit.num_qubits} qubits, and {backend} simulates at most {most}. "
            f"Use a smaller circuit; exact and aer take up to {limits.IDEAL_QUBITS} qubits."
        )
    if device is None:
        return _ideal_setup(circuit, measure, backend)
    chip = Chip.of(device.target)
    working = max(map(len, rustworkx.connected_components(chip.graph)))
    if working < circuit.num_qubits:
        raise InputError(
            f"measure.backend: the circuit needs {circuit.num_qubits} connected qubits, and {backend} has "
            f"{working} that work. Use a larger device, such as fake_fez."
        )
    tile = route(circuit, chip)
    places = place_tiles(tile, chip, measure.tiles, measure.tile_gap)
    native = cache(lambda wiring: translate(tile.gates, wiring, device.target))

    @cache
    def scaled(wiring: Wiring, scale: float) -> tuple[QuantumCircuit, float]:
        if scale == 1:
            return native(wiring), 1.0
        from qnm_hw.measure.compile.folding import fold

        return fold(native(wiring), scale)

    templates = []
    for scale in measure.zne_scales:
        copies, achieved = zip(*(scaled(wiring_at(place, chip), scale) for place in places), strict=True)
        templates.append(_side_by_side(copies, tile, places, float(np.mean(achieved)), device))
    if len({template.scale for template in templates}) < len(templates):
        raise InputError(
            f"measure.zne_scales: the circuit is too short to tell {list(measure.zne_scales)} apart. "
            "Use odd integers, such as [1, 3, 5], or [1]."
        )
    calibration = translate(_calibration_gates(tile), frozenset(), device.target)
    return _setup(
        backend, simulated, tile, places, templates,
        _side_by_side([calibration] * len(places), tile, places, None, device),
    )  # fmt: skip


def _ideal_setup(circuit: QuantumCircuit, measure: Measure, backend: str) -> Setup:
    """Without gate or readout noise there is nothing to fold or to calibrate."""
    tile = route(circuit, None)
    size = tile.gates.num_qubits
    count = 1 if measure.tiles == "auto" or backend == "exact" else measure.tiles
    places = [tuple(range(k * size, (k + 1) * size)) for k in range(count)]
    return _setup(
        backend, True, tile, places, [_side_by_side([tile.gates] * count, tile, places, 1.0, None)], None
    )


def _setup(
    backend: str, simulated: bool, tile: Tile, places: list[Place], templates: list[Template],
    calibration: Template | None,
) -> Setup:  # fmt: skip
    measured = [[place[qubit] for qubit in tile.measured] for place in places]
    return Setup(backend, simulated, list(map(list, places)), measured, tuple(templates), calibration)


def _calibration_gates(tile: Tile) -> QuantumCircuit:
    gates = QuantumCircuit(tile.gates.num_qubits)
    gates.sx(tile.measured)
    gates.rz(Parameter(parameter_name(0)), tile.measured)
    gates.sx(tile.measured)
    return gates


def _side_by_side(
    copies: Sequence[QuantumCircuit],
    tile: Tile,
    places: list[Place],
    scale: float | None,
    device: Device | None,
) -> Template:
    bits = len(tile.measured)
    width = device.target.num_qubits if device else max(places[-1]) + 1
    circuit = QuantumCircuit(QuantumRegister(width, "q"), ClassicalRegister(bits * len(places), REGISTER))
    for gates, place in zip(copies, places, strict=True):
        circuit.compose(gates, place, inplace=True)
    # All tiles are read out together, as they are in the calibration.
    circuit.barrier([qubit for place in places for qubit in place])
    circuit.measure([place[qubit] for place in places for qubit in tile.measured], circuit.clbits)
    seconds = execution_seconds(circuit, device) if device else QUICK_RULE_SECONDS
    return Template(to_qpy(circuit), scale, len(places), bits, seconds)
