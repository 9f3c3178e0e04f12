"""Commands that list, describe, export and remove stored runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import DEFAULT_DB, Db, Json, Run, show_result, show_written

if TYPE_CHECKING:
    from qnm_hw.experiments.listing import Runs
    from qnm_hw.store.runs import RunInfo

app = typer.Typer()


def _alone(run: "RunInfo") -> "Runs":
    from qnm_hw.experiments.listing import Runs

    return Runs([run], {})


@app.command()
def runs(db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """List the stored runs, with the settings that tell them apart."""
    show_result(as_json, qnm_hw.runs(db))


@app.command()
def rename(
    run: Run, name: Annotated[str, typer.Argument(metavar="NAME")], db: Db = DEFAULT_DB, as_json: Json = False
) -> None:
    """Give a run another name."""
    show_result(as_json, _alone(qnm_hw.rename(run, name, db)))


@app.command()
def note(
    run: Run,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="It replaces the last note; '' removes that.")],
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Put a note on a run."""
    show_result(as_json, _alone(qnm_hw.note(run, text, db)))


@app.command()
def remove(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Their ids or names.")],
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Remove simulated runs. Counts from a device are never removed."""
    show_result(as_json, qnm_hw.remove(runs, db))


@app.command()
def export(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .db, .npz or .csv.")],
    extrapolation: Annotated[str | None, typer.Option(help="linear, richardson or exponential.")] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Write a run to a database of its own, or its overlaps to a file."""
    show_written(as_json, [qnm_hw.export(run, out, db, extrapolation=extrapolation)])
