"""The checksum of an exported database: the CRC-32 of all bytes after SQLite's header.

It stands in the header, as `user_version`, and 0 means that there is none. The first write drops it.
"""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

READ_CHECKSUM, DROP_CHECKSUM = "PRAGMA user_version", "PRAGMA user_version = 0"
_HEADER_BYTES = 100


def add_checksum(path: Path) -> None:
    """Seal a finished export."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {_checksum(path)}")


def fails_checksum(stored: int, path: Path) -> bool:
    """Tell whether the database at `path`, whose `user_version` is `stored`, has changed since its export."""
    return stored != 0 and stored != _checksum(path)


def _checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        file.seek(_HEADER_BYTES)
        while block := file.read(1 << 24):
            crc = zlib.crc32(block, crc)
    return crc - 2**31  # the field is signed
