"""The command that applies a stored run's model to new states."""

from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    New,
    RequireHardware,
    Run,
    Yes,
    ask_to_spend,
    show_result,
)
from qnm_hw.errors import InputError

app = typer.Typer()


# Unknown options pass as values, so that a negative number needs no "--" before it.
@app.command(context_settings={"ignore_unknown_options": True})
def predict(
    run: Run,
    values: Annotated[
        list[str],
        typer.Argument(metavar="VALUE...", help="A channel's parameter; or a circuit's, joined by commas."),
    ],
    yes: Yes = False,
    new: New = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Measure new states, and predict their non-Markovianity."""
    try:
        rows = [[float(number) for number in value.split(",")] for value in values]
    except ValueError as error:
        raise InputError(f"VALUE: {error}. Give numbers, such as 0.5 1.25.") from error
    result = qnm_hw.predict(
        run, rows, db, yes=yes, confirm=ask_to_spend, new=new, require_hardware=require_hardware
    )
    show_result(as_json, result)
