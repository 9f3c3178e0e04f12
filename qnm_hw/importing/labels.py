"""The labels of imported samples, from a file of their own or from the table of counts."""

from pathlib import Path

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.importing.pairs import Pairs, as_text, identifiers, text_names
from qnm_hw.reading import Table, read_table

SAMPLE_COLUMNS = ("sample", "i", "id", "name", "index")


def read_labels(pairs: Pairs, path: str | Path | None, landmarks: np.ndarray) -> np.ndarray:
    """One for each state, NaN where there is none."""
    if path is None:
        return _inline(pairs)
    table = read_table(path)
    values = table.numbers(table.require("label", "labels", "y"), allow_empty=True)
    states = _named_states(table, pairs) if table.find(*SAMPLE_COLUMNS) else _states_in_order(table, pairs)
    unlisted = np.setdiff1d(np.arange(len(pairs.names)), [*states, *landmarks])
    if len(unlisted):
        raise InputError(
            f"{path} has no row for {len(unlisted):,} of the samples, such as "
            f"{as_text(pairs.names[unlisted[:1]])[0]!r}. Add one for each."
        )
    return _collected(table, pairs, np.arange(len(table)), states, values)


def _inline(pairs: Pairs) -> np.ndarray:
    table = pairs.table
    if "label" in table:
        raise InputError(
            f"{table.path} has a column 'label', but each row has two samples. "
            "Name it label_i or label_j, or give a file of labels with --labels."
        )
    values = [
        table.numbers(name, allow_empty=True) if name in table else np.full(len(table), np.nan)
        for name in ("label_i", "label_j")
    ]
    rows = np.repeat(np.arange(len(table)), 2)
    return _collected(table, pairs, rows, pairs.written.ravel(), np.column_stack(values).ravel())


def _named_states(table: Table, pairs: Pairs) -> np.ndarray:
    places = {name: state for state, name in enumerate(as_text(pairs.names))}
    column = table.require(*SAMPLE_COLUMNS)
    names = as_text(
        text_names(table, column) if pairs.names.dtype == object else identifiers(table, column)[:, 0]
    )
    for row, name in enumerate(names):
        if name not in places:
            first, last = as_text(pairs.names[[0, -1]])
            raise InputError(
                f"{table.where(row)}: {pairs.table.path.name} has no sample {name!r}; its samples run from "
                f"{first!r} to {last!r}. Name or number the samples alike in both files."
            )
    return np.array([places[name] for name in names])


def _states_in_order(table: Table, pairs: Pairs) -> np.ndarray:
    states = np.arange(len(pairs.names))
    if len(table) != len(states) or not any(np.array_equal(pairs.names, states + start) for start in (0, 1)):
        raise InputError(
            f"{table.path} has {len(table):,} labels and does not say whose they are. Add a column 'sample' "
            f"with the names that {pairs.table.path.name} uses for its {len(states):,} samples."
        )
    return states


def _collected(
    table: Table, pairs: Pairs, rows: np.ndarray, states: np.ndarray, values: np.ndarray
) -> np.ndarray:
    given = np.isfinite(values)
    rows, states, values = rows[given], states[given], values[given]
    labelled, first = np.unique(states, return_index=True)
    labels = np.full(len(pairs.names), np.nan)
    labels[labelled] = values[first]
    if (differs := values != labels[states]).any():
        k = int(differs.argmax())
        raise InputError(
            f"{table.where(rows[k])}: sample {as_text(pairs.names[states[[k]]])[0]!r} has the label "
            f"{values[k]:g} here and {labels[states[k]]:g} above. Give it one label."
        )
    return labels
