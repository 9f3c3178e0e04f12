"""The errors that users see. Each message gives the cause, the values and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class QnmError(Exception):
    """A failure with a message for the user. The command line exits with 1."""


class InputError(QnmError, ValueError):
    """Bad input. The command line exits with 2."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest known one, or else all of them."""
    names = sorted(known)
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Use one of: {', '.join(names)}."
