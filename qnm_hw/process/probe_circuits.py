"""The probe's circuits: Ramsey experiments on many idle qubits at once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import lcm
from typing import TYPE_CHECKING

import numpy as np

from qnm_hw import limits
from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.offline.calibration import Calibration
from qnm_hw.spec import Measure
from qnm_hw.text import listed
from qnm_hw.work import Setup, parameter_name

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

# A turn about Z costs nothing and commutes with the wait, so one angle sets both the preparation and the
# basis. Opposite preparations cancel the readout's bias.
SETTINGS = {np.pi: ("+", "X"), 0.0: ("-", "X"), np.pi / 2: ("+", "Y"), 3 * np.pi / 2: ("-", "Y")}
NEIGHBOUR_STATES = {"0": "0", "zero": "0", "+": "+", "plus": "+"}
# The beats seen on IBM's qubits first reach zero between 15 and 130 µs, which these delays resolve.
WINDOW_US, TIMES = 150.0, 50
_FEWEST_TIMES = 8
_LONGEST_WINDOW_US = 10_000.0  # far beyond any transmon's T2


@dataclass(frozen=True)
class ProbeDesign:
    """The delays of a probe, and the state in which the neighbours of a probed qubit wait."""

    window_us: float | None  # None is `WINDOW_US`, or less where the calibration's ZZ makes fast beats
    times: int
    neighbours: str  # "0" or "+"

    def __post_init__(self) -> None:
        if self.window_us is not None and not 0 < self.window_us <= _LONGEST_WINDOW_US:
            raise InputError(
                f"--window-us is {self.window_us:g}. Give the longest delay, up to {_LONGEST_WINDOW_US:,.0f}."
            )
        if not _FEWEST_TIMES <= self.times <= limits.PROBE_TIMES:
            raise InputError(f"--times is {self.times}. Use {_FEWEST_TIMES} to {limits.PROBE_TIMES} delays.")
        if self.neighbours not in NEIGHBOUR_STATES.values():
            raise InputError(f"--neighbours is {self.neighbours!r}. Use 0 or +.")

    def compile(
        self, _circuit: QuantumCircuit, measure: Measure, backend: str, simulated: bool, device: Device | None
    ) -> Setup:
        """Make a template for each delay and each group of qubits. Every qubit is a tile."""
        from qiskit import QuantumCircuit

        from qnm_hw.measure.compile.templates import Layout

        if device is None or not {"sx", "delay"} <= set(device.target.operation_names):
            raise InputError(f"{backend} has no qubits that can be left idle. Use fake_fez, or a device.")
        working = _working_qubits(device)
        probed = list(measure.qubits or working)
        if absent := sorted(set(probed) - set(working)):
            raise InputError(
                f"--qubits: {backend} has no working qubit {listed(list(map(str, absent)))}. "
                f"Its qubits run from 0 to {device.target.num_qubits - 1}."
            )
        couplers = device.configuration.get("coupling_map") or []
        if self.neighbours == "+":
            near = {qubit for pair in couplers if set(pair) & set(probed) for qubit in pair}
            groups, qubits = [set(probed)], sorted(near.union(probed).intersection(working))
        else:
            groups, qubits = _apart(probed, couplers), probed

        layout, templates = Layout([(qubit,) for qubit in qubits], [0], measure, device), []
        for delay in self._delays(device, probed):
            ramsey = ramsey_circuit(delay)
            other = _waiting(delay) if self.neighbours == "+" else QuantumCircuit(1)
            for group in groups:
                template = layout.template([ramsey if q in group else other for q in qubits], 1.0)
                description = {"sequence": "ramsey", "delay_dt": delay, "qubits": sorted(group)}
                templates.append(replace(template, description=description))
        tiles = [[qubit] for qubit in qubits]
        return Setup(backend, simulated, tiles, tiles, tuple(templates), layout.calibration())

    def _delays(self, device: Device, probed: list[int]) -> list[int]:
        """Equal steps in units of dt, on the grid that the control electronics allow."""
        target, window_us = device.target, self.window_us or WINDOW_US
        if self.window_us is None and self.neighbours == "+":
            # A qubit's fastest beat is the sum of its couplings. Nine in ten get four times to a period.
            hertz = np.quantile(np.abs(Calibration.of(device).zz[probed]).sum(axis=1), 0.9)
            window_us = min(window_us, 1e6 * (self.times - 1) / 4 / max(hertz, 1.0))
        grid = lcm(target.granularity, target.pulse_alignment, target.acquire_alignment)
        step = grid * round(window_us * 1e-6 / (self.times - 1) / target.dt / grid)
        if step < max(target.min_length, 1):
            raise InputError(
                f"--window-us: {self.times} delays do not fit into {window_us:g} µs on {device.name}. "
                "Use a longer window."
            )
        return [step * k for k in range(self.times)]


def ramsey_circuit(delay: int) -> QuantumCircuit:
    """Put one qubit on the equator, wait for `delay` units of dt, and turn a chosen axis back to Z."""
    from qiskit.circuit import Parameter

    circuit = _waiting(delay)
    circuit.rz(Parameter(parameter_name(0)), 0)
    circuit.sx(0)
    return circuit


def _waiting(delay: int) -> QuantumCircuit:
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(1)
    circuit.sx(0)
    if delay:
        circuit.delay(delay, 0, unit="dt")
    return circuit


def _working_qubits(device: Device) -> list[int]:
    """The target leaves out what the device reports as faulty."""
    target = device.target
    return [
        qubit
        for qubit in range(target.num_qubits)
        if all(target.instruction_supported(name, (qubit,)) for name in ("sx", "rz", "delay", "measure"))
    ]


def _apart(qubits: list[int], couplers: list[list[int]]) -> list[set[int]]:
    """Few groups, in none of which two qubits are coupled. IBM's lattices take two."""
    import rustworkx

    graph = rustworkx.PyGraph(multigraph=False)
    node = dict(zip(qubits, graph.add_nodes_from(qubits), strict=True))
    graph.add_edges_from_no_data([(node[a], node[b]) for a, b in couplers if a in node and b in node])
    colours = rustworkx.two_color(graph) or rustworkx.graph_greedy_color(graph)
    return [{q for q in qubits if colours[node[q]] == colour} for colour in sorted(set(colours.values()))]
