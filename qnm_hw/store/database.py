"""Opening the database: migrations, transactions, locks, and what its failures mean."""

import os
import shlex
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, NullPool, StaticPool, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError

from qnm_hw.errors import InputError, QnmError
from qnm_hw.progress import log
from qnm_hw.store.checksum import DROP_CHECKSUM, READ_CHECKSUM, fails_checksum
from qnm_hw.store.schema import REVISION, VERSION_TABLE, metadata

DEFAULT_PATH = "qnm.db"
BUSY_SECONDS = 60.0
_READ, _WRITE = "BEGIN", "BEGIN IMMEDIATE"

_FAILURES = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program, then run the command again",
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space, then run the command again",
    sqlite3.SQLITE_IOERR: "could not be read or written. Check the disk's free space, then try again",
    sqlite3.SQLITE_READONLY: "or its folder is read-only. Copy it to a folder that you can write to",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that its folder exists and that you can write to it",
    sqlite3.SQLITE_CORRUPT: "is damaged. Restore a copy, or salvage it with sqlite3's .recover",
}


class StoreError(QnmError):
    """The database could not be read or written. The transaction was rolled back."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class Database:
    """One SQLite file, which is created at its first write. Until then it reads as empty.

    It keeps SQLite's rollback journal. A write-ahead log would leave committed counts in a second
    file after a crash, and does not work on the network drives of computing clusters.
    """

    def __init__(self, path: str | Path = DEFAULT_PATH, create: bool = True) -> None:
        self.path = Path(path).expanduser().resolve()
        if not create and not self.path.exists():
            raise InputError(
                f"There is no database at {path}. Name one with --db, or start one with `qnm run`."
            )
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            poolclass=NullPool,
            connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        )
        self._is_current = False
        if self.path.exists():
            self._upgrade()

    def reading(self) -> AbstractContextManager[Connection]:
        """Begin a transaction that reads."""
        if not self.path.exists():
            return _empty_database().connect()
        self._upgrade()
        return self._transaction(_READ)

    def writing(self) -> AbstractContextManager[Connection]:
        """Begin a transaction that writes. It is committed at its end, or rolled back by an error."""
        self._upgrade()
        return self._transaction(_WRITE)

    def command(self, verb: str, run_id: str) -> str:
        """Spell out a command for one of this database's runs, for a message."""
        where = "" if self.path == Path(DEFAULT_PATH).resolve() else f" --db {shlex.quote(str(self.path))}"
        return f"`qnm {verb} {run_id}{where}`"

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Exclude other processes. The system frees the lock at once when its holder is killed."""
        self._upgrade()  # names a missing folder, which the lock would create
        lock = FileLock(self._locks / name)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            log.warning("Another process is working on this run. Waiting for it; Ctrl-C is safe.")
            lock.acquire()
        except OSError as error:
            raise StoreError(
                f"Cannot write in {self.path.parent}: {error.strerror}. Use --db with a folder that has "
                "free space and is not read-only."
            ) from error
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def simulating(self, run_ids: Iterable[str]) -> Iterator[None]:
        """Show other processes that these runs are being simulated. It excludes none of them."""
        name = f"simulating-{os.getpid()}-{threading.get_ident()}"
        listing = self._locks / f"{name}.runs"
        with self.lock(name):
            with suppress(OSError):  # on a full disk, storing the counts names the cause
                listing.write_text(" ".join(run_ids), encoding="ascii")
            try:
                yield
            finally:
                listing.unlink(missing_ok=True)
        (self._locks / name).unlink(missing_ok=True)

    def runs_being_simulated(self) -> set[str]:
        """Give the runs that living processes are simulating. A killed one has lost its lock."""
        found: set[str] = set()
        for listing in self._locks.glob("simulating-*.runs"):
            try:
                with FileLock(listing.with_suffix(""), blocking=False):
                    listing.unlink(missing_ok=True)
            except Timeout:
                with suppress(FileNotFoundError):
                    found.update(listing.read_text(encoding="ascii").split())
        return found

    @property
    def _locks(self) -> Path:
        return self.path.with_name(f".{self.path.name}.locks")

    @contextmanager
    def _transaction(self, begin: str, foreign_keys: bool = True) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(f"PRAGMA foreign_keys = {foreign_keys:d}")
                connection.exec_driver_sql(begin)
                if begin == _WRITE and connection.scalar(text(READ_CHECKSUM)):
                    connection.exec_driver_sql(DROP_CHECKSUM)
                yield connection
        except DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise self._foreign_file() from error
            if code not in _FAILURES:
                raise
            raise StoreError(f"{self.path} {_FAILURES[code]}. Nothing stored was changed.", code) from error

    def _foreign_file(self) -> InputError:
        return InputError(
            f"{self.path} is not a qnm-hw database, and was left as it is. Name another with --db."
        )

    def _revision(self, connection: Connection) -> str | None:
        tables = inspect(connection).get_table_names()
        if not tables:
            return None
        if VERSION_TABLE not in tables:
            raise self._foreign_file()
        revision = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if revision > REVISION:
            raise InputError(
                f"{self.path} was written by a newer qnm-hw (format {revision}; this one reads up to "
                f"{REVISION}), and was left as it is. Upgrade qnm-hw."
            )
        return revision

    def _upgrade(self) -> None:
        """Create the tables, or apply the migrations that they lack."""
        if self._is_current and self.path.exists():
            return
        with self._transaction(_READ) as connection:
            revision, checksum = self._revision(connection), connection.scalar(text(READ_CHECKSUM))
        if fails_checksum(checksum, self.path):
            log.warning(f"{self.path} was damaged or edited after its export. Get a fresh copy.")
        if revision != REVISION:
            from alembic import command
            from alembic.config import Config

            config = Config()
            config.set_main_option("script_location", "qnm_hw.migrations:.")
            # A migration may copy a table that others refer to.
            with self._transaction(_WRITE, foreign_keys=False) as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        self._is_current = True


@cache
def _empty_database() -> Engine:
    engine = create_engine("sqlite://", poolclass=StaticPool, connect_args={"check_same_thread": False})
    metadata.create_all(engine)
    return engine
