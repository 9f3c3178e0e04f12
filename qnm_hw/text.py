"""Numbers and names as they are shown to people."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Control characters could rewrite the terminal, so they are shown as escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def scientific(number: float | None, digits: int = 1) -> str:
    if number is None:
        return "-"
    mantissa, _, exponent = f"{number:.{digits}e}".partition("e")
    return f"{mantissa}e{int(exponent)}" if number and exponent else f"{number:g}"


def duration(seconds: float) -> str:
    if seconds < 1000:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def origin(backend: str, simulated: bool | None) -> str:
    return f"{backend} (simulated)" if simulated else backend


def listed(items: Sequence[object], most: int = 12) -> str:
    """The first items with commas between them, and how many more there are."""
    shown = ", ".join(map(str, items[:most]))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown
