"""Figures of the chip and of its readout."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from matplotlib.collections import LineCollection

from qnm_hw.device import Device
from qnm_hw.mitigation.readout import Readout
from qnm_hw.report.plotting import BLUE, GREY, ORANGE, PALETTE, VERMILION, WIDTH, Plot, letter_panels, panels
from qnm_hw.work import Setup

SHOWN_MATRICES = 4
Mark = tuple[Sequence[int], str, str]  # qubits, their colour and their marker
ROLE_COLOURS = [colour for colour in PALETTE if colour not in (VERMILION, GREY)]


def _positions(device: Device, couplers: list[tuple[int, int]]) -> np.ndarray:
    size = device.configuration["n_qubits"]
    if len(coordinates := device.configuration.get("coords") or []) == size:
        return np.array(coordinates, dtype=float) * [1, -1]
    import rustworkx

    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(size))
    graph.add_edges_from_no_data(couplers)
    layout = rustworkx.spring_layout(graph, seed=0, num_iter=1000)
    return np.array([layout[qubit] for qubit in range(size)]) * np.sqrt(size)


def chip_geometry(device: Device) -> tuple[np.ndarray, list[tuple[int, int]], float]:
    """Each qubit's position, the couplers, and the inches between neighbours that fit the chip on a page."""
    couplers = sorted({(min(pair), max(pair)) for pair in device.configuration.get("coupling_map") or []})
    at = _positions(device, couplers)
    span = np.ptp(at, axis=0) + 1.5
    return at, couplers, min(WIDTH / span[0], 5.5 / span[1], 0.8)


def chip_map(
    device: Device, marks: Mapping[str, Mark], source: str, joined: Collection[Sequence[int]] = ()
) -> Plot:
    """Draw the chip with some of its qubits marked.

    Args:
        marks: By their words in the legend. The qubits that none has are idle.
        joined: Groups of qubits, such as tiles, whose couplers are drawn dark.
    """
    at, couplers, pitch = chip_geometry(device)
    marked = {qubit for qubits, _, _ in marks.values() for qubit in qubits}
    idle = [qubit for qubit in range(len(at)) if qubit not in marked]
    dark = [pair for pair in couplers if any(pair[0] in group and pair[1] in group for group in joined)]
    with panels(1, 1, pitch * (np.ptp(at[:, 1]) + 1.5) + 0.7, source) as (figure, ((axes,),)):
        for pairs, colour, width in ((couplers, "#cccccc", 1.3), (dark, "#333333", 12 * pitch)):
            axes.add_collection(
                LineCollection([at[list(pair)] for pair in pairs], color=colour, lw=width, zorder=0)
            )
        for name, (qubits, colour, marker) in {**marks, "idle": (idle, "#e6e6e6", "o")}.items():
            if len(qubits):
                axes.scatter(*at[list(qubits)].T, (48 * pitch) ** 2, colour, marker=marker, label=name)
        for qubit, (x, y) in enumerate(at):
            colour = "white" if qubit in marked else "#444444"
            axes.text(x, y, qubit, ha="center", va="center_baseline", size=min(19 * pitch, 11), color=colour)
        low, high = at.min(axis=0) - 0.75, at.max(axis=0) + 0.75
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        axes.set_axis_off()
        figure.legend(loc="outside upper center", ncols=5, markerscale=0.2 / pitch)
    return figure


def chip_figure(
    device: Device, setup: Setup, roles: Sequence[str], rejected: Collection[int], source: str
) -> Plot:
    """Draw the tiles on the chip. `roles` names the qubit behind each of a tile's bits."""
    if len(set(roles)) > len(ROLE_COLOURS):
        roles = ["read out"] * len(roles)
    by_role: dict[str, list[int]] = {role: [] for role in roles}
    unread, left_out = [], []
    for tile, (qubits, measured) in enumerate(zip(setup.qubits, setup.measured, strict=True)):
        if tile in rejected:
            left_out += qubits
            continue
        unread += [qubit for qubit in qubits if qubit not in measured]
        for qubit, role in zip(measured, roles, strict=True):
            by_role[role].append(qubit)
    marks = {role: (by_role[role], colour, "o") for role, colour in zip(by_role, ROLE_COLOURS, strict=False)}
    marks |= {"in a tile, not read out": (unread, GREY, "o"), "tile left out": (left_out, VERMILION, "s")}
    return chip_map(device, marks, source, setup.qubits)


def readout_figure(
    readout: Readout, measured: Sequence[Sequence[int]], roles: Sequence[str], source: str
) -> Plot:
    """Draw each qubit's confusion matrix or, of many qubits, three matrices and all error rates."""
    qubits, errors = np.ravel(measured), readout.errors.reshape(-1, 2)
    matrices = readout.matrices.reshape(-1, 2, 2)
    names = [f"qubit {qubit}\n{role}" for tile in measured for qubit, role in zip(tile, roles, strict=True)]
    many = len(qubits) > SHOWN_MATRICES
    shown = {name: k for k, name in enumerate(names)}
    if many:
        ranked = np.argsort(errors.sum(axis=1))[[0, len(qubits) // 2, -1]]
        shown = {
            f"{word}: {names[k]}": k for word, k in zip(("Best", "Median", "Worst"), ranked, strict=True)
        }
    width = WIDTH if many else min(max(2.8 * len(shown), 4.5), WIDTH)
    with panels(2 if many else 1, len(shown), 4.8 if many else 2.6, source, width) as (figure, grid):
        for axes, (title, k) in zip(grid[0], shown.items(), strict=True):
            axes.imshow(matrices[k], cmap="Blues", vmin=0, vmax=1, interpolation="none")
            for (read, prepared), share in np.ndenumerate(matrices[k]):
                colour = "white" if share > 0.5 else "black"
                axes.text(prepared, read, f"{share:.4f}", ha="center", va="center", color=colour)
            axes.set(title=title, xlabel="Prepared", ylabel="Read", xticks=[0, 1], yticks=[0, 1])
        if many:
            for axes in grid[1]:
                axes.remove()
            rates = figure.add_subplot(grid[0, 0].get_gridspec()[1, :])
            rates.plot(qubits, 100 * errors[:, 0], "o", color=BLUE, label="0 read as 1")
            rates.plot(qubits, 100 * errors[:, 1], "^", color=ORANGE, label="1 read as 0")
            rates.set(xlabel="Qubit", ylabel="Readout error (%)", ylim=(0, None))
            rates.locator_params("x", integer=True)
            rates.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        letter_panels(figure.axes)
    return figure
