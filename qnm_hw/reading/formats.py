"""Recognise the files that are not read here, and say how to load each in Python."""

import re
from pathlib import Path

from qnm_hw.errors import InputError

ZIP, NPY = b"PK\x03\x04", b"\x93NUMPY"
_EXCEL = ("an Excel workbook", "pandas.read_excel({!r})")
# By a file's first bytes. MATLAB 7.3 writes HDF5 behind a header of its own.
_BY_SIGNATURE = {
    b"\x89HDF\r\n\x1a\n": ("an HDF5 file", "h5py.File({!r})[NAME][()]"),
    b"MATLAB 7.3": ("a MATLAB 7.3 file", "h5py.File({!r})[NAME][()].T"),
    b"MATLAB 5.0": ("a MATLAB file", "scipy.io.loadmat({!r})[NAME]"),
    b"\xd0\xcf\x11\xe0": _EXCEL,
    b"PAR1\x15": ("a Parquet file", "pandas.read_parquet({!r})"),
    NPY: ("a NumPy array", "numpy.load({!r})"),
}
# By the name of a ZIP archive's member.
_BY_MEMBER = {
    b"xl/workbook": _EXCEL,
    b"opendocument.spreadsheet": ("an OpenDocument spreadsheet", "pandas.read_excel({!r})"),
    b".npy": ("a NumPy archive", "numpy.load({!r})[NAME]"),
}


def is_json(content: bytes) -> bool:
    """Whether the bytes begin as a JSON object or a list of them does, after any byte-order mark."""
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', content))


def refuse_other_format(path: Path, content: bytes) -> None:
    """Raise an InputError that names the file's format and the line that loads it, if it is a known one."""
    found = [kind for signature, kind in _BY_SIGNATURE.items() if content.startswith(signature)]
    if content.startswith(ZIP):
        found = [kind for member, kind in _BY_MEMBER.items() if member in content]
    if found:
        name, loader = found[0]
        raise InputError(
            f"{path} is {name}. Load it in Python with {loader.format(str(path))}, and give qnm_hw the table "
            "as a data frame, or the matrix as an array, in place of the file."
        )
