"""When a column's name and a wanted name are the same."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from qnm_hw.errors import InputError
from qnm_hw.text import listed


def column_key(header: str) -> str:
    """What a header is matched by: `" Noise Scale"` and `"noise_scale"` name one column."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", header).strip().casefold())


def spelling(name: str) -> tuple[str, ...]:
    """A name's words and numbers, by which `x[0]`, `x_0`, `X0` and OpenQASM's `_x_0_` are one name."""
    return tuple(re.findall(r"\d+|[^\W\d_]+", column_key(name)))


def match_columns(columns: Sequence[object], names: Sequence[str], source: str) -> list[int]:
    """Find each of a circuit's parameters among named columns.

    Position never counts, because Qiskit sorts parameters by name. A column that is spelt exactly as the
    parameter wins. Otherwise letter case does not count, and after that neither does punctuation.

    Args:
        columns: A table's headers, a data frame's columns, or the keys of a mapping.
        names: The parameters' names.
        source: What messages call the columns' owner, such as a file's name or "X".

    Returns:
        For each name, its place in `columns`.

    Raises:
        InputError: A parameter has no column or several, or two parameters have the same one.
    """
    headers = [str(column) for column in columns]
    matches: dict[str, list[int]] = {name: [] for name in names}
    for key in (str, column_key, spelling):
        places = defaultdict(list)
        for place, header in enumerate(headers):
            places[key(header)].append(place)
        matches = {name: found or places[key(name)] for name, found in matches.items()}

    if missing := [name for name, found in matches.items() if not found]:
        raise InputError(
            f"{source} has no column for the circuit's {_quoted(missing)}; its columns are "
            f"{_quoted(headers)}. Name one column after each parameter, in any order."
        )
    owners: dict[int, str] = {}
    for name, found in matches.items():
        if len(found) > 1:
            raise InputError(
                f"{source}: the columns {_quoted([headers[place] for place in found])} could each be the "
                f"parameter {name!r}. Rename all but one."
            )
        if (owner := owners.setdefault(found[0], name)) != name:
            raise InputError(
                f"{source}: the column {headers[found[0]]!r} could be the parameter {owner!r} or {name!r}. "
                "Give the parameters names that differ in more than letter case and punctuation."
            )
    return list(owners)


def rows_as_frame(X: Any, names: Sequence[object] = ()) -> Any:
    """Make a data frame of rows that are pandas Series, which NumPy would read by position.

    A single Series is a row if its index has one of `names`; otherwise it may be a column. The frame's
    columns follow `names` if they are the same ones. Anything else is returned as it is.
    """
    wanted = {spelling(str(name)) for name in names}
    is_row = _is_series(X) and any(spelling(str(key)) in wanted for key in X.index)
    rows = [X] if is_row else X
    if not isinstance(rows, list | tuple) or not rows or not all(map(_is_series, rows)):
        return X
    import pandas as pd

    frame = pd.DataFrame(rows).infer_objects()
    return frame[list(names)] if set(frame.columns) == set(names) else frame


def _is_series(value: Any) -> bool:
    return hasattr(value, "iloc") and value.ndim == 1


def _quoted(names: Sequence[str]) -> str:
    return listed([repr(name) for name in names])
