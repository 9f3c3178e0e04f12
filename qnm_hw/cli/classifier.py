"""`qnm classifier`: the circuit-centric classifier on CSV files."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qnm_hw.cli.common import (
    DEFAULT_DB,
    Backend,
    Db,
    Json,
    RequireHardware,
    Yes,
    ask_to_spend,
    show_result,
    show_written,
)
from qnm_hw.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Train and run the circuit-centric classifier.")

Data = Annotated[Path, typer.Argument(metavar="CSV", help="A table with a header row.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `fit` saved.")]
Label = Annotated[str | None, typer.Option(help="The column of classes; by default label, class or target.")]
Copies = Annotated[int | None, typer.Option(help="Copies of the encoded state; 2 bends the boundary more.")]
Structure = Annotated[str | None, typer.Option(help="entangling, chain, or gates such as 'ry 0; crx 1 0'.")]
Training = Annotated[str | None, typer.Option(help="statevector, counts (on --backend), or refine (both).")]
MeasuredSteps = Annotated[int | None, typer.Option(help="Steps on counts: 100, or 20 to refine.")]
Shots = Annotated[int | None, typer.Option(help="Shots for each circuit.")]
Tiles = Annotated[str | None, typer.Option(help="Copies of the circuit side by side: a number, or auto.")]
Rounds = Annotated[str | None, typer.Option(help="Repetitions inside one execution: a number, or auto.")]
ZneScales = Annotated[str | None, typer.Option(help="Noise scales, as in 1,3,5; 1 turns ZNE off.")]
Mitigation = Annotated[str | None, typer.Option(help="raw, readout or zne; by default the fullest measured.")]
Seed = Annotated[int | None, typer.Option(help="Of the measurement. Another seed measures again.")]
Cap = Annotated[float | None, typer.Option(help="The cap on this whole command; 600 by default.")]
Account = Annotated[str | None, typer.Option(help="A saved IBM Quantum account.")]
Plan = Annotated[bool, typer.Option("--plan", help="Show the QPU time and price. Submits nothing.")]


def _given(context: typer.Context) -> dict[str, Any]:
    """The options that the user set, as the Python API takes them. The rest keep the API's defaults."""
    given = {name: value for name, value in context.params.items() if value is not None and name != "as_json"}
    for name in ("tiles", "rounds"):
        if given.get(name, "").isdecimal():
            given[name] = int(given[name])
    if "zne_scales" in given:
        try:
            given["zne_scales"] = [float(scale) for scale in given["zne_scales"].strip("[]").split(",")]
        except ValueError as error:
            raise InputError(f"--zne-scales: cannot read {given['zne_scales']!r}. Write 1,3,5.") from error
    return given


@app.command()
def fit(
    context: typer.Context,
    data: Data,
    out: Annotated[Path, typer.Option(help="Where the model is saved.")] = Path("model.json"),
    label: Label = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to leave out; may be repeated.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the loss and boundary: .png, .svg, .pdf.")] = None,
    encoding: Annotated[str | None, typer.Option(help="amplitude, amplitude_damping, phase_damping.")] = None,
    standardize: Annotated[bool, typer.Option(help="Centre, scale and pad the features.")] = True,
    environment: Annotated[bool, typer.Option(help="Let gates touch a channel's environment.")] = True,
    copies: Copies = None,
    structure: Structure = None,
    blocks: Annotated[int | None, typer.Option(help="Repeats of the structure.")] = None,
    objective: Annotated[str | None, typer.Option(help="logistic or likelihood.")] = None,
    starts: Annotated[int | None, typer.Option(help="Seeded starts; 4 by default.")] = None,
    max_iter: Annotated[int | None, typer.Option(help="Statevector steps a start; 200 by default.")] = None,
    random_state: Annotated[int | None, typer.Option(help="The seed of starts and batches.")] = None,
    training: Training = None,
    measured_steps: MeasuredSteps = None,
    step_shots: Annotated[int | None, typer.Option(help="Shots in a measured step; 64 by default.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Rows in a measured step; 16 by default.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The first measured step, in radians.")] = None,
    backend: Backend = None,
    shots: Shots = None,
    tiles: Tiles = None,
    rounds: Rounds = None,
    zne_scales: ZneScales = None,
    mitigation: Mitigation = None,
    seed: Seed = None,
    max_qpu_seconds: Cap = None,
    account: Account = None,
    plan: Plan = False,
    yes: Yes = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Train on a table, and save the model as JSON."""
    from qnm_hw.classifier.files import fit_classifier

    show_result(as_json, fit_classifier(**_given(context), confirm=ask_to_spend, verbose=True))


@app.command()
def predict(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    out: Annotated[Path | None, typer.Option(help="Write every row's prediction to this CSV file.")] = None,
    backend: Backend = None,
    shots: Shots = None,
    tiles: Tiles = None,
    rounds: Rounds = None,
    zne_scales: ZneScales = None,
    mitigation: Mitigation = None,
    seed: Seed = None,
    max_qpu_seconds: Cap = None,
    account: Account = None,
    plan: Plan = False,
    yes: Yes = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Classify the rows of a table. Stored counts are reused."""
    from qnm_hw.classifier.files import predict_classes

    show_result(as_json, predict_classes(**_given(context), confirm=ask_to_spend))


@app.command()
def score(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    label: Label = None,
    backend: Backend = None,
    shots: Shots = None,
    tiles: Tiles = None,
    rounds: Rounds = None,
    zne_scales: ZneScales = None,
    mitigation: Mitigation = None,
    seed: Seed = None,
    max_qpu_seconds: Cap = None,
    account: Account = None,
    plan: Plan = False,
    yes: Yes = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Compare raw and mitigated accuracy on a labelled table."""
    from qnm_hw.classifier.files import score_classifier

    show_result(as_json, score_classifier(**_given(context), confirm=ask_to_spend))


@app.command()
def export(
    model: ModelFile,
    out: Annotated[Path, typer.Option(help="The OpenQASM 3 file to write.")],
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Write the trained circuit as OpenQASM 3."""
    from qnm_hw.classifier.files import export_classifier

    show_written(as_json, [export_classifier(model, out, db)])


@app.command()
def markovianity(
    context: typer.Context,
    channel: Annotated[str, typer.Argument(metavar="CHANNEL", help="amplitude_damping or phase_damping.")],
    backend: Annotated[str | None, typer.Option(help="exact, aer or fake_*; fake_fez by default.")] = None,
    shots: Shots = None,
    splits: Annotated[int | None, typer.Option(help="Of the samples, 80 to 20; 10 by default.")] = None,
    copies: Copies = None,
    structure: Structure = None,
    training: Training = None,
    measured_steps: MeasuredSteps = None,
    seed: Seed = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Tell Markovian from non-Markovian states of a channel, beside a kernel SVM."""
    from qnm_hw.classifier.study import classify_markovianity

    show_result(as_json, classify_markovianity(**_given(context)))
