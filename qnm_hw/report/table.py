"""The one way from a result to text, Markdown, HTML, LaTeX and JSON. Users' text stays text."""

from __future__ import annotations

import dataclasses
import html
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qnm_hw.report.latex import table_latex
from qnm_hw.text import printable


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already formatted. Any part may be empty."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    highlighted: Sequence[int] = ()  # rows

    def lines(self) -> list[tuple[str, bool]]:
        """Each line for a terminal, and whether it is emphasised. Cells are never cut or wrapped."""
        lines = []
        if self.title:
            lines += [(printable(self.title), True), ("", False)]
        body = self._render("simple" if self.headers else "plain", printable).splitlines()
        if self.headers:
            header, rule, *body = body
            lines += [(header, True), (rule, False)]
        lines += [(line, number in self.highlighted) for number, line in enumerate(body)]
        if self.notes:
            lines.append(("", False))
            lines += [(printable(note), False) for note in self.notes]
        return lines

    def __str__(self) -> str:
        return "\n".join(line for line, _ in self.lines())

    def markdown(self) -> str:
        """The rows and notes in GitHub's Markdown. The title is left to the document around them."""
        return "\n".join([self._render("github", _markdown_text), "", *self.notes, ""])

    def latex(self) -> str:
        """The table for a paper. It needs the packages booktabs and graphicx."""
        return table_latex(self.title, self.headers, self.rows, self.notes, self.highlighted)

    def html(self) -> str:
        """The table for a page or a notebook."""
        parts = [f'<div class="scroll">{self._render("unsafehtml", _html_text, "<strong>{}</strong>")}</div>']
        if self.title:
            parts.insert(0, f'<p class="quiet">{_html_text(self.title)}</p>')
        parts += [f'<p class="quiet">{_html_text(note)}</p>' for note in self.notes]
        return "\n".join(parts)

    _repr_html_ = html

    def _render(self, style: str, escape: Callable[[str], str], emphasis: str = "{}") -> str:
        from tabulate import tabulate

        rows = [[escape(cell) for cell in row] for row in self.rows]
        for number in self.highlighted:
            rows[number] = [emphasis.format(cell) for cell in rows[number]]
        headers = [escape(header) for header in self.headers]
        return tabulate(rows, headers, style, disable_numparse=True, preserve_whitespace=True)


def _html_text(text: str) -> str:
    return html.escape(printable(text))


def _markdown_text(text: str) -> str:
    return re.sub(r"([|<\[\\])", r"\\\1", printable(text))


class Tabular(ABC):
    """A result. It prints as its tables, in a terminal and in a notebook, and `--json` prints `as_json`."""

    @abstractmethod
    def tables(self) -> list[TextTable]:
        """What people read."""

    def as_json(self) -> Any:
        """What programs read: plain values that `json.dumps` takes. By default, a dataclass's fields."""
        return _fields_as_json(self)

    def latex(self) -> str:
        """The tables for a paper. They need the packages booktabs and graphicx."""
        return "\n\n".join(table.latex() for table in self.tables())

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "\n".join(table.html() for table in self.tables())


def jsonable(value: Any) -> Any:
    """Turn results, dataclasses, arrays and paths into JSON's values. NaN and infinity become None."""
    if hasattr(value, "as_json"):
        return jsonable(value.as_json())
    if dataclasses.is_dataclass(value):
        return _fields_as_json(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return jsonable(value.tolist())
    if isinstance(value, Mapping):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def _fields_as_json(value: Any) -> dict[str, Any]:
    return {field.name: jsonable(getattr(value, field.name)) for field in dataclasses.fields(value)}


@dataclass(frozen=True, repr=False)
class Written(Tabular):
    """The result of a command that only writes files."""

    written: Sequence[Path]

    def tables(self) -> list[TextTable]:
        return [TextTable("", [], [[f"Wrote {path}"] for path in self.written])]
