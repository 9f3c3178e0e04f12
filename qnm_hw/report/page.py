"""A report, as LaTeX or as an HTML page that has no script and asks the network for nothing."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from qnm_hw.citations import Method, Reference, cited, paragraph
from qnm_hw.report.latex import escaped
from qnm_hw.report.plotting import rendered
from qnm_hw.report.table import TextTable
from qnm_hw.text import printable

PIXELS_PER_INCH = 100
LATEX_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage{amsmath,amssymb,booktabs,graphicx}
\usepackage[margin=2cm]{geometry}
\begin{document}"""


@dataclass(frozen=True, eq=False)
class Section:
    """One part of a page. `name` is its anchor, and the name of its figure's file."""

    name: str
    title: str
    text: str = ""
    figure: Figure | None = None
    tables: Sequence[TextTable] = ()
    listings: Mapping[str, str] = field(default_factory=dict)  # by their captions


@dataclass(frozen=True, eq=False)
class Page:
    """All that a report shows."""

    title: str
    subtitle: str
    provenance: str  # real or simulated
    measured: bool  # on a device
    verdict: str
    points: Mapping[str, str]
    sections: Sequence[Section]
    methods: Sequence[Method] = ()

    @property
    def figures(self) -> dict[str, Figure]:
        return {section.name: section.figure for section in self.sections if section.figure}

    def html(self) -> str:
        """Give the whole page."""
        references = cited(self.methods)

        def cite(some: tuple[Reference, ...]) -> str:
            return f" {sorted(references.index(reference) + 1 for reference in some)}"

        environment = Environment(
            loader=PackageLoader("qnm_hw.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"svg": _svg_address, "printable": printable}
        return environment.get_template("page.html.j2").render(
            page=self, pixels=PIXELS_PER_INCH, methods=paragraph(self.methods, cite), references=references
        )

    def latex(self) -> str:
        """Give a whole document with the methods, tables and references, to copy from."""

        def cite(references: tuple[Reference, ...]) -> str:
            return rf"~\cite{{{','.join(reference.key for reference in references)}}}"

        parts = [LATEX_PREAMBLE, rf"\section*{{{escaped(self.title)}}}", escaped(self.provenance)]
        parts += map(escaped, self.verdict.splitlines())
        if self.methods:
            parts += [r"\subsection*{Methods}", paragraph(self.methods, cite, escaped)]
        parts += [table.latex() for section in self.sections for table in section.tables if table.rows]
        if references := cited(self.methods):
            items = [rf"\bibitem{{{reference.key}}} {escaped(reference.text)}." for reference in references]
            parts.append("\n".join([r"\begin{thebibliography}{99}", *items, r"\end{thebibliography}"]))
        return "\n\n".join([*parts, "\\end{document}\n"])


def _svg_address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(rendered(figure, 'svg')).decode()}"
