"""Commands that take a job file."""

from pathlib import Path
from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import (
    DEFAULT_DB,
    AllRows,
    Backend,
    Db,
    Detach,
    Json,
    New,
    NoLearn,
    RequireHardware,
    Yes,
    ask_to_spend,
    show_result,
    show_written,
)

app = typer.Typer()
JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="A job file; `qnm init` writes examples.")]


@app.command()
def init(db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """Write the example job files into the current folder."""
    show_written(as_json, qnm_hw.init())


@app.command()
def plan(
    job: JobFile,
    backend: Backend = None,
    new: New = False,
    target_mse: Annotated[
        float | None, typer.Option(help="Rehearse offline, and find the QPU time that this test error needs.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Have IBM's service check and price the first job, for free.")
    ] = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Show circuits, qubits, QPU time and price. Spends nothing."""
    options = {"new": new, "require_hardware": require_hardware, "dry_run": dry_run}
    show_result(as_json, qnm_hw.plan(job, db, backend=backend, target_mse=target_mse, **options))


@app.command()
def run(
    job: JobFile,
    backend: Backend = None,
    no_learn: NoLearn = False,
    all_rows: AllRows = False,
    yes: Yes = False,
    detach: Detach = False,
    new: New = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Measure, mitigate, train and compare. Stored counts are reused."""
    result = qnm_hw.run(
        job,
        db,
        backend=backend,
        learn=not no_learn,
        new=new,
        yes=yes,
        confirm=ask_to_spend,
        detach=detach,
        require_hardware=require_hardware,
    )
    show_result(as_json, result, all_rows)
