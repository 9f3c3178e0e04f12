"""The user's control of a run: consent to its cost, the cap, and what to do after a failure."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil

from qnm_hw.errors import QnmError
from qnm_hw.measure.spending import Spending
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.progress import log
from qnm_hw.store.database import Database
from qnm_hw.store.submissions import LIVE, Submission, submissions_of_budget

_ESTIMATE_DRIFT = 1.02  # gate times, and so estimates, move a little between calibrations


@dataclass(eq=False)
class Budget:
    """A sequence of runs under one `max_qpu_seconds`.

    The ledger files their jobs under its id, so copies in other processes share the cap. It remembers the
    jobs that it has seen end, so a copy that meets another database keeps what was spent.
    """

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    approved: float = 0.0  # seconds that were confirmed, and not yet given to a run
    _ended: dict[str, Submission] = field(default_factory=dict, repr=False)  # by tag

    def submissions(self, db: Database) -> list[Submission]:
        """List the jobs that count against the cap, from this database and from earlier ones."""
        here = {job.tag: job for job in submissions_of_budget(db, self.id)}
        for job in here.values():
            if job.state not in LIVE:
                billed = job.estimate if job.billed_seconds is None else job.billed_seconds
                self._ended[job.tag] = replace(job, piece_id=0, billed_seconds=billed)
        return list((self._ended | here).values())

    def spent(self, db: Database) -> float:
        """Add up the seconds that its jobs were billed, or are likely to be."""
        return Spending({}, [], self.submissions(db)).likely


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
    skip_check: bool = False  # send the other jobs whatever becomes of the first
    resubmit: bool = False  # give up on jobs that cannot be found or have no result
    budget: Budget = field(default_factory=Budget)
    _said: set[str] = field(default_factory=set, repr=False, compare=False)

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message)

    def ask(self, plan: PlanSummary, spent: float) -> None:
        """Get consent for a plan's cost, on top of the seconds `spent`. All spending passes through here.

        Raises:
            QnmError: The cost would pass the cap, or was not confirmed.
        """
        require_within_cap(plan, spent)
        if self.yes:
            for line in plan.advice:
                self.warn_once(line)
            log.info(f"Spending {plan.cost_text}.")
        elif not (self.confirm and self.confirm(plan)):
            raise QnmError(
                f"Not sent: spending {plan.cost_text} was not confirmed. "
                "Confirm it at a terminal, or pass --yes (in Python, yes=True)."
            )

    def approve(self, db: Database, plan: PlanSummary) -> None:
        """Get consent in advance. Later runs ask nothing until they have drawn that much."""
        if plan.spends:
            self.ask(plan, self.budget.spent(db))
            self.budget.approved += plan.qpu_seconds

    def covers(self, plan: PlanSummary) -> bool:
        """Tell whether what was approved is enough for the plan."""
        return not plan.spends or plan.qpu_seconds <= self.budget.approved * _ESTIMATE_DRIFT

    def draw(self, db: Database, plan: PlanSummary) -> None:
        """Take the plan's cost out of what was approved."""
        if plan.spends:
            require_within_cap(plan, self.budget.spent(db))
            self.budget.approved = max(self.budget.approved - plan.qpu_seconds, 0.0)


def require_within_cap(plan: PlanSummary, spent: float) -> None:
    """Refuse a plan whose cost and margin, after the seconds `spent`, would pass the cap."""
    if (needed := spent + plan.least_cap) > plan.max_qpu_seconds:
        before = f", after {spent:,.1f} s spent already" if spent else ""
        option = " (`qnm resume` has --max-qpu-seconds)" if plan.run else ""
        raise QnmError(
            f"Not sent: {plan.qpu_seconds:,.1f} s of QPU time and a margin of "
            f"{plan.least_cap - plan.qpu_seconds:,.1f} s{before} would pass max_qpu_seconds = "
            f"{plan.max_qpu_seconds:g}, which --yes does not lift. Measure less, or raise max_qpu_seconds "
            f"to {ceil(needed)}{option}."
        )
