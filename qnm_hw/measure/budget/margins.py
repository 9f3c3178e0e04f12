"""Time limits for a job of a given estimate. A job that passes its limit is billed and yields nothing."""


def least_seconds(estimate: float) -> float:
    """IBM's own quick rule gives up to 1.4 times the estimate from the device's timings."""
    return 1.4 * estimate + 5


def ample_seconds(estimate: float) -> float:
    return 2 * estimate + 30
