"""Options and output that all commands share."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qnm_hw.errors import InputError
from qnm_hw.report.table import Tabular, TextTable, Written, jsonable

if TYPE_CHECKING:
    from qnm_hw.measure.summary import PlanSummary

DEFAULT_DB = Path("qnm.db")
Db = Annotated[Path, typer.Option("--db", metavar="FILE", help="The SQLite database.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Run = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, a unique prefix, its name, or 'last'.")]
Backend = Annotated[str | None, typer.Option(help="exact, aer, fake_*, ibm_* or least_busy.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Spend the estimated QPU time without asking.")]
PlanOnly = Annotated[bool, typer.Option("--plan", help="Show the QPU time and price. Submits nothing.")]
Detach = Annotated[bool, typer.Option("--detach", help="Submit, and leave collecting to `qnm resume`.")]
NoLearn = Annotated[bool, typer.Option("--no-learn", help="Measure and mitigate, but train nothing.")]
New = Annotated[bool, typer.Option("--new", help="Measure again, although the counts are stored.")]
AllRows = Annotated[bool, typer.Option("--all", help="Show every mitigation, with and without denoising.")]
RequireHardware = Annotated[bool, typer.Option("--require-hardware", help="Fail rather than simulate.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="NAME=HEADER", help='Read a header as this name, as in "time=Wait (us)".'
    ),
]


def named_columns(options: list[str] | None) -> dict[str, str]:
    """Split each `--column NAME=HEADER`."""
    columns: dict[str, str] = {}
    for option in options or ():
        name, _, header = map(str.strip, option.partition("="))
        if not (name and header) or name in columns:
            raise InputError(f'--column {option!r}: give each name once, as in --column "time=Wait (us)".')
        columns[name] = header
    return columns


def print_tables(tables: Iterable[TextTable], err: bool = False) -> None:
    blocks = (
        "\n".join(typer.style(line, bold=True) if bold else line for line, bold in t.lines()) for t in tables
    )
    typer.echo("\n\n".join(blocks), err=err)


def show_result(as_json: bool, result: Tabular, all_rows: bool = False) -> None:
    """Print a result as its tables, or as one JSON document. Only a table of scores has rows to leave out."""
    if all_rows and hasattr(result, "with_all_rows"):
        result = result.with_all_rows()
    if as_json:
        typer.echo(json.dumps(jsonable(result), allow_nan=False))
    else:
        print_tables(result.tables())


def show_written(as_json: bool, paths: Iterable[Path]) -> None:
    show_result(as_json, Written(list(paths)))


def ask_to_spend(plan: "PlanSummary") -> bool:
    """Show the estimate and ask. With no terminal to ask on, the answer is no."""
    print_tables(plan.tables(), err=True)
    return sys.stdin.isatty() and typer.confirm("Spend this QPU time?", err=True)
