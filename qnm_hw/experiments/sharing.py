"""Runs that travel as databases: one run written to a file of its own, and a file merged into another."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from qnm_hw.errors import InputError, QnmError
from qnm_hw.files import is_database, writing
from qnm_hw.progress import log
from qnm_hw.report.table import Tabular, TextTable
from qnm_hw.store.checksum import DROP_CHECKSUM, READ_CHECKSUM, add_checksum, fails_checksum
from qnm_hw.store.database import DEFAULT_PATH, Database, StoreError
from qnm_hw.store.inspection import read_everything
from qnm_hw.store.runs import RunInfo, list_runs
from qnm_hw.store.transfer import copy_runs, runs_to_share
from qnm_hw.text import listed, origin

_CANNOT_WRITE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC)


def write_database(db: Database, run: RunInfo, path: Path) -> None:
    """Write a finished run and all that it rests on, without accounts, instances or folders."""
    run_ids = runs_to_share(db, run)
    with writing(path) as draft:
        copy_runs(db, Database(draft), run_ids, anonymous=True)
        add_checksum(draft)
    if others := run_ids[: run_ids.index(run.id)]:
        log.info("The file also holds the runs that this one rests on: %s.", listed(others))


@dataclass(frozen=True, repr=False)
class Merged(Tabular):
    """The runs of a database that was merged, by what became of them."""

    added: list[RunInfo]
    completed: list[RunInfo]  # they were there already, but lacked some counts
    present: list[RunInfo]

    def tables(self) -> list[TextTable]:
        outcomes = {"added": self.added, "counts added": self.completed, "already here": self.present}
        rows = [
            [run.id, run.kind, origin(run.backend, run.simulated), outcome, run.name]
            for outcome, runs in outcomes.items()
            for run in runs
        ]
        return [TextTable("", ["Run", "Kind", "Backend", "Outcome", "Name"], rows)]


def merge_database(source: str | Path, db: str | Path = DEFAULT_PATH) -> Merged:
    """Add another database's runs to this one. They keep their ids, so merging twice changes nothing.

    Args:
        source: A file that `export` wrote, or any database of this or an earlier release. It is only read.
        db: The database to add to.

    Returns:
        The source's runs, as they now stand in `db`.

    Raises:
        InputError: The source is no qnm-hw database, is damaged, or has no runs. Nothing was merged.
        QnmError: The disk is full. Nothing was merged.
    """
    source, target = Path(source).expanduser(), Database(db)
    with TemporaryDirectory() as folder:
        snapshot = _snapshot(source, Path(folder, source.name))
        run_ids = [run.id for run in reversed(list_runs(snapshot))]
        if not run_ids:
            raise InputError(f"{source} holds no runs. Name a file that `qnm export` wrote.")
        copied = copy_runs(snapshot, target, run_ids, anonymous=False)
    stored = {run.id: run for run in list_runs(target)}
    groups = (copied.added, copied.completed, copied.present)
    return Merged(*([stored[run_id] for run_id in group] for group in groups))


def _snapshot(source: Path, copy: Path) -> Database:
    """Open a checked copy, because opening a database of an earlier release migrates it."""
    if not is_database(source):
        raise InputError(f"{source} is not a readable database. Name a file that `qnm export` wrote.")
    try:
        _copy_whole(source, copy)
        snapshot = Database(copy)
        read_everything(snapshot)
    except InputError as error:
        raise InputError(str(error).replace(str(copy.resolve()), str(source))) from error
    except Exception as error:  # damaged bytes can make a decoder raise anything
        code = error.code if isinstance(error, StoreError) else getattr(error, "sqlite_errorcode", 0)
        if code in _CANNOT_WRITE or (isinstance(error, StoreError) and code == sqlite3.SQLITE_IOERR):
            raise QnmError(
                f"There is no room in {copy.parent.parent} for a working copy of {source}. Free some space "
                "there, or name another folder in TMPDIR. Nothing was merged."
            ) from error
        cause = str(error).replace(str(copy.resolve()), "it").partition("\n")[0]
        raise InputError(
            f"{source} is damaged ({cause:.200}). Get a fresh copy. Nothing was merged."
        ) from error
    return snapshot


def _copy_whole(source: Path, copy: Path) -> None:
    with (
        closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as original,
        closing(sqlite3.connect(copy)) as duplicate,
    ):
        if fails_checksum(original.execute(READ_CHECKSUM).fetchone()[0], source):
            raise ValueError("its checksum does not match")
        original.backup(duplicate)
        duplicate.execute(DROP_CHECKSUM)
        is_whole = duplicate.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        if not is_whole or duplicate.execute("PRAGMA foreign_key_check").fetchone():
            raise ValueError("some of its rows are damaged or missing")
