"""`qnm classifier`: the circuit-centric classifier on CSV files."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qnm_hw.cli.common import (
    DEFAULT_DB,
    Db,
    Json,
    PlanOnly,
    Yes,
    ask_to_spend,
    show_result,
    show_written,
)
from qnm_hw.cli.settings import LEARN, MEASURE, Tables, given_settings, with_settings

app = typer.Typer(no_args_is_help=True, help="Train and run the circuit-centric classifier.")

Data = Annotated[Path, typer.Argument(metavar="CSV", help="A table with a header row.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `fit` saved.")]
Label = Annotated[str | None, typer.Option(help="The column of classes; by default label, class or target.")]
TRAINING, READING = "qnm_hw.classifier.settings:TrainingSettings", "qnm_hw.measure.arguments:Reading"
MEASURING: Tables = {
    MEASURE: (
        *("backend", "shots", "tiles", "rounds", "qubits", "noise", "zne_scales"),
        *("max_qpu_seconds", "account", "instance"),
    ),
    READING: None,
    LEARN: ["extrapolation"],
}


def _given(context: typer.Context) -> dict[str, Any]:
    """Give all that the user set, as the Python API takes it."""
    own = {name: value for name, value in context.params.items() if value is not None and name != "as_json"}
    return own | given_settings(context)


@app.command(cls=with_settings({TRAINING: None, **MEASURING}))
def fit(
    context: typer.Context,
    data: Data,
    out: Annotated[Path, typer.Option(help="Where the model is saved.")] = Path("model.json"),
    label: Label = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to leave out; may be repeated.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the loss and boundary: .png, .svg, .pdf.")] = None,
    random_state: Annotated[int | None, typer.Option(help="The seed of starts and batches.")] = None,
    plan: PlanOnly = False,
    yes: Yes = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Train on a table, and save the model as JSON."""
    from qnm_hw.classifier.files import fit_classifier

    show_result(as_json, fit_classifier(**_given(context), confirm=ask_to_spend, verbose=True))


@app.command(cls=with_settings(MEASURING))
def predict(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    out: Annotated[Path | None, typer.Option(help="Write every row's prediction to this CSV file.")] = None,
    plan: PlanOnly = False,
    yes: Yes = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Classify the rows of a table. Stored counts are reused."""
    from qnm_hw.classifier.files import predict_classes

    show_result(as_json, predict_classes(**_given(context), confirm=ask_to_spend))


@app.command(cls=with_settings(MEASURING))
def score(
    context: typer.Context,
    model: ModelFile,
    data: Data,
    label: Label = None,
    plan: PlanOnly = False,
    yes: Yes = False,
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


@app.command(
    cls=with_settings(
        {
            MEASURE: ["shots"],
            TRAINING: ["copies", "structure", "training", "measured_steps"],
            READING: ["seed"],
        }
    )
)
def markovianity(
    context: typer.Context,
    channel: Annotated[str, typer.Argument(metavar="CHANNEL", help="amplitude_damping or phase_damping.")],
    backend: Annotated[str | None, typer.Option(help="exact, aer or fake_*; fake_fez by default.")] = None,
    splits: Annotated[int | None, typer.Option(help="Of the samples, 80 to 20; 10 by default.")] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Tell Markovian from non-Markovian states of a channel, beside a kernel SVM."""
    from qnm_hw.classifier.study import classify_markovianity

    show_result(as_json, classify_markovianity(**_given(context)))
