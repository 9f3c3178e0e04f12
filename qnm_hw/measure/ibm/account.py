"""Whether an IBM Quantum account is set up on this computer. Nothing here uses the network."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qnm_hw.errors import InputError, suggest

LEAST_BUSY = "least_busy"
HOW_TO_SAVE = "Save one with QiskitRuntimeService.save_account(token=...), or set QISKIT_IBM_TOKEN."

# The logins of backend objects that were handed to us, by instance. They never leave this process's memory.
lent_logins: dict[str | None, dict[str, Any]] = {}


@dataclass(frozen=True)
class Instance:
    """What IBM bills a job to."""

    crn: str
    name: str | None

    def __str__(self) -> str:
        return f"instance {self.name}, {self.crn}" if self.name else f"instance {self.crn}"


def accounts_file() -> Path:
    return Path.home() / ".qiskit" / "qiskit-ibm.json"


def has_account(name: str | None = None, instance: str | None = None) -> bool:
    """Whether there is an account to log in with. It is false only when nothing at all is set up.

    Raises:
        InputError: The named account is not saved, or the saved accounts cannot be read.
    """
    if instance in lent_logins or (name is None and os.environ.get("QISKIT_IBM_TOKEN")):
        return True
    path = accounts_file()
    try:
        saved = dict(json.loads(path.read_text(encoding="utf-8")))
    except FileNotFoundError:
        saved = {}
    except (OSError, TypeError, ValueError):
        raise InputError(f"{path} cannot be read as saved IBM accounts. Repair or remove it.") from None
    if name is not None and name not in saved:
        remedy = suggest(name, saved) if saved else HOW_TO_SAVE
        raise InputError(f"No IBM account is saved under the name {name!r}. {remedy}")
    return bool(saved)
