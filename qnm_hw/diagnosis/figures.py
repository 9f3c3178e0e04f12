"""The map of a probed chip, the fits of its qubits, and the history of several probes."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from math import ceil

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.dates import ConciseDateFormatter
from matplotlib.patches import Circle, Patch, Wedge

from qnm_hw.device import Device
from qnm_hw.diagnosis.findings import ProbeFindings
from qnm_hw.measured_value import MeasuredValue
from qnm_hw.process.idle.causes import CAUSES, UNEXPLAINED, Diagnosis
from qnm_hw.process.idle.fit import ramsey_coherence
from qnm_hw.report.device_figures import chip_geometry
from qnm_hw.report.plotting import GREY, PALETTE, WIDTH, Plot, panels
from qnm_hw.store.runs import RunInfo
from qnm_hw.text import origin

_COLOURS = dict(zip(CAUSES, (PALETTE[k] for k in (1, 2, 3, 5, 4)), strict=True))
_COLOURS |= {"no memory seen": "#d3e3f0", "open": "#aaaaaa", "not probed": "#f4f4f4"}
_ZZ_COLOURS = LinearSegmentedColormap.from_list("zz", ["#d8d8e8", "#1a1040"])
_RADIUS = 0.33  # of a qubit, in distances between neighbours


def cause_map(
    device: Device,
    causes: Mapping[int, list[str] | None],
    couplers: Mapping[tuple[int, int], MeasuredValue | None],
    avoid: Collection[int],
    source: str,
) -> Plot:
    """The chip, with a qubit's causes as its colours, a coupler's ZZ as its shade, and rings on `avoid`."""
    at, pairs, pitch = chip_geometry(device)
    sizes = {pair: abs(zz.value) for pair, zz in couplers.items() if zz}
    with panels(1, 1, pitch * (np.ptp(at[:, 1]) + 1.5) + 1.0, source) as (figure, ((axes,),)):
        axes.add_collection(LineCollection([at[list(pair)] for pair in pairs], color=GREY, lw=0.8, ls=":"))
        if sizes:
            shades = ScalarMappable(Normalize(0, max(*sizes.values(), 1)), _ZZ_COLOURS)
            lines = [at[list(pair)] for pair in sizes]
            axes.add_collection(
                LineCollection(lines, colors=shades.to_rgba(np.array([*sizes.values()])), lw=14 * pitch)
            )
            figure.colorbar(shades, ax=axes, label="|ZZ| (kHz)", shrink=0.6)
        shown = set()
        for qubit, place in enumerate(at):
            found = causes.get(qubit, ["not probed"])
            names = ["open"] if found is None else found or ["no memory seen"]
            shown.update(names)
            for k, name in enumerate(names):
                angles = 90 + 360 / len(names) * np.array([k, k + 1])
                axes.add_artist(Wedge(place, _RADIUS, *angles, color=_COLOURS[name], lw=0, zorder=3))
            if qubit in avoid:
                axes.add_artist(Circle(place, _RADIUS + 0.06, fill=False, color="black", lw=1.6, zorder=4))
            axes.text(*place, qubit, ha="center", va="center_baseline", size=min(17 * pitch, 11), zorder=5)
        low, high = at.min(axis=0) - 0.75, at.max(axis=0) + 0.75
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        axes.set_axis_off()
        handles = [Patch(color=colour, label=name) for name, colour in _COLOURS.items() if name in shown]
        if avoid:
            handles.append(Patch(fill=False, color="black", lw=1.6, label="avoid"))
        figure.legend(handles=handles, loc="outside upper center", ncols=min(len(handles), 7))
    return figure


def fits_figure(qubits: Mapping[str, Diagnosis], source: str) -> Plot:
    """A panel for each named qubit, with its three curves. A rejected model is dashed."""
    columns = min(len(qubits), 3)
    rows = ceil(len(qubits) / columns)
    with panels(rows, columns, 2.2 * rows + 0.7, source, sharey=True) as (figure, grid):
        for axes, (name, found) in zip(grid.flat, qubits.items(), strict=False):
            fit, waits = found.fit, np.linspace(0, 1, 600)
            assert fit
            coherence = ramsey_coherence(fit.data, fit.parameters[None], waits)
            models = coherence, np.add(*fit.model.echo(waits)), fit.model.survival(waits)
            style = "--" if found.causes == [UNEXPLAINED] else "-"
            for (times, values, errors), model, label, colour in zip(
                fit.measured_curves(), models, ("Ramsey", "Echo", "Decay"), PALETTE, strict=False
            ):
                if len(times):
                    window, shown = fit.data.window, waits <= times[-1]
                    axes.errorbar(
                        window * times, abs(values), errors, fmt=".", color=colour, lw=0.5, label=label
                    )
                    axes.plot(window * waits[shown], abs(model[0, shown]), style, color=colour, lw=1)
            causes = "open" if found.causes is None else ", ".join(found.causes) or "no memory seen"
            axes.set(title=f"{name}: {causes}", xlabel="Wait (µs)", ylim=(-0.05, 1.1))
        for axes in grid.flat[len(qubits) :]:
            axes.remove()
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def history_figure(
    runs: Sequence[RunInfo],
    findings: Sequence[ProbeFindings],
    changed: Sequence[tuple[int, ...]],
    labels: Mapping[str, str],
) -> Plot:
    """A panel for each quantity, with a line for each qubit or coupler. `changed` gives the coloured ones."""
    lines: dict[str, dict[tuple[int, ...], list[tuple[datetime, MeasuredValue]]]] = {
        name: {} for name in labels
    }
    for run, found in zip(runs, findings, strict=True):
        stored = datetime.fromisoformat(run.created)
        for qubit, row in found.qubits.items():
            for name, size in row.diagnosis.sizes.items():
                lines[name].setdefault((qubit,), []).append((stored, size))
        for pair, zz in found.couplers.items():
            if zz:
                lines["zz_khz"].setdefault(pair, []).append((stored, zz))
    lines = {name: each for name, each in lines.items() if each} or {"t2_us": {}}
    colours = dict(zip(changed, PALETTE[:-1], strict=False))
    columns = min(len(lines), 3)
    rows = ceil(len(lines) / columns)
    source = "Probes on " + ", ".join(dict.fromkeys(origin(run.backend, run.simulated) for run in runs))
    source += ", by when they were stored (UTC)"
    with panels(rows, columns, 2.3 * rows + 0.6, source, WIDTH) as (figure, grid):
        for axes, (name, each) in zip(grid.flat, lines.items(), strict=False):
            for qubits, history in each.items():
                times, values = [time for time, _ in history], np.array([value.value for _, value in history])
                if qubits not in colours:
                    axes.plot(times, values, ".-", color=GREY, alpha=0.3, lw=0.6, ms=2)
                    continue
                errors = abs(np.array([value.interval for _, value in history]).T - values)
                axes.errorbar(
                    times, values, np.minimum(errors, abs(values)), fmt="o-", color=colours[qubits], zorder=3
                )
            axes.set(ylabel=labels[name], ylim=(0, None) if name.endswith("_us") else None)
            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        for axes in grid.flat[len(lines) :]:
            axes.remove()
        if colours:
            handles = [
                Patch(color=colour, label="-".join(map(str, qubits))) for qubits, colour in colours.items()
            ]
            figure.legend(
                handles=handles, loc="outside upper center", ncols=len(handles), title="Changed most"
            )
    return figure
