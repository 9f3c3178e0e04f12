"""Commands that list and export stored runs."""

from pathlib import Path
from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    Run,
    show,
    show_written,
)
from qnm_hw.report.listings import runs_table

app = typer.Typer()


@app.command()
def runs(db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """List the stored runs."""
    found = qnm_hw.runs(db)
    show(as_json, [run.as_json() for run in found], [runs_table(found)])


@app.command()
def export(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .npz or .csv.")],
    extrapolation: Annotated[str | None, typer.Option(help="linear or richardson.")] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Write a run's overlaps and their errors to a file."""
    show_written(as_json, [qnm_hw.export(run, out, db, extrapolation=extrapolation)])
