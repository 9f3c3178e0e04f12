"""The command that checks a device."""

from typing import Annotated, Any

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
from qnm_hw.cli.settings import MEASURE, given_settings, with_settings

app = typer.Typer()


@app.command(cls=with_settings({MEASURE: ["backend", "tile_gap", "account", "instance"]}))
def check(
    context: typer.Context,
    max_qpu_seconds: Annotated[float | None, typer.Option(help="The cap. [default: 15]")] = None,
    plan: PlanOnly = False,
    yes: Yes = False,
    detach: Detach = False,
    new: New = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Measure a device's reset error, leakage, crosstalk and bill, and say what to set."""
    options: dict[str, Any] = given_settings(context) | {"max_qpu_seconds": max_qpu_seconds}
    options |= {"db": db, "new": new, "require_hardware": require_hardware}
    if plan:
        show_result(as_json, qnm_hw.plan_check(**options))
    else:
        show_result(as_json, qnm_hw.check(yes=yes, confirm=ask_to_spend, detach=detach, **options))
