"""Commands that measure how non-Markovian an unknown process is."""

from pathlib import Path
from typing import Annotated

import typer

from qnm_hw.cli.common import (
    DEFAULT_DB,
    Columns,
    Db,
    Json,
    named_columns,
    show_result,
)
from qnm_hw.errors import InputError
from qnm_hw.files import check_output
from qnm_hw.progress import log

app = typer.Typer()
NoPlot = Annotated[bool, typer.Option("--no-plot", help="Write no figure.")]


@app.command()
def estimate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Curves; `qnm init` writes an example.")],
    column: Columns = None,
    shuffled: Annotated[
        bool, typer.Option("--shuffled", help="All times and bases were measured in one random order.")
    ] = False,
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
    show_result(as_json, estimate(file, columns=named_columns(column), shuffled=shuffled, plot=plot))


def _default_plot(file: Path) -> Path | None:
    """A plot that nobody asked for does not stand in the way of the answer."""
    try:
        return check_output(f"{file.stem}_estimate.png", [file])
    except InputError as error:
        log.warning(f"No plot is written; --plot FILE names a place for it. {error}")
        return None
