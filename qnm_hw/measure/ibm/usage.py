"""Bills and allowances, from the service's replies.

IBM counts usage in resource units, and will remove the fields in seconds. The cap stays in seconds, as a
job's time limit does: a bill still names the seconds that its units were worked out from. The fields are
those of IBM's guide "Migrate to resource units".
"""

from dataclasses import dataclass
from typing import Any

# The rate in that guide's example. It serves only until the instance has a billed job on the device.
EXAMPLE_UNITS_A_SECOND = 1 / 60


@dataclass(frozen=True)
class Bill:
    """What a job or a session was charged."""

    seconds: float
    units: float | None = None


@dataclass(frozen=True)
class Allowance:
    """What an instance may still use. Both are None if it has no limit."""

    seconds: float | None = None  # approximate, if the service gives the limit in resource units alone
    units: float | None = None


def job_bill(usage: dict[str, Any] | None) -> Bill | None:
    """The final bill in a job's `usage`, or None while it is pending."""
    usage = usage or {}
    bill = _bill(usage, usage.get("qpu_charge_time_seconds"))
    if "status" in usage:
        return None if usage["status"] == "pending" else bill
    return bill if bill and bill.seconds else None  # without a status, a zero may be provisional


def session_bill(details: dict[str, Any]) -> Bill | None:
    """What a session has been charged so far, idle time included."""
    return _bill(details.get("usage") or {}, details.get("elapsed_time"))


def _bill(usage: dict[str, Any], seconds: float | None) -> Bill | None:
    units = usage.get("value")
    if seconds is None and (usage.get("details") or units == 0):
        # Our workloads use the QPU alone, whose metric is in seconds.
        seconds = sum(detail["metric"]["value"] for detail in usage.get("details") or ())
    return None if seconds is None else Bill(seconds, units)


def unused(usage: dict[str, Any], unit: str) -> float | None:
    """What is left under an instance's limit, in "seconds" or "ru".

    An allocation that is not set as the limit only gives priority in the queue, so it is not read.
    """
    limit = usage.get(f"usage_limit_{unit}")
    return None if limit is None else limit - (usage.get(f"usage_consumed_{unit}") or 0)
