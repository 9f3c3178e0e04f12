"""A self-contained HTML page. It has no script and asks the network for nothing."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from qnm_hw.report.plotting import rendered
from qnm_hw.report.table import TextTable
from qnm_hw.text import printable

PIXELS_PER_INCH = 100


@dataclass(frozen=True, eq=False)
class Section:
    """`name` is the section's anchor, and the name of its figure's file."""

    name: str
    title: str
    text: str = ""
    figure: Figure | None = None
    tables: Sequence[TextTable] = ()
    listings: Mapping[str, str] = field(default_factory=dict)  # by their captions


@dataclass(frozen=True, eq=False)
class Page:
    title: str
    subtitle: str
    provenance: str  # real or simulated
    measured: bool  # on a device
    verdict: str
    points: Mapping[str, str]
    sections: Sequence[Section]

    @property
    def figures(self) -> dict[str, Figure]:
        return {section.name: section.figure for section in self.sections if section.figure}

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("qnm_hw.report", "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"svg": _svg_address, "printable": printable}
        return environment.get_template("page.html.j2").render(page=self, pixels=PIXELS_PER_INCH)


def _svg_address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(rendered(figure, 'svg')).decode()}"
