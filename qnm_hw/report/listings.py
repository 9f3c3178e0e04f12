"""Until `qnm sweep --plan` prints its plan itself."""

from typing import Any

from qnm_hw.report.table import TextTable


def plan_table(plan: Any) -> TextTable:
    return plan.tables()[0]
