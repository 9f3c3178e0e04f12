"""The example job files that ship with the package."""

from collections.abc import Callable
from importlib import resources
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from qnm_hw.files import write_file
from qnm_hw.progress import log

WINE_COLUMNS = {"alcohol": 0, "flavanoids": 6, "color_intensity": 9, "proline": 12}  # in scikit-learn's file


def init(folder: str | Path = ".") -> list[Path]:
    """Write the examples into the folder, and return those written. No file is overwritten."""
    shipped = (file for file in resources.files("qnm_hw.jobs").iterdir() if file.is_file())
    examples: dict[str, Callable[[], bytes]] = {file.name: file.read_bytes for file in shipped}
    examples["wine.csv"] = _wine_table
    written = []
    for name in sorted(name for name in examples if not name.startswith("_")):
        path = Path(folder, name)
        if path.exists():
            log.warning("Kept %s, which exists.", path)
        else:
            written.append(write_file(path, examples[name]()))
    return written


def _wine_table() -> bytes:
    """Give four standardised features of the wine data that scikit-learn ships, and each sample's class."""
    package = find_spec("sklearn")  # importing it would take three times as long as all the rest
    assert package and package.origin
    wine = np.loadtxt(Path(package.origin).parent / "datasets/data/wine_data.csv", delimiter=",", skiprows=1)
    features, classes = wine[:, list(WINE_COLUMNS.values())], wine[:, -1]
    features = (features - features.mean(axis=0)) / features.std(axis=0, ddof=1)
    lines = [",".join([*WINE_COLUMNS, "label"])]
    for row, number in zip(features, classes, strict=True):
        lines.append(",".join([*(f"{value:.4f}" for value in row), f"class_{number:.0f}"]))
    return "\n".join([*lines, ""]).encode()
