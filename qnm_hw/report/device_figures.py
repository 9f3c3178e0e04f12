"""Figures of the chip and of its readout."""

from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.collections import LineCollection

from qnm_hw.device import Device
from qnm_hw.mitigation.readout import Readout
from qnm_hw.report.plotting import BLUE, ORANGE, VERMILION, WIDTH, Plot, panels

SHOWN_MATRICES = 4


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


def chip_figure(
    device: Device, tiles: Sequence[Sequence[int]], rejected: Collection[int], source: str
) -> Plot:
    couplers = sorted({(min(pair), max(pair)) for pair in device.configuration.get("coupling_map") or []})
    at = _positions(device, couplers)
    span = np.ptp(at, axis=0) + 1.5
    pitch = min(WIDTH / span[0], 5.5 / span[1], 0.8)  # inches between neighbours
    with panels(1, 1, pitch * span[1] + 0.7, source) as (figure, ((axes,),)):
        axes.add_collection(LineCollection([at[list(pair)] for pair in couplers], color="#cccccc", zorder=0))
        used = {qubit for tile in tiles for qubit in tile}
        groups: dict[str, tuple[str, str, list[Sequence[int]]]] = {
            "Idle": ("#e6e6e6", "o", [[qubit] for qubit in range(len(at)) if qubit not in used]),
            "In a tile": (BLUE, "o", [tile for k, tile in enumerate(tiles) if k not in rejected]),
            "In a tile that was left out": (VERMILION, "s", [tiles[k] for k in rejected]),
        }
        for name, (colour, marker, members) in groups.items():
            if not members:
                continue
            inside = [at[[a, b]] for a, b in couplers if any(a in tile and b in tile for tile in members)]
            axes.add_collection(LineCollection(inside, color=colour, lw=14 * pitch, zorder=1))
            axes.scatter(*at[np.concatenate(members)].T, (48 * pitch) ** 2, colour, marker=marker, label=name)
        for qubit, (x, y) in enumerate(at):
            colour = "white" if qubit in used else "#444444"
            axes.text(x, y, qubit, ha="center", va="center_baseline", size=min(19 * pitch, 11), color=colour)
        low, high = at.min(axis=0) - 0.75, at.max(axis=0) + 0.75
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        axes.set_axis_off()
        figure.legend(loc="outside upper center", ncols=3, markerscale=0.2 / pitch)
    return figure


def readout_figure(readout: Readout, measured: Sequence[Sequence[int]], source: str) -> Plot:
    """Every qubit's confusion matrix; of many qubits, three matrices and everyone's error rates."""
    qubits, errors = np.ravel(measured), readout.errors.reshape(-1, 2)
    matrices = readout.matrices.reshape(-1, 2, 2)
    many = len(qubits) > SHOWN_MATRICES
    shown = {f"Qubit {qubit}": k for k, qubit in enumerate(qubits)}
    if many:
        ranked = np.argsort(errors.sum(axis=1))[[0, len(qubits) // 2, -1]]
        shown = {
            f"{word}: qubit {qubits[k]}": k
            for word, k in zip(("Best", "Median", "Worst"), ranked, strict=True)
        }
    width = WIDTH if many else max(2.25 * len(shown), 4.5)
    with panels(1 + many, len(shown), 4.6 if many else 2.4, source, width) as (figure, grid):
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
    return figure
