"""The classifier on tables. A fault in a row is reported with its line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qnm_hw.classifier.encoding import RowError
from qnm_hw.classifier.estimator import CircuitCentricClassifier
from qnm_hw.classifier.results import Accuracies, ClassProbabilities, FitSummary
from qnm_hw.errors import InputError
from qnm_hw.files import check_output, write_file
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.reading import CsvTable, TableSource, column_key, file_of, read_table
from qnm_hw.reading.labels import missing_mark, two_spellings
from qnm_hw.report.spreadsheet import write_csv
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import protected_files

LABEL_NAMES = ("label", "class", "target")


def fit_classifier(
    data: TableSource,
    out: str | Path = "model.json",
    *,
    label: str | None = None,
    ignore: Sequence[str] = (),
    plot: str | Path | None = None,
    plan: bool = False,
    **settings: Any,
) -> FitSummary | PlanSummary:
    """Train on a CSV file or a data frame, and save the model.

    Args:
        data: The table. Every column but the label and those to `ignore` is a feature.
        out: The model file to write.
        label: The column of classes; by default label, class or target.
        plot: A .png, .svg or .pdf file for the loss and the decision boundary.
        plan: Return only what training from counts would cost.
        settings: Arguments of `CircuitCentricClassifier`.

    Returns:
        A summary of the model, or the plan.

    Raises:
        InputError: The table or a setting is faulty, or an output would replace an input.
    """
    # A saved model keeps no backend, so one that is named here can only be meant for training.
    measured = settings.get("backend", "exact") != "exact" or settings.get("require_hardware")
    if measured and settings.setdefault("training", "refine") == "statevector":
        raise InputError(
            "Training on the statevector uses no backend. Use --training refine or --training counts, "
            "or give the backend to `predict` and `score` only."
        )
    classifier = CircuitCentricClassifier(**settings)
    inputs = [file_of(data), *protected_files(Database(classifier.db))]
    check_output(out, inputs)
    if plot:
        from qnm_hw.report.plotting import check_format  # matplotlib is slow to load

        check_format(Path(plot).suffix, "--plot")
        check_output(plot, [*inputs, out])
    table = read_table(data, [label, *ignore] if label else [*LABEL_NAMES, "y", *ignore])
    label = _label_column(table, label)
    unused = {label, *map(table.require, ignore)}
    names = [name for name in table.headers if column_key(name) not in unused]
    if not names:
        raise InputError(f"{table.path} has no column besides the label {label!r}. Add columns of features.")
    X, y = _features(table, names), _labels(table, label, as_numbers=None)
    _refuse_stray_classes(table, y)
    with _lines_of(table):
        if plan:
            return classifier.plan_fit(X, y)
        model = classifier.fit(X, y).model_.model_copy(update={"label": label})
    model.save(out)
    if plot:
        from qnm_hw.classifier.figure import training_figure
        from qnm_hw.report.plotting import save

        save(training_figure(model, X.to_numpy(), np.searchsorted(classifier.classes_, y)), Path(plot))
    return FitSummary(model, [str(path) for path in (out, plot) if path])


def predict_classes(
    model: str | Path,
    data: TableSource,
    out: str | Path | None = None,
    *,
    plan: bool = False,
    **measuring: Any,
) -> ClassProbabilities | PlanSummary:
    """Classify each row of a CSV file or a data frame.

    Args:
        model: A saved model.
        data: The table. The model's features are found in it by name.
        out: A CSV file that gets a row for each of the table's.
        plan: Return only what measuring would cost.
        measuring: Arguments of `CircuitCentricClassifier`, such as `backend` and `shots`.

    Returns:
        Each row's class and probabilities, or the plan.

    Raises:
        InputError: A file or a setting is faulty, or `out` would replace an input.
    """
    classifier = CircuitCentricClassifier.load(model, **measuring)
    if out:
        check_output(out, [file_of(data), model, *protected_files(Database(classifier.db))])
    table = _read_for(classifier, data, classifier.model_.label)
    X = _known_features(table, classifier, classifier.model_.label)
    with _lines_of(table):
        if plan:
            return classifier.plan(X)
        prediction = classifier.measure(X)
    if out:
        write_csv(out, pd.concat([pd.Series(table.lines, name="line"), prediction.frame()], axis=1))
    return prediction


def score_classifier(
    model: str | Path, data: TableSource, *, label: str | None = None, plan: bool = False, **measuring: Any
) -> Accuracies | PlanSummary:
    """Compare raw and mitigated accuracy on a table whose column `label` holds the true classes.

    The other arguments and the errors are those of `predict_classes`.
    """
    classifier = CircuitCentricClassifier.load(model, **measuring)
    table = _read_for(classifier, data, label or classifier.model_.label)
    label = _label_column(table, label or table.find(classifier.model_.label))
    X = _known_features(table, classifier, label)
    if (kind := classifier.classes_.dtype.kind) == "b":
        y = np.array([{"true": 1, "false": 0}.get(cell.lower(), cell) for cell in table.text(label)], object)
    else:
        y = _labels(table, label, as_numbers=kind in "iuf")
    with _lines_of(table):
        return classifier.plan(X) if plan else classifier.evaluate(X, y)


def export_classifier(model: str | Path, out: str | Path, db: str | Path = DEFAULT_PATH) -> Path:
    """Write the trained circuit as OpenQASM 3, with the encoding's angles as inputs."""
    return write_file(
        out, CircuitCentricClassifier.load(model).to_qasm(), [model, *protected_files(Database(db))]
    )


