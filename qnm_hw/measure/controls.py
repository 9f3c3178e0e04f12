"""The user's say in a run: confirmation, the cap, and what to do when something has gone wrong."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil

from qnm_hw.errors import QnmError
from qnm_hw.measure.ibm.spending import Spending
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.progress import log
from qnm_hw.store.database import Database
from qnm_hw.store.submissions import submissions_of_budget

_ESTIMATE_DRIFT = 1.02  # gate times, and so estimates, move a little between calibrations


@dataclass(eq=False)
class Budget:
    """A sequence of runs under one `max_qpu_seconds`.

    The ledger files their jobs under its id, so copies in other processes share the cap.
    """

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    approved: float = 0.0  # seconds that were confirmed, and not yet given to a run

    def spent(self, db: Database) -> float:
        return Spending({}, [], submissions_of_budget(db, self.id)).likely

    def __deepcopy__(self, memo: object) -> Budget:
        """Clones of an estimator draw on the same budget."""
        return self


@dataclass(frozen=True)
class Controls:
    """How to go about a run. None of it changes what is measured.

    Runs that are given the same controls, or copies made with `replace`, share one cap.
    """

    new: bool = False  # measure again, although the counts are stored
    yes: bool = False  # spend QPU time without asking
    confirm: Callable[[PlanSummary], bool] | None = None
    detach: bool = False
    require_hardware: bool = False
    reuse: bool = True  # build on the counts of earlier runs
    skip_check: bool = False  # send the other jobs whatever becomes of the first
    resubmit: bool = False  # give up on jobs that cannot be found or have no result
    budget: Budget = field(default_factory=Budget)
    _said: set[str] = field(default_factory=set, repr=False, compare=False)

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message)

    def approve(self, db: Database, plan: PlanSummary) -> None:
        """Have the cost confirmed, or raise. Later runs ask nothing until they have used that much."""
        if not plan.spends:
            return
        require_within_cap(plan, self.budget.spent(db))
        cost = f"about {plan.qpu_seconds:,.1f} s of QPU time on {plan.backend} (${plan.price_usd:,.2f})"
        if self.yes:
            log.info(f"Spending {cost}.")
        elif not (self.confirm and self.confirm(plan)):
            raise QnmError(
                f"Not sent: spending {cost} was not confirmed. "
                "Confirm it at a terminal, or pass --yes (in Python, yes=True)."
            )
        self.budget.approved += plan.qpu_seconds

    def draw(self, db: Database, plan: PlanSummary) -> bool:
        """Take the plan's cost out of what was approved, if that covers it."""
        if not plan.spends:
            return True
        if plan.qpu_seconds > self.budget.approved * _ESTIMATE_DRIFT:
            return False
        require_within_cap(plan, self.budget.spent(db))
        self.budget.approved = max(self.budget.approved - plan.qpu_seconds, 0.0)
        return True


def require_within_cap(plan: PlanSummary, spent: float) -> None:
    if (needed := spent + plan.least_cap) > plan.max_qpu_seconds:
        before = f", after {spent:,.1f} s spent already" if spent else ""
        option = " (`qnm resume` has --max-qpu-seconds)" if plan.run else ""
        raise QnmError(
            f"Not sent: {plan.qpu_seconds:,.1f} s of QPU time and a margin of "
            f"{plan.least_cap - plan.qpu_seconds:,.1f} s{before} would pass max_qpu_seconds = "
            f"{plan.max_qpu_seconds:g}, which --yes does not lift. Measure less, or raise max_qpu_seconds "
            f"to {ceil(needed)}{option}."
        )
