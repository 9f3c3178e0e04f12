"""Text and tables in LaTeX. Users' text is never read as markup."""

import re
from collections.abc import Sequence

from qnm_hw.text import printable

LONGEST_UNWRAPPED = 40  # characters in a cell
_SCORE = re.compile(r"(\d\.\d+)e(-?\d+)")
_SCORES = re.compile(rf"{_SCORE.pattern}( ± {_SCORE.pattern})?")


def escaped(text: str) -> str:
    """Write text so that it is typeset as it stands. A character that LaTeX lacks gives its code point."""
    from pylatexenc.latexencode import unicode_to_latex

    latex = unicode_to_latex(printable(text), unknown_char_policy="unihex", unknown_char_warning=False)
    return re.sub(r"-(?=-)|[\[\]*`]", r"{\g<0>}", latex)  # ligatures, and the arguments of \\ and \item


def table_latex(
    title: str,
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    notes: Sequence[str],
    bold: Sequence[int],
) -> str:
    """Give a floating table with its notes. It needs the packages booktabs and graphicx."""
    widths = [max(map(len, column)) for column in zip(*filter(None, [headers, *rows]), strict=True)]
    share = 0.75 / max(sum(width > LONGEST_UNWRAPPED for width in widths), 1)
    columns = "".join(
        rf"p{{{share:.2f}\linewidth}}" if width > LONGEST_UNWRAPPED else "l" for width in widths
    )
    lines = [
        r"\begin{table}[htbp]",
        *([rf"\caption{{{escaped(title)}}}\smallskip"] if title else []),
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        *([_row(headers), r"\midrule"] if headers else []),
        *(_row(row, number in bold) for number, row in enumerate(rows)),
        r"\bottomrule",
        r"\end{tabular}}",
        *([rf"\par\smallskip\footnotesize {escaped(' '.join(notes))}"] if notes else []),
        r"\end{table}",
    ]
    return "\n".join(lines)


def _row(cells: Sequence[str], bold: bool = False) -> str:
    typeset = map(_cell, cells)
    return " & ".join(rf"{{\bfseries\boldmath {cell}}}" if bold else cell for cell in typeset) + r" \\"


def _cell(text: str) -> str:
    """Typeset a cell that holds only a score, such as 1.3e-5 ± 5.4e-6, as mathematics."""
    if not _SCORES.fullmatch(text):
        return escaped(text)
    return "${}$".format(_SCORE.sub(r"\1 \\times 10^{\2}", text).replace("±", r"\pm"))