def _read_for(classifier: CircuitCentricClassifier, data: TableSource, label: str) -> CsvTable:
    return read_table(data, classifier.model_.features or [label, *LABEL_NAMES])


@contextmanager
def _lines_of(table: CsvTable) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise InputError(f"{table.where(error.row)}: {error.fault}") from error


def _label_column(table: CsvTable, name: str | None) -> str:
    if name:
        return table.require(name)
    if found := table.find(*LABEL_NAMES):
        return found
    if table.columns[-1] == "y":  # elsewhere, y is more likely a coordinate
        return "y"
    raise InputError(
        f"{table.path} has no column named {', '.join(LABEL_NAMES)}. "
        f"Name the column of classes, as in --label {table.headers[-1]!r}."
    )


def _features(table: CsvTable, names: Sequence[str]) -> pd.DataFrame:
    try:
        return pd.DataFrame(table.matrix(names), columns=list(names))
    except InputError as error:
        if not all(name in table for name in names):
            raise
        raise InputError(f"{error} If the column is no feature, train with --ignore and its name.") from error


def _known_features(table: CsvTable, classifier: CircuitCentricClassifier, label: str) -> Any:
    """Pick the model's features: by name, or in their order if it was trained on a plain array."""
    if names := classifier.model_.features:
        return _features(table, names)
    label_key = table.find(label, *LABEL_NAMES)
    return table.matrix([name for name in table.columns if name != label_key] or [label])


def _labels(table: CsvTable, name: str, as_numbers: bool | None) -> np.ndarray:
    """Read the labels: as whole numbers if all are, so that 1 and 1.0 are one class, and else as text."""
    text = table.text(name)
    distinct = pd.unique(text)
    if (mark := missing_mark(distinct)) is not None:
        table.refuse(text == mark, "the label is missing. Fill it in or remove the row.")
    if as_numbers is None:
        is_code = any(re.fullmatch(r"0\d+", cell) for cell in distinct)  # such as the bit string 01
        as_numbers = not is_code and bool(np.isfinite(table.floats(name)).all())
    return table.integers(name) if as_numbers else text


def _refuse_stray_classes(table: CsvTable, labels: np.ndarray) -> None:
    """Refuse a misspelt label, which would be trained as a class of its own."""
    counts, remedy = pd.Series(labels).value_counts(), "Correct it or remove the row."
    if pair := two_spellings(map(str, counts.index)):
        usual, name = pair
        table.refuse(labels == name, f"the label {name!r} differs from {usual!r} only in case. {remedy}")
    if len(counts) > 2 and (single := counts.index[counts == 1].tolist()):
        table.refuse(labels == single[0], f"the label {single[0]!r} is on no other row. {remedy}")
