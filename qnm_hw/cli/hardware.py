"""Commands that follow, resume, cancel and replay runs."""

from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import (
    DEFAULT_DB,
    AllRows,
    Db,
    Detach,
    Json,
    NoLearn,
    Run,
    Yes,
    ask_to_spend,
    show_result,
)

app = typer.Typer()


@app.command()
def status(run: Run, db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """Show where each job of a run stands, and what is missing."""
    show_result(as_json, qnm_hw.status(run, db))


@app.command()
def resume(
    run: Run,
    no_learn: NoLearn = False,
    all_rows: AllRows = False,
    yes: Yes = False,
    detach: Detach = False,
    max_qpu_seconds: Annotated[float | None, typer.Option(help="Another cap than the job file's.")] = None,
    skip_check: Annotated[
        bool, typer.Option("--skip-check", help="Send the other jobs whatever becomes of the first.")
    ] = False,
    resubmit: Annotated[
        bool, typer.Option("--resubmit", help="Send again the jobs that cannot be found or have no result.")
    ] = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Collect a run's results, and measure what is missing."""
    result = qnm_hw.resume(
        run,
        db,
        learn=not no_learn,
        yes=yes,
        confirm=ask_to_spend,
        detach=detach,
        max_qpu_seconds=max_qpu_seconds,
        skip_check=skip_check,
        resubmit=resubmit,
    )
    show_result(as_json, result, all_rows)


@app.command()
def cancel(run: Run, db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """Cancel a run's open jobs. Finished jobs keep their results."""
    show_result(as_json, qnm_hw.cancel(run, db))


@app.command()
def replay(
    run: Run,
    backend: Annotated[
        str | None, typer.Option(help="Recompile for this fake_* backend, aer or exact.")
    ] = None,
    no_learn: NoLearn = False,
    all_rows: AllRows = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Simulate a run's own circuits under its saved calibration, as a new run."""
    show_result(as_json, qnm_hw.replay(run, db, backend=backend, learn=not no_learn), all_rows)
