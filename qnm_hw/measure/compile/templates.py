"""From a logical circuit to a setup: tiled ISA templates for every noise scale and for calibration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter

from qnm_hw import limits
from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.budget.cost import QUICK_RULE_SECONDS, execution_seconds
from qnm_hw.measure.budget.margins import JOB_GATES, round_gates
from qnm_hw.measure.compile.anchors import anchors_for
from qnm_hw.measure.compile.chip import Chip
from qnm_hw.measure.compile.rounds import best_rounds, choose_rounds, measure_reset_qubits
from qnm_hw.measure.compile.routing import Wiring, route, translate, wiring_at
from qnm_hw.measure.compile.storage import Storage, reads_bit_strings
from qnm_hw.measure.compile.tiles import Place, place_tiles
from qnm_hw.physics.chip_memory import ChipMemory
from qnm_hw.spec import Measure
from qnm_hw.work import BIT_STRINGS, REGISTER, Setup, Template, in_rounds, parameter_name, to_qpy

if TYPE_CHECKING:
    from qnm_hw.measure.findings import CheckFindings

# A Bloch vector is spoiled by a leak of its own qubit or of a neighbour, not by any in the tile.
QUBITS_BEHIND_A_VECTOR = 3


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the tiles lie, and how their executions run. It turns the tiles' gates into templates."""

    places: Sequence[Place]  # the physical qubits of each tile
    read: Sequence[int]  # which of a tile's qubits gives each of its bits
    measure: Measure
    device: Device | None
    rounds: int = 1
    wide: bool = False  # whether bit strings are kept in place of histograms, however narrow a tile is

    @property
    def measured(self) -> list[list[int]]:
        return [[place[qubit] for qubit in self.read] for place in self.places]

    def template(self, tile_gates: Sequence[QuantumCircuit], scale: float | None) -> Template:
        """Put each tile's native gates, which act on its own qubits 0, 1, ..., in their place."""
        circuit = self._one_round(tile_gates)
        seconds = QUICK_RULE_SECONDS
        if self.device:
            seconds = self._seconds(circuit)
            if self.rounds > 1:
                seconds += (self.rounds - 1) * self._round_seconds(circuit)
        shape = len(self.places), len(self.read)
        return Template(
            to_qpy(circuit), scale, *shape, seconds, self.rounds, BIT_STRINGS if self.wide else None
        )

    def calibration(self) -> Template:
        """The template that prepares the measured qubits in 0 or in 1, as `CALIBRATION_VALUES` choose."""
        assert self.device
        gates = QuantumCircuit(len(self.places[0]))
        gates.sx(self.read)
        gates.rz(Parameter(parameter_name(0)), self.read)
        gates.sx(self.read)
        return self.template([translate(gates, frozenset(), self.device.target)] * len(self.places), None)

    def with_rounds(
        self, tile_gates: Sequence[QuantumCircuit], most: int, findings: CheckFindings | None
    ) -> Layout:
        """The layout with the rounds that the job asks for, or that suit these gates and this device."""
        assert self.device
        if self.measure.rounds == 1:
            return self
        circuit = self._one_round(tile_gates)
        each = self._round_seconds(circuit)
        gates = sum(round_gates(circuit, self.measure.twirls, scale) for scale in self.measure.zne_scales)
        gates += 6 * circuit.num_clbits  # the calibration template has six instructions for each bit
        leaking = len(self.places[0])
        if not self.measure.test.pairwise:
            leaking = min(leaking, QUBITS_BEHIND_A_VECTOR)
        wait, most = self._seconds(circuit) - each, min(most, int(JOB_GATES // gates))
        if findings and findings.leakage and findings.reset_error:
            most = min(most, findings.rounds)
            best = best_rounds(leaking, wait, each, most, findings.leakage.value, findings.reset_error.value)
        else:
            best = best_rounds(leaking, wait, each, most)
        return replace(self, rounds=choose_rounds(self.measure.rounds, self.device, best))

    def _one_round(self, tile_gates: Sequence[QuantumCircuit]) -> QuantumCircuit:
        width = self.device.target.num_qubits if self.device else max(self.places[-1]) + 1
        register = ClassicalRegister(len(self.read) * len(self.places), REGISTER)
        circuit = QuantumCircuit(QuantumRegister(width, "q"), register)
        for gates, place in zip(tile_gates, self.places, strict=True):
            circuit.compose(gates, place, inplace=True)
        # All tiles are read out together, as they are in the calibration.
        circuit.barrier([qubit for place in self.places for qubit in place])
        circuit.measure([qubit for qubits in self.measured for qubit in qubits], register)
        return circuit

    def _seconds(self, circuit: QuantumCircuit) -> float:
        assert self.device
        return execution_seconds(circuit, self.device, self.measure.rep_delay_us, self.measure.twirls)

    def _round_seconds(self, circuit: QuantumCircuit) -> float:
        """What each round after the first adds to an execution."""
        assert self.device
        two_rounds = in_rounds(circuit, 2, measure_reset_qubits(self.device.target))
        return self._seconds(two_rounds) - self._seconds(circuit)


def compile_setup(
    circuit: QuantumCircuit,
    measure: Measure,
    backend: str,
    simulated: bool,
    device: Device | None,
    rows: int = 1,
    memory: ChipMemory | None = None,
    findings: CheckFindings | None = None,
) -> Setup:
    """Route a circuit, choose its qubits, and fold it.

    Args:
        circuit: It ends in measurements, and names its parameters after columns.
        measure: The job's settings.
        backend: The name to record.
        simulated: Whether the counts will come from a simulation.
        device: The calibration to compile for; None for a simulator without noise.
        rows: How many rows of values its first run has, which decides how the counts are best stored.
        memory: What recent probes found. The tiles are chosen with it, and the setup names those probes.
        findings: Of the device's latest check. Automatic rounds and tiles follow them.

    Raises:
        InputError: The circuit or the settings do not fit the device.
    """
    if circuit.num_clbits > limits.MEASURED_QUBITS and not reads_bit_strings(measure):
        raise InputError(
            f"The circuit measures {circuit.num_clbits} qubits, and only the inversion test and the "
            f"projected kernel may measure more than {limits.MEASURED_QUBITS}. Use fewer system qubits, or "
            'overlap = "swap": it measures one.'
        )
    if device is None:
        return _ideal_setup(circuit, measure, backend)
    chip = Chip.of(device, measure.qubits)
    tile = route(circuit, chip)
    if memory:
        chip = chip.probed(device, memory, tile.gates.depth(lambda step: step.name == "cx"))
    gap = measure.tile_gap
    if findings and measure.tiles == "auto" and gap == Measure.model_fields["tile_gap"].default:
        gap = max(gap, findings.tile_gap)
    places = place_tiles(tile, chip, measure.tiles, gap, resets=measure.rounds != 1)
    wirings = [wiring_at(place, chip) for place in places]

    @cache
    def scaled(wiring: Wiring, scale: float) -> tuple[QuantumCircuit, float]:
        if scale == 1:
            return translate(tile.gates, wiring, device.target), 1.0
        from qnm_hw.measure.compile.folding import fold  # Mitiq and Cirq take seconds to load

        return fold(scaled(wiring, 1.0)[0], scale)

    layout = Layout(places, tile.measured, measure, device)
    storage = Storage(measure, rows, len(places), len(tile.measured))
    layout = layout.with_rounds([scaled(wiring, 1.0)[0] for wiring in wirings], storage.most_rounds, findings)
    layout = replace(layout, wide=storage.keeps_bit_strings(layout.rounds))
    templates = []
    for scale in measure.zne_scales:
        tile_gates, achieved = zip(*(scaled(wiring, scale) for wiring in wirings), strict=True)
        templates.append(layout.template(tile_gates, float(np.mean(achieved))))
    if len({template.scale for template in templates}) < len(templates):
        raise InputError(
            f"measure.zne_scales: the circuit is too short to tell {list(measure.zne_scales)} apart. "
            "Use odd integers, such as [1, 3, 5], or [1]."
        )
    # Where a test reads all qubits, a wrongly prepared one acts like a misread one, and is corrected as such.
    is_anchored = len(templates) > 1 and measure.test.pairwise and not measure.test.whole_register
    anchors = anchors_for(circuit) if is_anchored else None
    qubits = [list(place) for place in places]
    calibration = layout.calibration()
    if memory:
        calibration = replace(
            calibration, description={**(calibration.description or {}), "probes": memory.probes}
        )
    return Setup(backend, simulated, qubits, layout.measured, tuple(templates), calibration, anchors)


def _ideal_setup(circuit: QuantumCircuit, measure: Measure, backend: str) -> Setup:
    """Without gate or readout noise there is nothing to fold or to calibrate."""
    tile = route(circuit, None)
    size = tile.gates.num_qubits
    exact = backend == "exact"
    tiles = 1 if exact or measure.tiles == "auto" else measure.tiles
    rounds = 1 if exact or measure.rounds == "auto" else measure.rounds
    places = [tuple(range(k * size, (k + 1) * size)) for k in range(tiles)]
    layout = Layout(places, tile.measured, measure, None, rounds)
    template = layout.template([tile.gates] * tiles, 1.0)
    return Setup(backend, True, [list(place) for place in places], layout.measured, (template,), None)
