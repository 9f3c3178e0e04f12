"""The command that applies a stored run's model to new states."""

from pathlib import Path
from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    New,
    PlanOnly,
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
        list[str] | None,
        typer.Argument(metavar="VALUE...", help="A state's parameters: 0.5, or theta=1.2,warmth=0.4."),
    ] = None,
    curves: Annotated[
        Path | None, typer.Option(metavar="FILE", help="New baths, as a table of c(t).")
    ] = None,
    states: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Bloch vectors or counts that were measured elsewhere."),
    ] = None,
    plan: PlanOnly = False,
    yes: Yes = False,
    new: New = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Predict the non-Markovianity of new states, with a run's model."""
    points = [_point(value) for value in values] if values else None
    if states:
        if points or curves or plan or new or require_hardware:
            raise InputError("--states measures nothing. Leave out values, and the options for measuring.")
        show_result(as_json, qnm_hw.predict_states(run, states, db))
        return
    if plan:
        summary = qnm_hw.plan_prediction(
            run, points, db, curves=curves, new=new, require_hardware=require_hardware
        )
        show_result(as_json, summary)
        return
    result = qnm_hw.predict(
        run,
        points,
        db,
        curves=curves,
        yes=yes,
        confirm=ask_to_spend,
        new=new,
        require_hardware=require_hardware,
    )
    show_result(as_json, result)


def _point(value: str) -> list[float] | dict[str, float]:
    """Read `1.2,0.4` or `theta=1.2,warmth=0.4`."""
    parts = [part.rpartition("=") for part in value.split(",")]
    names = [name.strip() for name, _, _ in parts]
    try:
        numbers = [float(number) for _, _, number in parts]
    except ValueError as error:
        raise InputError(f"VALUE: {error}. Give numbers, such as 0.5 1.25.") from error
    if not any(names):
        return numbers
    if not all(names) or len(set(names)) < len(names):
        raise InputError(f"VALUE: {value!r:.60} must name each of its numbers once, or none of them.")
    return dict(zip(names, numbers, strict=True))
