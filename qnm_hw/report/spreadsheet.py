"""The project's one CSV writer. Users' text stays text when a spreadsheet opens the file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from qnm_hw.files import Inputs, writing

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(path: str | Path, frame: pd.DataFrame, inputs: Inputs = ()) -> Path:
    """Write `frame` without its index, as `files.write_file` would.

    Text that would run as a formula gets a leading apostrophe.
    """
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, frame.iloc[:, position].map(_as_text))
    with writing(path, inputs) as draft:
        safe.to_csv(draft, index=False)
    return Path(path).expanduser()


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
