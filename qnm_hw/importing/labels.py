"""The labels of imported samples, from a file of their own or from the table of counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.importing.names import read_names
from qnm_hw.importing.pairs import Pairs
from qnm_hw.reading import CsvTable, TableSource, read_table
from qnm_hw.reading.labels import Labels

SAMPLE_COLUMNS = ("sample", "i", "id", "name", "index")
LABEL_COLUMNS = ("label", "labels", "y", "class")
INLINE_COLUMNS = ("label_i", "label_j")


@dataclass(frozen=True, eq=False)
class _LabelCells:
    """Where a table gives labels: some of its columns, and for each of their cells the state."""

    table: CsvTable
    columns: list[str]
    states: np.ndarray  # (rows, columns)


def read_labels(
    pairs: Pairs, source: TableSource | np.ndarray | None, classes: bool | None, test: np.ndarray
) -> Labels:
    """Read the labels of the table's states.

    Args:
        pairs: The table of counts, which may hold the labels itself.
        source: A table of labels, or the labels alone in the samples' order.
        classes: Whether the labels are classes. By default text is, and so are a few whole numbers.
        test: The test samples, whose labels may be left out.

    Raises:
        InputError: If a label is no sample's, or a sample has two.
    """
    cells = _inline(pairs) if source is None else _in_table(pairs, source, test)
    if not cells.columns:
        return Labels(np.full(len(pairs.names), np.nan))
    found = Labels.read(cells.table, cells.columns, classes)
    text = np.column_stack([cells.table.text(column) for column in cells.columns])
    values = _for_each_state(pairs, cells, found.values, text)
    return Labels(values, found.classes).with_numbered_classes(classes)


def _inline(pairs: Pairs) -> _LabelCells:
    table = pairs.table
    if "label" in table:
        raise InputError(
            f"{table.path} has a column 'label', but each row has two samples. "
            "Name it label_i or label_j, or give a file of labels with --labels."
        )
    sides = [side for side, column in enumerate(INLINE_COLUMNS) if column in table]
    return _LabelCells(table, [INLINE_COLUMNS[side] for side in sides], pairs.written[:, sides])


def _in_table(pairs: Pairs, source: TableSource | np.ndarray, test: np.ndarray) -> _LabelCells:
    import pandas as pd

    if isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1:
        source = pd.Series(source).to_frame("label")
    table = read_table(source, [*SAMPLE_COLUMNS, *LABEL_COLUMNS])
    column = table.require(*LABEL_COLUMNS)
    states = (
        _named_states(table, pairs) if table.find(*SAMPLE_COLUMNS) else _states_in_order(table, pairs, test)
    )
    return _LabelCells(table, [column], states[:, None])


def _named_states(table: CsvTable, pairs: Pairs) -> np.ndarray:
    names, places = read_names(table, table.require(*SAMPLE_COLUMNS))
    states = pairs.names.find(names)[places[:, 0]]
    if (states < 0).any():
        row, (first, last) = int(states.argmin()), pairs.names.text[[0, -1]]
        raise InputError(
            f"{table.where(row)}: {pairs.table.path.name} has no sample {names.text[places[row, 0]]!r}; its "
            f"samples run from {first!r} to {last!r}. Name or number the samples alike in both files."
        )
    return states


def _states_in_order(table: CsvTable, pairs: Pairs, test: np.ndarray) -> np.ndarray:
    states, numbers = np.arange(len(pairs.names)), pairs.names.numbers
    are_counted = numbers is not None and any(np.array_equal(numbers, states + start) for start in (0, 1))
    training = states[: len(states) - len(test)]
    # An empty row would shift the labels below it.
    if (
        are_counted
        and len(table) == len(training) == np.ptp(table.lines) + 1
        and not np.isin(training, test).any()
    ):
        return training
    if len(table) != len(states) or not are_counted:
        raise InputError(
            f"{table.path} has {len(table):,} labels and does not say whose they are. Add a column 'sample' "
            f"with the names that {pairs.table.path.name} uses for its {len(states):,} samples."
        )
    return states


def _for_each_state(pairs: Pairs, cells: _LabelCells, values: np.ndarray, text: np.ndarray) -> np.ndarray:
    """Give each state the value of its cells, which must all agree."""
    given = np.isfinite(values)
    rows, states, values, text = np.nonzero(given)[0], cells.states[given], values[given], text[given]
    labelled, first, inverse = np.unique(states, return_index=True, return_inverse=True)
    if (differs := values != values[first][inverse]).any():
        cell = int(differs.argmax())
        raise InputError(
            f"{cells.table.where(rows[cell])}: sample {pairs.names.text[states[cell]]!r} has the label "
            f"{text[cell]!r} here and {text[first[inverse[cell]]]!r} above. Give it one label."
        )
    labels = np.full(len(pairs.names), np.nan)
    labels[labelled] = values[first]
    return labels
