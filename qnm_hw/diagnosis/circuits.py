"""The probe's circuits: Ramsey, echo, decay and ZZ experiments on many idle qubits at once.

Every qubit is a tile. A template's description gives its `sequence`, its whole wait as `delay_dt`, and the
`qubits` that it probes. For ZZ, `flipped` gives the neighbour of each of those. All other qubits rest in |0>.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from math import lcm
from typing import TYPE_CHECKING, Any

import numpy as np
import rustworkx
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.compile.templates import Layout
from qnm_hw.measure.offline.calibration import Calibration
from qnm_hw.spec import Measure, Probe
from qnm_hw.spec.probe import WINDOW_US
from qnm_hw.text import listed
from qnm_hw.work import Setup, parameter_name

if TYPE_CHECKING:
    from qiskit.transpiler import Target

Graph = Mapping[int, set[int]]  # each qubit's neighbours
_ANGLE = Parameter(parameter_name(0))
_GOLDEN = (5**0.5 - 1) / 2  # its multiples never repeat, so no frequency looks the same at every delay
# As multiples of the window. Echoes and decays last longer than Ramsey curves do.
_ECHO_WAITS = (0.08, 0.2, 0.36, 0.56, 0.8, 1.1, 1.5, 2.0)
_LATE_DECAY_WAITS = (1.4, 2.0)
_DECAY_WAITS = 13  # the decay also takes about this many of the Ramsey waits
# The short waits tell ZZ values of up to 400 kHz apart, and the long ones resolve 0.2 kHz.
_ZZ_WAITS_US = (2.4, 6.6, 16, 29, 40, 49, 57, 66, 74, 83, 93, 104, 117, 134)


def compile_probe(
    probe: Probe,
    _circuit: QuantumCircuit,
    measure: Measure,
    name: str,
    simulated: bool,
    device: Device | None,
) -> Setup:
    """Make a template for each sequence, each of its waits, and each group of qubits that can share it."""
    if device is None or not {"sx", "x", "delay"} <= set(device.target.operation_names):
        raise InputError(f"{name} has no qubits that can be left idle. Use fake_fez, or a device.")
    chip = _working_qubits(device)
    probed = set(measure.qubits or chip)
    if absent := sorted(probed - chip.keys()):
        raise InputError(
            f"qubits: {name} has no working qubit {listed(absent)}. "
            f"Its qubits run from 0 to {device.target.num_qubits - 1}."
        )
    # A neighbour in |+> acts through its ZZ and its decay, so those are measured too.
    used = probed.union(*(chip[qubit] for qubit in probed)) if probe.neighbours == "+" else probed
    graph = {qubit: chip[qubit] & used for qubit in sorted(used)}
    layout = Layout([(qubit,) for qubit in graph], [0], measure, device)
    templates, groups = [], _independent_sets(graph)

    def add(
        sequence: str, wait: int, qubits: Collection[int], others: Mapping[int, QuantumCircuit], **more: Any
    ) -> None:
        gates = dict(others) | dict.fromkeys(qubits, sequence_circuit(sequence, wait))
        resting = QuantumCircuit(1)
        template = layout.template([gates.get(qubit, resting) for qubit in graph], 1.0)
        description = {"sequence": sequence, "delay_dt": wait, "qubits": sorted(qubits), **more}
        templates.append(replace(template, description=description))

    window_us, ramsey = probe.window_us or WINDOW_US, _ramsey_waits(probe, device, probed)
    for wait in ramsey:
        if probe.neighbours == "+":
            add("ramsey", wait, probed, dict.fromkeys(graph, sequence_circuit("ramsey", wait)))
        else:
            for group in groups:
                add("ramsey", wait, group, {})
    # The readout calibration is the decay's first point.
    late = _in_dt(device.target, window_us * np.array(_LATE_DECAY_WAITS))
    decay = ramsey[1 :: max(len(ramsey) // _DECAY_WAITS, 1)] + late
    echo = _in_dt(device.target, window_us * np.array(_ECHO_WAITS))
    for sequence, waits in (("decay", decay), ("echo", echo)):
        for wait in waits:
            for group in groups:
                add(sequence, wait, group, {})
    for pairs in _zz_passes(graph, groups):
        flipped = [pairs[qubit] for qubit in sorted(pairs)]
        for wait in _in_dt(device.target, _ZZ_WAITS_US):
            add("zz", wait, pairs, dict.fromkeys(flipped, _flip(wait)), flipped=flipped)

    tiles = [[qubit] for qubit in graph]
    return Setup(name, simulated, tiles, tiles, tuple(templates), layout.calibration())


def sequence_circuit(sequence: str, wait: int) -> QuantumCircuit:
    """One qubit's gates for a wait of that many dt. The angle chooses what is measured; see `SETTINGS`."""
    circuit = QuantumCircuit(1)
    if sequence == "decay":
        circuit.x(0)
        circuit.delay(wait, 0, unit="dt")
        circuit.rz(_ANGLE, 0)  # it changes nothing, but every template takes the same rows
        return circuit
    circuit.sx(0)
    if sequence != "ramsey":
        # The state lies along the axis of the π pulse, where that pulse's errors matter least.
        circuit.rz(np.pi / 2, 0)
        circuit.compose(_flip(wait), inplace=True)
        circuit.rz(-np.pi / 2, 0)
    elif wait:
        circuit.delay(wait, 0, unit="dt")
    circuit.rz(_ANGLE, 0)
    circuit.sx(0)
    return circuit


