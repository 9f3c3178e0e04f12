"""The runs in a database: listing them, and their names, notes and removal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.report.table import Tabular, TextTable, jsonable
from qnm_hw.spec import Measure
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.removal import remove_runs
from qnm_hw.store.runs import (
    LAST,
    RunInfo,
    describe_run,
    find_run,
    list_runs,
    written_settings,
)
from qnm_hw.text import duration, listed, origin

NOTE_LENGTH = 10_000
SHOWN_NOTE = 60  # characters; `--json` and the report give all
SHOWN_ITEMS = 4  # of a setting that is a list
# The backend has a column of its own, and the others change no count.
UNLISTED = ("backend", "account", "instance", "max_qpu_seconds", "mode", "allow_ambiguous")
Settings = dict[str, Any]


class Runs(Tabular, list[RunInfo]):
    """A list of runs that prints as a table. `settings` has, by id, those that tell each from the others."""

    def __init__(self, found: Sequence[RunInfo], settings: Mapping[str, Settings]) -> None:
        super().__init__(found)
        self.settings = settings

    def as_json(self) -> list[dict[str, Any]]:
        return [run.as_json() | {"settings": self.settings.get(run.id, {})} for run in self]

    def tables(self) -> list[TextTable]:
        if not self:
            return [TextTable("", [], [["No runs yet. Start one with `qnm run`."]])]
        rows = [self._cells(run) for run in self]
        headers = [header for header in rows[0] if any(row[header] for row in rows)]
        return [TextTable("", headers, [[row[header] for header in headers] for row in rows])]

    def _cells(self, run: RunInfo) -> dict[str, str]:
        settings = [f"{key}={_short(value)}" for key, value in self.settings.get(run.id, {}).items()]
        if run.auxiliary and run.parent_id:
            settings = [f"of {run.parent_id}"]
        return {
            "Run": run.id,
            "Started (UTC)": run.created[:16].replace("T", " "),
            "Kind": run.kind,
            "Backend": origin(run.backend, run.simulated),
            "State": run.state if run.complete else f"{run.state}, {run.pieces_done}/{run.pieces} jobs",
            "QPU time": duration(run.qpu_seconds),
            "Billed": "" if run.billed_seconds is None else duration(run.billed_seconds),
            "Name": run.name,
            "Settings": " ".join(settings),
            "Note": run.note if len(run.note) <= SHOWN_NOTE else f"{run.note[:SHOWN_NOTE]}...",
        }


def _short(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + listed([f"{key}={_short(item)}" for key, item in value.items()], SHOWN_ITEMS) + "}"
    if isinstance(value, list):
        return f"[{listed(list(map(_short, value)), SHOWN_ITEMS)}]"
    return f"{value:g}" if isinstance(value, float) else str(value)


def runs(db: str | Path = DEFAULT_PATH) -> Runs:
    """List every run, the oldest first. A database that does not exist has none."""
    store = Database(db)
    found = list_runs(store)[::-1]
    written = written_settings(store)
    settings: dict[str, Settings] = {}
    for kind in {run.kind for run in found if not run.auxiliary}:
        settings |= _telling_settings([run for run in found if run.kind == kind], written)
    return Runs(found, settings)


def _telling_settings(found: Sequence[RunInfo], written: Mapping[str, Settings]) -> dict[str, Settings]:
    """Choose what each run set and not all others share, and whatever differs among its namesakes."""
    defaults = {name: jsonable(field.default) for name, field in Measure.model_fields.items()}
    settings = {run.id: defaults | written[run.id] for run in found}
    namesakes = defaultdict(list)
    for run in found:
        if "qpu_seconds" in written[run.id]:  # it takes the place of shots
            settings[run.id]["shots"] = None
        namesakes[run.name].append(settings[run.id])
    anywhere = _varying(list(settings.values()))
    by_name = {name: _varying(group) for name, group in namesakes.items()}
    telling = {}
    for run in found:
        keys = (anywhere.intersection(written[run.id]) | by_name[run.name]).difference(UNLISTED)
        chosen = (written[run.id] | settings[run.id]).items()  # what it set comes first
        telling[run.id] = {key: value for key, value in chosen if key in keys and value is not None}
    return telling


def _varying(group: Sequence[Settings]) -> set[str]:
    keys = {key for settings in group for key in settings}
    return {key for key in keys if any(settings.get(key) != group[0].get(key) for settings in group)}


def rename(run: str, name: str, db: str | Path = DEFAULT_PATH) -> RunInfo:
    """Give a run another name, by which every command finds it. Its id and counts stay.

    Raises:
        InputError: There is no such run, or the name is empty, too long, or "last".
    """
    name = name.strip()
    if not 0 < len(name) <= limits.NAME_CHARACTERS or name.lower() == LAST:
        raise InputError(
            f"A run cannot be named {name!r:.60}. Use 1 to {limits.NAME_CHARACTERS} characters, "
            "but not 'last'."
        )
    store = Database(db, create=False)
    return describe_run(store, find_run(store, run), name=name)


def note(run: str, text: str, db: str | Path = DEFAULT_PATH) -> RunInfo:
    """Put a note on a run in place of its last. An empty text removes it.

    Raises:
        InputError: There is no such run, or the text is too long.
    """
    if len(text) > NOTE_LENGTH:
        raise InputError(
            f"The note has {len(text):,} characters, and the limit is {NOTE_LENGTH:,}. Shorten it."
        )
    store = Database(db, create=False)
    return describe_run(store, find_run(store, run), note=text.strip())


@dataclass(frozen=True, repr=False)
class Removed(Tabular):
    """The runs that `remove` removed."""

    removed: list[RunInfo]

    def tables(self) -> list[TextTable]:
        return [TextTable("", [], [["Removed", run.kind, run.headline] for run in self.removed])]


def remove(run: str | Sequence[str], db: str | Path = DEFAULT_PATH) -> Removed:
    """Remove one simulated run or several, with their baselines and predictions.

    Raises:
        InputError: A run's counts may come from a device, or a run that stays uses them. Nothing is removed.
    """
    store = Database(db, create=False)
    references = [run] if isinstance(run, str) else run
    return Removed(remove_runs(store, [find_run(store, reference) for reference in references]))
