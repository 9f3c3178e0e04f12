"""Words for how one error compares with another."""

from typing import Any

CLEAR_RATIO = 1.25  # other splits move a median MSE by about this much
SAME = "about the same"


def size_change(before: float, after: float) -> str:
    if before >= CLEAR_RATIO * after > 0:
        return f"{_times(before / after)} times lower"
    if after >= CLEAR_RATIO * before > 0:
        return f"{_times(after / before)} times higher"
    return SAME


def mse_change(before: dict[str, Any], after: dict[str, Any]) -> str:
    """Two medians that each lie within the other's quartiles are not told apart."""
    pairs = ((before, after), (after, before))
    if all(a["mse_quartiles"][0] <= b["mse"] <= a["mse_quartiles"][1] for a, b in pairs):
        return SAME
    return size_change(before["mse"], after["mse"])


def than(change: str) -> str:
    return "as" if change == SAME else "than"


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.1f}"
