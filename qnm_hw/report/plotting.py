"""What all figures share: their style, their colours, and how they are saved."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qnm_hw.errors import InputError, suggest
from qnm_hw.files import Inputs, write_file

FORMATS = ("png", "pdf", "svg")
WIDTH = 9.0  # inches
DPI = 160
# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#666666")
BLUE, ORANGE, GREEN, VERMILION, *_, GREY = PALETTE
MARKERS = "os^Dv<>"
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "qnm",
}


class Plot(Figure):
    """A figure that shows in a notebook, although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png", dpi=100)


@contextmanager
def panels(
    rows: int,
    columns: int,
    height: float,
    source: str,
    width: float = WIDTH,
    layout: Any = "constrained",
    **options: Any,
) -> Iterator[tuple[Plot, np.ndarray]]:
    """A figure and its grid of axes. `source` is printed on it, so that a copy still says what it shows."""
    with matplotlib.rc_context(_STYLE):
        figure = Plot(figsize=(width, height))
        figure.set_layout_engine(layout, rect=(0, 0.2 / height, 1, 1 - 0.2 / height))
        figure.text(0.995, 0.04 / height, source, ha="right", size=7.5, color=GREY, parse_math=False)
        yield figure, figure.subplots(rows, columns, squeeze=False, **options)


def plain(text: str) -> str:
    """Escape dollar signs, between which Matplotlib would read a formula."""
    return text.replace("$", r"\$")


def check_format(name: str, option: str = "--format") -> str:
    """The name of a figure format without its dot. An unknown one is an error that names the option."""
    if (suffix := name.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{option}: figures cannot be saved as {name!r}. {suggest(suffix, FORMATS)}")
    return suffix


def rendered(figure: Figure, suffix: str, dpi: int = DPI) -> bytes:
    """Give the bytes of a figure's file."""
    buffer, layout = io.BytesIO(), figure.get_layout_engine()
    with matplotlib.rc_context(_STYLE):
        if layout:
            layout.execute(figure)
        figure.set_layout_engine(None)  # with one, `savefig` draws everything twice
        try:
            figure.savefig(buffer, format=suffix, dpi=dpi)
        finally:
            figure.set_layout_engine(layout)
    return buffer.getvalue()


def save(figure: Figure, path: Path, inputs: Inputs = ()) -> Path:
    """Write a figure in the format that its file's name ends in. See `files.write_file`."""
    return write_file(path, rendered(figure, check_format(path.suffix)), inputs)


def letter_panels(axes: Iterable[Axes]) -> None:
    """Mark the panels (a), (b), ... in the given order, as journals ask. A lone panel gets no letter."""
    shown = [panel for panel in axes if panel.get_visible()]
    if len(shown) < 2:
        return
    for panel, letter in zip(shown, ascii_lowercase, strict=False):
        panel.annotate(
            f"({letter})",
            (0, 1),
            (-8, 6),
            "axes fraction",
            "offset points",
            ha="right",
            weight="bold",
            size=10,
        )
