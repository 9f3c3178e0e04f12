"""The classifier on CSV files. A fault in a row is reported with its line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qnm_hw.classifier.encoding import RowError
from qnm_hw.classifier.estimator import CircuitCentricClassifier
from qnm_hw.classifier.results import FitSummary, Prediction, Score
from qnm_hw.errors import InputError
from qnm_hw.reading import Table, column_key, read_table
from qnm_hw.report.spreadsheet import write_csv

if TYPE_CHECKING:
    from qnm_hw.measure.summary import PlanSummary

LABEL_NAMES = ("label", "class", "target")
MISSING_LABELS = {"", "na", "n/a", "#n/a", "nan", "null", "?"}
PLOT_FORMATS = (".png", ".svg", ".pdf")


def fit_classifier(
    data: str | Path,
    out: str | Path = "model.json",
    *,
    label: str | None = None,
    ignore: Sequence[str] = (),
    plot: str | Path | None = None,
    plan: bool = False,
    **settings: Any,
) -> FitSummary | PlanSummary:
    """Train on every column but the label and those to `ignore`, and save the model.

    `settings` go to `CircuitCentricClassifier`. With `plan`, only the cost is returned.
    """
    # A saved model keeps no backend, so one that is named here can only be meant for training.
    measured = settings.get("backend", "exact") != "exact" or settings.get("require_hardware")
    if measured and settings.setdefault("training", "refine") == "statevector":
        raise InputError(
            "Training on the statevector uses no backend. Use --training refine or --training counts, "
            "or give the backend to `predict` and `score` only."
        )
    classifier = CircuitCentricClassifier(**settings)
    if plot and Path(plot).suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot: cannot tell the format of {plot}. End it in {', '.join(PLOT_FORMATS)}.")
    _check_output(out, data, classifier.db)
    _check_output(plot, data, classifier.db, out)
    table = read_table(data)
    label = _label_column(table, label)
    unused = {label, *map(table.require, ignore)}
    names = [name for name in table.headers if column_key(name) not in unused]
    if not names:
        raise InputError(f"{data} has no column besides the label {label!r}. Add columns of features.")
    X, y = _features(table, names), _labels(table, label, as_numbers=None)
    _refuse_stray_classes(table, y)
    with _lines_of(table):
        if plan:
            return classifier.plan_fit(X, y)
        model = classifier.fit(X, y).model_.model_copy(update={"label": label})
    model.save(out)
    if plot:
        from qnm_hw.classifier.figure import plot_training

        plot_training(model, X.to_numpy(), np.searchsorted(classifier.classes_, y), Path(plot))
    return FitSummary(model, [str(path) for path in (out, plot) if path])


def predict_classes(
    model: str | Path,
    data: str | Path,
    out: str | Path | None = None,
    *,
    plan: bool = False,
    **measuring: Any,
) -> Prediction | PlanSummary:
    """Classify each row of `data`, whose columns are found by name. `out` gets a row for each."""
    classifier = CircuitCentricClassifier.load(model, **measuring)
    _check_output(out, data, model, classifier.db)
    table = read_table(data)
    X = _known_features(table, classifier, classifier.model_.label)
    with _lines_of(table):
        if plan:
            return classifier.plan(X)
        prediction = classifier.measure(X)
    if out:
        write_csv(out, pd.concat([pd.Series(table.lines, name="line"), prediction.frame()], axis=1))
    return prediction


def score_classifier(
    model: str | Path, data: str | Path, *, label: str | None = None, plan: bool = False, **measuring: Any
) -> Score | PlanSummary:
    """Raw against mitigated accuracy on a labelled table."""
    classifier = CircuitCentricClassifier.load(model, **measuring)
    table = read_table(data)
    label = _label_column(table, label or table.find(classifier.model_.label))
    X = _known_features(table, classifier, label)
    if (kind := classifier.classes_.dtype.kind) == "b":
        y = np.array([{"true": 1, "false": 0}.get(cell.lower(), cell) for cell in table.text(label)], object)
    else:
        y = _labels(table, label, as_numbers=kind in "iuf")
    with _lines_of(table):
        return classifier.plan(X) if plan else classifier.evaluate(X, y)


def export_classifier(model: str | Path, out: str | Path) -> Path:
    """Write the trained circuit as OpenQASM 3, with the encoding's angles as inputs."""
    _check_output(out, model)
    Path(out).write_text(CircuitCentricClassifier.load(model).to_qasm(), encoding="utf-8")
    return Path(out)


def _check_output(out: str | Path | None, *others: str | Path) -> None:
    """Before any work is done or paid for."""
    if out is None:
        return
    path = Path(out).resolve()
    if path in (Path(other).expanduser().resolve() for other in others):
        raise InputError(f"Writing {out} would destroy another file of this command. Choose another name.")
    if (
        path.is_dir()
        or not path.parent.is_dir()
        or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        raise InputError(f"Cannot write {out}. Name a file in a folder that exists and is writable.")


@contextmanager
def _lines_of(table: Table) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise InputError(f"{table.where(error.row)}: {error.fault}") from error


def _label_column(table: Table, name: str | None) -> str:
    if name:
        return table.require(name)
    if found := table.find(*LABEL_NAMES) or (table.columns[-1] == "y" and "y"):
        return found
    raise InputError(
        f"{table.path} has no column named {', '.join(LABEL_NAMES)}. "
        f"Name the column of classes, as in --label {table.headers[-1]!r}."
    )


def _features(table: Table, names: Sequence[str]) -> pd.DataFrame:
    try:
        return pd.DataFrame(table.matrix(names), columns=list(names))
    except InputError as error:
        if not all(name in table for name in names):
            raise
        raise InputError(f"{error} If the column is no feature, train with --ignore and its name.") from error


def _known_features(table: Table, classifier: CircuitCentricClassifier, label: str) -> Any:
    """A model that was trained on a plain array has no names, and takes the columns in their order."""
    if names := classifier.model_.features:
        return _features(table, names)
    label_key = table.find(label, *LABEL_NAMES)
    return table.matrix([name for name in table.columns if name != label_key] or [label])


def _labels(table: Table, name: str, as_numbers: bool | None) -> np.ndarray:
    """Whole numbers if all are, so that 1 and 1.0 are one class. Otherwise text."""
    text = table.text(name)
    distinct = pd.unique(text)
    if missing := [cell for cell in distinct if cell.lower() in MISSING_LABELS]:
        row = int((text == missing[0]).argmax())
        raise InputError(f"{table.where(row)}: the label is missing. Fill it in or remove the row.")
    is_code = any(re.fullmatch(r"0\d+", cell) for cell in distinct)  # such as the bit string 01
    if as_numbers is False or (as_numbers is None and is_code):
        return text
    try:
        table.numbers(name)
    except InputError:
        if as_numbers:
            raise
        return text
    return table.integers(name)


def _refuse_stray_classes(table: Table, labels: np.ndarray) -> None:
    """A misspelt label or a row of totals would otherwise be trained as a class of its own."""
    counts = pd.Series(labels).value_counts()
    spellings: dict[str, Any] = {}
    for name, count in counts.items():
        usual = spellings.setdefault(str(name).casefold(), name)
        if usual != name or (count == 1 and len(counts) > 2):
            fault = f"differs from {usual!r} only in case" if usual != name else "is on no other row"
            row = int((labels == name).argmax())
            raise InputError(f"{table.where(row)}: the label {name!r} {fault}. Correct it or remove the row.")
