"""The example job files that ship with the package."""

from collections.abc import Callable
from importlib import resources
from pathlib import Path

from qnm_hw.files import write_file
from qnm_hw.progress import log

WINE_FEATURES = ["alcohol", "flavanoids", "color_intensity", "proline"]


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
    from sklearn.datasets import load_wine

    wine = load_wine(as_frame=True)
    features = wine.data[WINE_FEATURES]
    table = ((features - features.mean()) / features.std()).assign(label=wine.target_names[wine.target])
    return table.to_csv(index=False, float_format="%.4f").encode()
