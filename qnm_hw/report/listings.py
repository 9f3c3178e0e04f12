"""Tables of plans and of stored runs."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING

from qnm_hw.report.table import TextTable
from qnm_hw.text import duration, origin, scientific

if TYPE_CHECKING:
    from qnm_hw.measure.summary import PlanSummary
    from qnm_hw.store.runs import RunInfo

SHOWN_TILES = 4


def plan_table(plan: PlanSummary) -> TextTable:
    tiles = " ".join(map(str, plan.qubits[:SHOWN_TILES])) + " ..." * (len(plan.qubits) > SHOWN_TILES)
    rows = []
    if plan.qubits:  # a total of unlike plans has neither tiles nor scales
        rows.append(["Tiles", f"{len(plan.qubits)}, on {sum(map(len, plan.qubits))} qubits: {tiles}"])
    if plan.scales:
        rows.append(["Noise scales", ", ".join(f"{scale:.3g}" for scale in plan.scales)])
    rows += [
        ["Circuits", f"{plan.circuits:,}" + f", for {plan.entries:,} entries" * bool(plan.entries)],
        ["Jobs", f"{plan.jobs:,}"],
        ["Executions", f"{plan.executions:,}"],
        ["QPU time", duration(plan.qpu_seconds)],
        [
            "Price",
            f"${plan.price_usd:,.2f} at pay-as-you-go rates" + " on a device; free here" * plan.simulated,
        ],
    ]
    if plan.entry_shots:
        rows.append(
            ["Error per entry", f"at most {scientific(plan.entry_error)}, from {plan.entry_shots:,} shots"]
        )
    if plan.reused_qpu_seconds:
        rows.append(["Stored already", f"{duration(plan.reused_qpu_seconds)} of QPU time, not paid again"])
    if extra := plan.baselines:
        rows.append(["Baselines", f"{duration(extra.qpu_seconds)} and ${extra.price_usd:,.2f} more"])
    whole = plan.total([plan, extra]) if extra else plan
    notes = []
    if plan.allowance_seconds is not None:
        rows.append(["Allowance left", duration(plan.allowance_seconds)])
        if whole.qpu_seconds > plan.allowance_seconds:
            notes.append("The allowance does not cover this run.")
    if whole.least_cap > plan.max_qpu_seconds:
        notes.append(
            f"On a device this needs max_qpu_seconds = {ceil(whole.least_cap)}, margin included, "
            f"and it is {plan.max_qpu_seconds:g}."
        )
    what = f"Rest of run {plan.run}" if plan.run else "Plan"
    return TextTable(f"{what} for {origin(plan.backend, plan.simulated)}", [], rows, notes)


def runs_table(runs: Sequence[RunInfo]) -> TextTable:
    if not runs:
        return TextTable("", [], [["No runs yet. Start one with `qnm run`."]])
    rows = [
        [
            run.id,
            run.created[:16].replace("T", " "),
            run.kind,
            origin(run.backend, run.simulated),
            run.state + f", {run.pieces_done}/{run.pieces} jobs" * (not run.complete),
            duration(run.qpu_seconds),
            "-" if run.billed_seconds is None else duration(run.billed_seconds),
            run.name,
        ]
        for run in runs
    ]
    return TextTable(
        "", ["Run", "Started (UTC)", "Kind", "Backend", "State", "QPU time", "Billed", "Name"], rows
    )
