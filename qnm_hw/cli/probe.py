"""The command that diagnoses a device's idle qubits."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import qnm_hw
from qnm_hw.cli.common import (
    DEFAULT_DB,
    Db,
    Detach,
    Json,
    New,
    RequireHardware,
    Yes,
    ask_to_spend,
    show_result,
)
from qnm_hw.cli.process import NoPlot
from qnm_hw.errors import InputError
from qnm_hw.files import check_folder
from qnm_hw.progress import log

app = typer.Typer()


@app.command()
def probe(
    backend: Annotated[str, typer.Option(help="ibm_*, least_busy or fake_*.")] = "fake_fez",
    qubits: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Such as 0,4,10-19. [default: all that work]")
    ] = None,
    neighbours: Annotated[
        str | None, typer.Option(metavar="0|+", help="Their state during the Ramsey curves. [default: 0]")
    ] = None,
    window_us: Annotated[float | None, typer.Option(help="The longest Ramsey delay. [default: 150]")] = None,
    times: Annotated[int | None, typer.Option(help="How many Ramsey delays. [default: 40]")] = None,
    qpu_seconds: Annotated[
        float | None,
        typer.Option(help="The QPU time to use. [default: 28, or 14 and 1 for each listed qubit]"),
    ] = None,
    shots: Annotated[int | None, typer.Option(help="For each circuit, in place of --qpu-seconds.")] = None,
    max_qpu_seconds: Annotated[float | None, typer.Option(help="The cap. [default: 600]")] = None,
    noise: Annotated[
        str | None, typer.Option(help="Of a simulation: published, or rough, whose qubits have memory.")
    ] = None,
    account: Annotated[str | None, typer.Option(help="The name of a saved IBM account.")] = None,
    instance: Annotated[str | None, typer.Option(help="The IBM instance to bill.")] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Show the cost, and submit nothing.")] = False,
    figures: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the map and curves.")] = Path(),
    no_plot: NoPlot = False,
    yes: Yes = False,
    detach: Detach = False,
    new: New = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Measure a device's idle qubits, and say what memory each has and why."""
    options: dict[str, Any] = {
        "qubits": _qubit_numbers(qubits) if qubits and qubits != ["all"] else None,
        "neighbours": neighbours,
        "window_us": window_us,
        "times": times,
        "shots": shots,
        "qpu_seconds": qpu_seconds,
        "max_qpu_seconds": max_qpu_seconds,
        "noise": noise,
        "account": account,
        "instance": instance,
        "new": new,
        "require_hardware": require_hardware,
    }
    if plan:
        show_result(as_json, qnm_hw.plan_probe(backend, db, **options))
        return
    folder = None if no_plot else check_folder(figures)
    result = qnm_hw.probe(backend, db, yes=yes, confirm=ask_to_spend, detach=detach, **options)
    show_result(as_json, result)
    if folder:
        from qnm_hw.report.plotting import save

        for name, figure in result.figures().items():
            log.info(f"Wrote {save(figure, folder / f'probe-{result.id}-{name}.png')}")


def _qubit_numbers(lists: list[str]) -> list[int]:
    numbers: list[int] = []
    for item in ",".join(lists).replace(",", " ").split() or [""]:
        found = re.fullmatch(r"q?(\d{1,4})(?:-q?(\d{1,4}))?", item)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not span:
            raise InputError(f"--qubits: {item[:40]!r} is no qubit or range. Write them as in 0,4,10-19.")
        numbers += span
    return numbers
