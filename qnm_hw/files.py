"""Reading and writing users' files. A write is atomic, and never replaces a database or an input."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qnm_hw.errors import InputError

SQLITE_HEADER = b"SQLite format 3\0"  # the first bytes of every SQLite file


@dataclass(frozen=True)
class InputFile:
    """A file that a run read, described so that it is recognised later and from any folder.

    Attributes:
        path: Where it was, which recognises it after an edit. A relative path, as release 0.1.0 stored
            them, stands for every file whose path ends that way. It is empty in a shared database.
        sha256: The digest of its bytes, which recognises it after a move.
    """

    path: str = ""
    sha256: str = ""

    @classmethod
    def at(cls, path: str | Path) -> "InputFile":
        """Describe the file as it is now."""
        found = Path(path).expanduser().resolve()
        return cls(str(found), _sha256(found))

    def is_at(self, path: Path) -> bool:
        """Whether this file was read from the given resolved path."""
        known = Path(self.path)
        if known.is_absolute() and not os.path.exists(known):  # its folder has moved
            return path.name == known.name
        parts = tuple(part for part in known.parts if part != "..")
        return bool(parts) and path.parts[-len(parts) :] == parts


Inputs = Iterable[str | Path | InputFile | None]  # None stands for an optional file that was not given


def read_file(path: str | Path, most_bytes: int, remedy: str = "Use a smaller file.") -> bytes:
    """Read a file or a pipe.

    Raises:
        InputError: It cannot be read, or holds over `most_bytes`. In that case the message ends in `remedy`.
    """
    try:
        with Path(path).open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(content) > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes / 1e6:,g} MB. {remedy}")
    return content


def is_database(path: str | Path) -> bool:
    """Whether the file is an SQLite database, whatever its name."""
    path = Path(path)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER


def check_output(path: str | Path, inputs: Inputs = ()) -> Path:
    """Refuse a path that `write_file` would refuse. Call it before any work is done or paid for.

    Args:
        path: The file to write. Missing folders are made when it is written.
        inputs: The files that the command or its run reads, its database, and its other outputs.

    Returns:
        The path, with `~` expanded.

    Raises:
        InputError: The path is a database or an input, or cannot be written.
    """
    path = Path(path).expanduser()
    try:
        if is_database(path):
            raise InputError(f"{path} is a database, and is never replaced. Choose another name.")
        if _is_input(path, inputs):
            raise InputError(
                f"Writing {path} would destroy a file that this command or a stored run uses. "
                "Choose another name."
            )
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
        if not _is_stream(path):
            check_folder(path.resolve().parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another name.") from error
    return path


def check_folder(folder: str | Path) -> Path:
    """Refuse a folder that cannot be made or written in, before the names of its files are known."""
    folder = Path(folder).expanduser()
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.exists(place))
    if not nearest.is_dir():
        raise InputError(f"Cannot write in {folder}: {nearest} is a file. Choose another place.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write in {folder}: {nearest} is read-only. Choose another place.")
    return folder


def write_file(path: str | Path, content: str | bytes, inputs: Inputs = ()) -> Path:
    """Write a file whole or not at all. Text is written as UTF-8.

    Arguments, result and errors are those of `check_output`.
    """
    with writing(path, inputs) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path).expanduser()


@contextmanager
def writing(path: str | Path, inputs: Inputs = ()) -> Iterator[Path]:
    """As `write_file`, for libraries that want a path: yield a draft, and put it in place on success."""
    path = check_output(path, inputs)
    try:
        if _is_stream(path):
            yield path
        else:
            with _draft_of(path.resolve()) as draft:
                yield draft
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".qnm-{secrets.token_hex(4)}.part")  # a rename is atomic inside one folder
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to and never replaced."""
    return path.exists() and not path.is_file()


def _is_input(path: Path, inputs: Inputs) -> bool:
    target = path.resolve()
    stored = []
    for given in inputs:
        if isinstance(given, InputFile):
            stored.append(given)
        elif given is not None and _is_same_file(Path(given).expanduser(), target):
            return True
    if not (stored and path.is_file()):
        return False
    sha256 = _sha256(target)
    return any(file.is_at(target) or (sha256 and file.sha256 == sha256) for file in stored)


def _is_same_file(path: Path, target: Path) -> bool:
    if path.exists() and target.exists():
        return path.samefile(target)  # also where letter case does not count
    return path.resolve() == target


def _sha256(path: Path) -> str:
    """The digest of a file's bytes. A pipe, or a file that is gone, has none."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
