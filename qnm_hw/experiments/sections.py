"""The parts of a report that suit a run of any kind."""

from collections.abc import Collection, Iterator, Sequence

from qnm_hw.measure.budget.cost import price
from qnm_hw.mitigation.readout import Readout
from qnm_hw.report.device_figures import chip_figure, readout_figure
from qnm_hw.report.page import Section
from qnm_hw.store.database import Database
from qnm_hw.store.runs import RunInfo
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.text import duration, listed


def cost_text(info: RunInfo) -> str:
    """Say what a run cost, or would cost, in time and money. It is "" where no QPU time applies."""
    if not info.qpu_seconds:
        return ""
    amount = (
        f"{duration(info.qpu_seconds)} of QPU time, or about ${price(info.qpu_seconds):,.0f} at "
        f"pay-as-you-go rates, for {info.executions:,} executions."
    )
    if info.simulated:
        return f"Nothing was spent. A device would need {amount}"
    return f"An estimated {amount}{info.billed_note}"


def device_sections(
    db: Database,
    info: RunInfo,
    readout: Readout | None,
    rejected: Collection[int] = (),
    roles: Sequence[str] = (),
) -> Iterator[Section]:
    """Draw the chip and its readout. `roles` names the qubit behind each of a tile's bits."""
    setup = load_setup(db, info.setup_id)
    roles = roles or ["measured"] * len(setup.measured[0])
    tiles = setup.qubits
    if device := load_device(db, info.setup_id):
        about = f"Every circuit ran on {len(tiles)} tiles at once, and their counts are pooled."
        if len(tiles) == 1:
            about = f"The circuit ran on qubits {listed(tiles[0])}."
        if setup.probes:
            about += f" The qubits were chosen with probe {listed(setup.probes)}."
        figure = chip_figure(device, setup, roles, rejected, info.caption)
        yield Section("chip", "The chip and its tiles", about, figure)
    if readout:
        yield Section(
            "readout",
            "Readout",
            f"Measured by the run's own calibration circuits, {int(readout.shots.min()):,} shots for each "
            "prepared state. They are pooled here; each job's counts are corrected with its own calibration.",
            readout_figure(readout, setup.measured, roles, info.caption),
        )
