"""The command that imports counts or runs from elsewhere."""

from pathlib import Path
from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import DEFAULT_DB, Columns, Db, Json, named_columns, show_result
from qnm_hw.errors import InputError
from qnm_hw.files import is_database

app = typer.Typer()
MATRIX, RUNTIME = "A kernel matrix", "A Runtime result"


@app.command("import")
def import_file(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE]",
            help="Counts (CSV), a matrix (.npy or CSV), a Runtime result (JSON or ZIP) or a database.",
        ),
    ] = None,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV table: sample, label.")] = None,
    classes: Annotated[
        bool | None,
        typer.Option("--classes/--no-classes", help="Whether the labels are classes. Found out by default."),
    ] = None,
    overlap: Annotated[
        str | None,
        typer.Option(help="The test that gave the counts: inversion (the default), swap, ancilla or bell."),
    ] = None,
    qubits: Annotated[int | None, typer.Option(help="How many qubits the test measured.")] = None,
    flips: Annotated[
        str,
        typer.Option(help="Bit-flip tolerance: auto, on, off, or the flipped bits that a success may have."),
    ] = "auto",
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Add up a pair's rows although they differ in this column."),
    ] = None,
    column: Columns = None,
    shots: Annotated[
        int | None, typer.Option(help="The shots behind each overlap or probability.", rich_help_panel=MATRIX)
    ] = None,
    test: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Test samples against the training ones.", rich_help_panel=MATRIX),
    ] = None,
    job: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Fetch this job, in place of FILE.", rich_help_panel=RUNTIME),
    ] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV table: circuit (from 0), i, j.", rich_help_panel=RUNTIME),
    ] = None,
    order: Annotated[
        str | None,
        typer.Option(
            help="upper or strict: the triangle with or without its diagonal.", rich_help_panel=RUNTIME
        ),
    ] = None,
    register: Annotated[
        str | None,
        typer.Option(help="The classical register, if there are several.", rich_help_panel=RUNTIME),
    ] = None,
    account: Annotated[
        str | None, typer.Option(help="The job's saved account.", rich_help_panel=RUNTIME)
    ] = None,
    instance: Annotated[str | None, typer.Option(help="The job's instance.", rich_help_panel=RUNTIME)] = None,
    device: Annotated[str | None, typer.Option(help="The device that the counts came from.")] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="The counts came from a simulation.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="The run's name; by default the file's.")] = None,
    no_learn: Annotated[bool, typer.Option("--no-learn", help="Train nothing.")] = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Store overlap counts measured elsewhere, denoise them and train on them. Or merge a database's runs."""
    if file and is_database(file):
        from qnm_hw.experiments.sharing import merge_database

        given = {key for key, value in context.params.items() if value not in (None, False, (), [], "auto")}
        if given - {"file", "db", "as_json", "no_learn"} or classes is not None:
            raise InputError(
                f"{file} is a database, whose runs are merged as they are. Give only --db and --json."
            )
        show_result(as_json, merge_database(file, db))
        return
    result = qnm_hw.import_counts(
        file,
        db,
        labels=labels,
        classes=classes,
        overlap=overlap,
        qubits=qubits,
        flips=int(flips) if flips.isdecimal() else flips,
        ignore=ignore or (),
        columns=named_columns(column),
        shots=shots,
        test=test,
        job=job or (),
        pairs=pairs,
        order=order,
        register=register,
        account=account,
        instance=instance,
        device=device,
        simulated=simulated,
        name=name,
        learn=not no_learn,
    )
    show_result(as_json, result)
