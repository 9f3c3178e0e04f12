"""The table of a job with the user's own states: the values of the circuit's parameters, and labels."""

from collections.abc import Sequence

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.progress import log
from qnm_hw.reading import TableSource, column_key, match_columns, read_table
from qnm_hw.reading.labels import Labels, missing_mark, two_spellings
from qnm_hw.text import listed


def read_samples(
    source: TableSource, names: Sequence[str], label: str | None, classes: bool | None
) -> tuple[np.ndarray, Labels]:
    """Read the values of a circuit's parameters, shaped (samples, names), and the samples' labels.

    Without `label`, the table need not have any, and they are NaN. Without `classes`, the labels decide it.
    """
    table = read_table(source, [*names, label or "label"])
    path = table.path
    if not 2 <= len(table) <= limits.SAMPLES:
        raise InputError(f"{path} has {len(table):,} rows of values. Give from 2 to {limits.SAMPLES:,}.")
    columns = [table.columns[place] for place in match_columns(table.headers, names, str(path))]
    label = table.require(label) if label else table.find("label")
    if unused := [repr(name) for name in table.headers if column_key(name) not in {*columns, label}]:
        remedy = "" if label else ' To train on one, add label = "NAME" under [data].'
        log.warning("%s: columns not used: %s.%s", path.name, listed(unused), remedy)
    if label is None:
        return table.matrix(columns), Labels(np.full(len(table), np.nan))
    cells = Labels.read(table, [label], classes)
    labels = Labels(cells.values[:, 0], cells.classes).with_numbered_classes(classes)
    if (empty := np.isnan(labels.values)).any():
        log.warning("%s has no label.", table.where(int(empty.argmax())))
    if not classes:
        _refuse_doubtful_classes(str(path), labels.classes or [])
    return table.matrix(columns), labels


def _refuse_doubtful_classes(source: str, names: list[str]) -> None:
    remedy = "If these classes are meant, add classes = true under [data]."
    if mark := missing_mark(names):
        raise InputError(f"{source} has the label {mark!r}. Leave a missing label empty. {remedy}")
    if pair := two_spellings(names):
        raise InputError(
            f"{source} has the labels {pair[0]!r:.60} and {pair[1]!r:.60}. Spell them alike. {remedy}"
        )
