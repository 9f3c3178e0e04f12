"""Drawings of the circuits that are measured."""

from collections.abc import Mapping, Sequence
from string import ascii_lowercase

import numpy as np
from matplotlib.axes import Axes
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Gate

from qnm_hw.physics.channel_states import channel_circuit
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.physics.overlap_tests.base import OverlapTest
from qnm_hw.physics.states import StateFamily, with_columns
from qnm_hw.report.plotting import WIDTH, Plot
from qnm_hw.report.roles import qubit_roles

WIRE_INCHES = 0.38
TITLE_INCHES = 0.35
LAYOUT = (("inversion", "bell"), ("swap",), ("ancilla",))  # the rows of Figure 1


def channels_figure() -> Plot:
    """Draw Figure 2: the circuit of each channel."""
    row = {
        name.replace("_", " ").capitalize(): _on_wires(channel_circuit(channel))
        for name, channel in CHANNELS.items()
    }
    return _drawn([row], WIDTH * 0.7)


def overlap_tests_figure() -> Plot:
    """Draw Figure 1: the circuit of each of the paper's overlap tests."""
    rows = [[OVERLAP_TESTS[name] for name in row] for row in LAYOUT]
    return _drawn([{f"{test.title} test": _overlap_test(test) for test in row} for row in rows], WIDTH)


def _overlap_test(test: OverlapTest) -> QuantumCircuit:
    """Build the test around a box, U, that stands for either channel."""
    box = QuantumCircuit(2)
    box.append(with_columns(channel_circuit(CHANNELS["phase_damping"])).to_gate(), [0, 1])
    circuit = test.circuit(StateFamily(box, (0, 1) if test.whole_register else (0,), columns=1))
    labels = ["U(θ₁)", "U†(θ₂)" if test.whole_register else "U(θ₂)"]
    for place, step in enumerate(circuit.data):
        if step.is_parameterized():
            circuit.data[place] = step.replace(operation=Gate("u_box", 2, [], label=labels.pop(0)), params=[])
    return _on_wires(circuit)


def _on_wires(circuit: QuantumCircuit) -> QuantumCircuit:
    """Name each qubit by its role."""
    wires = [QuantumRegister(1, name) for name in qubit_roles(circuit.num_qubits, width=2, system=[0])]
    bits = [ClassicalRegister(circuit.num_clbits, "c")] if circuit.num_clbits else []
    return QuantumCircuit(*wires, *bits).compose(circuit)


def _draw(circuit: QuantumCircuit, axes: Axes) -> np.ndarray:
    """Draw a circuit, and give the drawing's size in inches."""
    circuit.draw("mpl", ax=axes, style="bw", fold=-1, plot_barriers=False)
    return WIRE_INCHES * np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)


def _drawn(rows: Sequence[Mapping[str, QuantumCircuit]], width: float) -> Plot:
    """Draw rows of titled circuits. Qiskit sizes text by the axes, so each gets axes of its own shape."""
    sizes = [np.array([_draw(circuit, Plot().add_subplot()) for circuit in row.values()]) for row in rows]
    top = height = sum(size[:, 1].max() + TITLE_INCHES for size in sizes)
    figure = Plot(figsize=(width, height))
    letters = iter(ascii_lowercase)
    for row, size in zip(rows, sizes, strict=True):
        left = gap = (width - size[:, 0].sum()) / (len(row) + 1)
        for (title, circuit), (across, down) in zip(row.items(), size, strict=True):
            bottom = top - TITLE_INCHES - down
            axes = figure.add_axes((left / width, bottom / height, across / width, down / height))
            _draw(circuit, axes)
            axes.set_title(f"({next(letters)}) {title}", size=10, pad=2)
            left += across + gap
        top -= size[:, 1].max() + TITLE_INCHES
    return figure
