"""The command that diagnoses a device's idle qubits."""

import re
from pathlib import Path
from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import (
    DEFAULT_DB,
    Db,
    Detach,
    Json,
    New,
    PlanOnly,
    RequireHardware,
    Yes,
    ask_to_spend,
    show_result,
)
from qnm_hw.cli.process import NoPlot
from qnm_hw.cli.settings import MEASURE, given_settings, with_settings
from qnm_hw.errors import InputError
from qnm_hw.files import check_folder
from qnm_hw.progress import log

app = typer.Typer()
_KEYS = ["shots", "qpu_seconds", "max_qpu_seconds", "noise", "account", "instance"]


@app.command(cls=with_settings({"qnm_hw.spec:Probe": None, MEASURE: _KEYS}))
def probe(
    context: typer.Context,
    backend: Annotated[str, typer.Option(help="ibm_*, least_busy or fake_*.")] = "fake_fez",
    qubits: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Such as 0,4,10-19. [default: all that work]")
    ] = None,
    plan: PlanOnly = False,
    figures: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the figures.")] = Path(),
    no_plot: NoPlot = False,
    yes: Yes = False,
    detach: Detach = False,
    new: New = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Measure a device's idle qubits, and say what memory each has and why.

    By default a whole chip gets 28 QPU seconds, and listed qubits get 14 and one more for each.
    """
    options = given_settings(context) | {"new": new, "require_hardware": require_hardware}
    if qubits and qubits != ["all"]:
        options["qubits"] = _qubit_numbers(qubits)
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
