"""Whether an IBM Quantum account is set up on this computer. Nothing here uses the network."""

import json
import os
from pathlib import Path

from qnm_hw.errors import InputError, suggest

LEAST_BUSY = "least_busy"
HOW_TO_SAVE = "Save one with QiskitRuntimeService.save_account(token=...), or set QISKIT_IBM_TOKEN."


def accounts_file() -> Path:
    return Path.home() / ".qiskit" / "qiskit-ibm.json"


def has_account(name: str | None = None) -> bool:
    """False only when nothing at all is set up. An account that is named or unreadable is never absent."""
    if name is None and os.environ.get("QISKIT_IBM_TOKEN"):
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
