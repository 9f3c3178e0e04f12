"""The command that imports counts measured elsewhere."""

from pathlib import Path
from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import DEFAULT_DB, Db, Json, show_result

app = typer.Typer()


@app.command("import")
def import_counts(
    counts: Annotated[
        Path,
        typer.Argument(
            metavar="COUNTS", help="A CSV table: i, j, and either shots and successes or bit-string counts."
        ),
    ],
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV table: sample, label.")] = None,
    overlap: Annotated[
        str, typer.Option(help="The test that gave the counts: inversion, swap, ancilla or bell.")
    ] = "inversion",
    qubits: Annotated[int | None, typer.Option(help="How many qubits the test measured.")] = None,
    device: Annotated[str | None, typer.Option(help="The device that the counts came from.")] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="The counts came from a simulation.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="The run's name; by default the file's.")] = None,
    no_learn: Annotated[bool, typer.Option("--no-learn", help="Train nothing.")] = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Store overlap counts measured elsewhere, denoise them and train on them."""
    result = qnm_hw.import_counts(
        counts,
        db,
        labels=labels,
        overlap=overlap,
        qubits=qubits,
        device=device,
        simulated=simulated,
        name=name,
        learn=not no_learn,
    )
    show_result(as_json, result)
