"""Commands that measure how non-Markovian an unknown process is."""

import re
from pathlib import Path
from typing import Annotated

import typer

from qnm_hw.cli.common import (
    DEFAULT_DB,
    Columns,
    Db,
    Detach,
    Json,
    New,
    RequireHardware,
    Yes,
    ask_to_spend,
    named_columns,
    show_result,
)
from qnm_hw.errors import InputError
from qnm_hw.files import check_folder, check_output
from qnm_hw.progress import log

app = typer.Typer()
NoPlot = Annotated[bool, typer.Option("--no-plot", help="Write no figure.")]


@app.command()
def estimate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Curves; `qnm init` writes an example.")],
    column: Columns = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The figure: PNG, PDF or SVG. [default: NAME_estimate.png]"),
    ] = None,
    no_plot: NoPlot = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Estimate how non-Markovian measured curves are. Needs no job."""
    from qnm_hw.process.estimating import estimate

    plot = None if no_plot else plot or _default_plot(file)
    show_result(as_json, estimate(file, columns=named_columns(column), plot=plot))


def _default_plot(file: Path) -> Path | None:
    """A plot that nobody asked for does not stand in the way of the answer."""
    try:
        return check_output(f"{file.stem}_estimate.png", [file])
    except InputError as error:
        log.warning(f"No plot is written; --plot FILE names a place for it. {error}")
        return None


@app.command()
def probe(
    backend: Annotated[str, typer.Option(help="ibm_*, least_busy or fake_*.")] = "fake_fez",
    qubits: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Such as 0,4,10-19. [default: all that work]")
    ] = None,
    neighbours: Annotated[
        str, typer.Option(metavar="0|+", help="The state that neighbours wait in; + shows ZZ.")
    ] = "0",
    window_us: Annotated[float | None, typer.Option(help="The longest delay. [default: 150]")] = None,
    times: Annotated[int | None, typer.Option(help="How many delays. [default: 50]")] = None,
    qpu_seconds: Annotated[float | None, typer.Option(help="The QPU time to use. [default: 28]")] = None,
    shots: Annotated[int | None, typer.Option(help="For each circuit, in place of --qpu-seconds.")] = None,
    max_qpu_seconds: Annotated[float | None, typer.Option(help="The cap. [default: 600]")] = None,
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
    """Measure a device's idle qubits, and estimate how non-Markovian each is."""
    from qnm_hw.process import probing

    options = probing.ProbeOptions(
        qubits=_qubit_numbers(qubits) if qubits and qubits != ["all"] else None,
        neighbours=neighbours,
        window_us=window_us,
        times=times,
        shots=shots,
        qpu_seconds=qpu_seconds,
        max_qpu_seconds=max_qpu_seconds,
        account=account,
        instance=instance,
    )
    if plan:
        show_result(
            as_json, probing.plan_probe(backend, db, new=new, require_hardware=require_hardware, **options)
        )
        return
    folder = None if no_plot else check_folder(figures)
    result = probing.probe(
        backend,
        db,
        new=new,
        yes=yes,
        confirm=ask_to_spend,
        detach=detach,
        require_hardware=require_hardware,
        **options,
    )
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
