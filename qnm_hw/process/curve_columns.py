"""Open a table of curves, and give its columns and states the names that the reader knows."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.process.qiskit_experiments import POINT_COLUMNS, from_points, from_raw_data
from qnm_hw.reading import CsvTable, column_key, file_of, name_of
from qnm_hw.reading.formats import is_json
from qnm_hw.reading.sources import read_bytes, table_of

_UNITS = ("s", "ms", "us", "µs", "μs", "ns", "ps")
_TIME_HEADER = re.compile(
    r"(time|delay|wait|tau|t)(?:[\s_\-/(\[]+(?:in[\s_])?([^)\]]*)[)\]]?)?", re.IGNORECASE
)
_TRAILING_UNIT = re.compile(rf"[\s_/(\[]({'|'.join(_UNITS)})[)\]]?$", re.IGNORECASE)
_PAULI = r"(?:(?:exp|expval|expectation|mean)[_(\[]?|e[(\[])?[<⟨]?_?(?:(?:sigma|pauli|σ|s)_?)?{}_?[>⟩)\]]?"
_OTHER_HEADERS = {
    **{axis: re.compile(_PAULI.format(axis)) for axis in "xyz"},
    "p1": re.compile(r"p_?[(\[]?\|?[1e][>⟩]?[)\]]?|(excited_(state_)?)?population|excited"),
    "prepared": re.compile(r"prep|preparation|(prepared|initial|input)_state|initial"),
}
_COLUMNS = (
    *("series", "qubit", "sequence", "time", *(f"time_{unit}" for unit in _UNITS)),
    *("prepared", "basis", "shots", "ones", "x", "y", "z", "p1", "distance", "stderr"),
)
_OTHER_STATES = {
    "+": "+x x+ plus",
    "-": "-x x- minus",
    "+i": "i+ i +y y+ +j r plusi iplus",
    "-i": "i- -y y- -j l minusi iminus",
    "0": "0.0 +z z+ zero g ground",
    "1": "1.0 -z z- one e excited",
}
_STATES = {other: state for state, others in _OTHER_STATES.items() for other in others.split()}


def curve_table(source: Any, columns: Mapping[str, str] | None) -> CsvTable:
    """Read a CSV file, a data frame, or what qiskit-experiments gives."""
    path = file_of(source)
    data = read_bytes(path) if path else source
    if isinstance(data, list) or (isinstance(data, bytes) and is_json(data)):
        return from_raw_data(data, name_of(source))
    table = table_of(data, name_of(source), [*_COLUMNS, *POINT_COLUMNS], columns)
    if all(name in table for name in POINT_COLUMNS):
        return from_points(table)
    headers = {}
    for name, pattern in _OTHER_HEADERS.items():
        if name in table or (name != "prepared" and table.find("ones", "x", "distance")):
            continue
        found = [key for key in table.columns if pattern.fullmatch(key)]
        if len(found) > 1:
            raise InputError(
                f"{table.path}: {found[0]!r} and {found[1]!r} could both be {name}. Choose one with "
                f"--column {name}=HEADER."
            )
        if found:
            headers[name] = found[0]
    return table.renamed(headers)


def time_column(table: CsvTable) -> tuple[str, str]:
    """Find the column of times, and their unit. Without one, the column is "time" all the same."""
    headers = dict(zip(table.columns, table.headers, strict=True))
    if "time" in table:
        unit = _TRAILING_UNIT.search(headers["time"])  # of a header that --column names
        return "time", unit[1] if unit else ""
    spelt = {key: header if column_key(header) == key else key for key, header in headers.items()}
    found = {key: match for key, header in spelt.items() if (match := _TIME_HEADER.fullmatch(header))}
    plain = [key for key, match in found.items() if match[1].lower() == "time"]
    keys = plain or [key for key, match in found.items() if (match[2] or "s").lower() in _UNITS]
    if len(keys) > 1:
        first, second = (headers[key] for key in keys[:2])
        raise InputError(f"{table.path}: {first!r} and {second!r} both give a time. Choose with --column.")
    return (keys[0], found[keys[0]][2] or "") if keys else ("time", "")


def choices(table: CsvTable, column: str, allowed: tuple[str, ...]) -> np.ndarray:
    """The index in `allowed` of each row's entry, which may be a ket or another usual name of a state."""
    rows, entries = table.distinct(column)
    places = {word.casefold(): k for k, word in enumerate(allowed)}
    spelt = [re.sub(r"[|<>⟨⟩\s_]", "", entry).replace("−", "-").casefold() for entry in entries]
    found = np.array([places.get(word, places.get(_STATES.get(word, ""), -1)) for word in spelt])[rows]
    table.refuse(found < 0, f"{column} is {{!r:.42}}. Use one of: {', '.join(allowed)}.", entries[rows])
    return found
