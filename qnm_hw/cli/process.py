"""Commands that measure how non-Markovian an unknown process is."""

from pathlib import Path
from typing import Annotated

import typer

from qnm_hw.cli.common import DEFAULT_DB, Db, Json, show_result

app = typer.Typer()
NoPlot = Annotated[bool, typer.Option("--no-plot", help="Write no figure.")]


@app.command()
def estimate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Curves; `qnm init` writes an example.")],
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

    show_result(as_json, estimate(file, plot=None if no_plot else plot or f"{file.stem}_estimate.png"))
