"""The command that imports counts or runs from elsewhere."""

from pathlib import Path
from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import DEFAULT_DB, Db, Json, show_result
from qnm_hw.errors import InputError
from qnm_hw.files import is_database

app = typer.Typer()


@app.command("import")
def import_file(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A CSV table with i, j, and shots and successes or bit-string counts; or another database.",
        ),
    ],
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
    if is_database(file):
        from qnm_hw.experiments.sharing import merge_database

        described = (labels, classes, overlap, qubits, ignore, device, name)
        if simulated or flips != "auto" or any(option is not None for option in described):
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
        device=device,
        simulated=simulated,
        name=name,
        learn=not no_learn,
    )
    show_result(as_json, result)
