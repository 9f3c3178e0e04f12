"""A table of text, for the terminal, a notebook or a page. Its cells are never read as markup."""

from __future__ import annotations

import html
from collections.abc import Sequence
from dataclasses import dataclass, field

from qnm_hw.text import printable


@dataclass(frozen=True)
class TextTable:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    highlighted: Sequence[int] = field(default_factory=tuple)  # rows

    def lines(self) -> list[tuple[str, bool]]:
        """Each line, and whether it is emphasised. Cells are never cut or wrapped."""
        from rich.cells import cell_len

        cells = [
            [printable(cell) for cell in row]
            for row in ([self.headers] if self.headers else []) + list(self.rows)
        ]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        body = [
            "  ".join(
                cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
            ).rstrip()
            for row in cells
        ]
        head = (
            [(body.pop(0), True), ("  ".join("-" * width for width in widths), False)] if self.headers else []
        )
        title = [(printable(self.title), True), ("", False)] if self.title else []
        notes = [("", False), *((printable(note), False) for note in self.notes)] if self.notes else []
        return [*title, *head, *((line, k in self.highlighted) for k, line in enumerate(body)), *notes]

    def __str__(self) -> str:
        return "\n".join(line for line, _ in self.lines())

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str, style: str = "") -> str:
            return f"<tr{style}>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        bold = ' style="font-weight:bold"'
        body = "".join(row(cells, "td", bold * (k in self.highlighted)) for k, cells in enumerate(self.rows))
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return (
            f"<table><caption>{html.escape(self.title)}</caption><thead>{row(self.headers, 'th')}</thead>"
            f"<tbody>{body}</tbody></table>{notes}"
        )


class Tabular:
    """A result that prints as its tables, in a terminal and in a notebook."""

    def tables(self) -> list[TextTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self.tables())
