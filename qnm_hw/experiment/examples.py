"""The example job files that ship with the package."""

from importlib import resources
from pathlib import Path

from qnm_hw.files import write_file
from qnm_hw.progress import log


def init(folder: str | Path = ".") -> list[Path]:
    """Write the examples into the folder, and return those written. No file is overwritten."""
    written = []
    for example in sorted(resources.files("qnm_hw.jobs").iterdir(), key=lambda file: file.name):
        if example.name.startswith("_") or not example.is_file():
            continue
        path = Path(folder, example.name)
        if path.exists():
            log.warning("Kept %s, which exists.", path)
            continue
        written.append(write_file(path, example.read_bytes()))
    return written