def _flip(wait: int) -> QuantumCircuit:
    circuit = QuantumCircuit(1)
    circuit.delay(wait // 2, 0, unit="dt")
    circuit.x(0)
    circuit.delay(wait // 2, 0, unit="dt")
    return circuit


def _ramsey_waits(probe: Probe, device: Device, probed: set[int]) -> list[int]:
    """Uneven waits from 0 to the window, closer together at first, where a short coherence lives."""
    window_us, steps = probe.window_us or WINDOW_US, probe.times - 1
    if probe.window_us is None and probe.neighbours == "+":
        # A qubit's fastest beat is the sum of its couplings. Nine in ten get four times to a period.
        hertz = np.quantile(np.abs(Calibration.of(device).zz[sorted(probed)]).sum(axis=1), 0.9)
        window_us = min(window_us, 1e6 * steps / 4 / max(hertz, 1.0))
    places = np.arange(1.0, probe.times)
    places[:-1] += 0.6 * (places[:-1] * _GOLDEN % 1 - 0.5)
    waits = _in_dt(device.target, window_us * (places / steps) ** 1.3)
    if len(waits) < steps:
        raise InputError(
            f"window_us: {probe.times} delays do not fit into {window_us:g} µs on {device.name}. "
            "Use a longer window."
        )
    return [0, *waits]


def _in_dt(target: Target, waits_us: Iterable[float]) -> list[int]:
    """The distinct waits whose halves lie on the grid that the control electronics allow."""
    grid = 2 * lcm(target.granularity, target.pulse_alignment, target.acquire_alignment)
    waits = {grid * round(wait * 1e-6 / target.dt / grid) for wait in waits_us}
    return sorted(wait for wait in waits if wait >= 2 * max(target.min_length, 1))


def _working_qubits(device: Device) -> dict[int, set[int]]:
    """Each qubit with its neighbours. The target leaves out what the device reports as faulty."""
    target, needed = device.target, ("sx", "x", "rz", "delay", "measure")
    graph: dict[int, set[int]] = {
        qubit: set()
        for qubit in range(target.num_qubits)
        if all(target.instruction_supported(name, (qubit,)) for name in needed)
    }
    for a, b in device.configuration.get("coupling_map") or []:
        if a in graph and b in graph:
            graph[a].add(b)
            graph[b].add(a)
    return graph


def _independent_sets(neighbours: Graph) -> list[set[int]]:
    """Few groups, in none of which two members are neighbours. IBM's lattices take two."""
    graph = rustworkx.PyGraph(multigraph=False)
    node = dict(zip(neighbours, graph.add_nodes_from(list(neighbours)), strict=True))
    graph.add_edges_from_no_data([(node[a], node[b]) for a in neighbours for b in sorted(neighbours[a])])
    colours = rustworkx.two_color(graph) or rustworkx.graph_greedy_color(graph)
    return [{q for q in neighbours if colours[node[q]] == colour} for colour in sorted(set(colours.values()))]


def _zz_passes(graph: Graph, groups: list[set[int]]) -> Iterator[dict[int, int]]:
    """Cover every coupler once. A pass gives each echoed qubit its one flipped neighbour.

    The qubits with the fewest neighbours are echoed, so a heavy-hexagon lattice takes two passes.
    """
    done: set[int] = set()
    for echoed in sorted(groups, key=lambda group: max(len(graph[qubit]) for qubit in group)):
        rivals: dict[int, set[int]] = {
            other: set() for q in sorted(echoed) for other in sorted(graph[q] - done)
        }
        for qubit in echoed:
            for a, b in combinations(graph[qubit] & rivals.keys(), 2):
                rivals[a].add(b)
                rivals[b].add(a)
        for flipped in _independent_sets(rivals):
            yield {qubit: other for qubit in echoed for other in graph[qubit] & flipped}
        done |= echoed
