"""One run under faults drawn from a seed, with a user who does what each message says."""

import random
from collections import Counter

from tests.stand_in.user import MOMENTS, Command, hardware_job

SUBMIT_FAULTS = [
    *("accept_502", "accept_504", "accept_drop", "late", "502", "drop"),
    *("429", "409", "expire", "kill", "accept_kill"),
]
FATES = ["fail", "timeout", "cancel", "empty", "slow"]
READ_FAULTS = ["hang", "drop", "502", "html"]
MOST_COMMANDS = 30


def run_with_faults(service, db, seed):
    """Returns how often each fault struck, and how many commands the run took."""
    rng = random.Random(seed)

    def some(faults, share, length):
        return [rng.choice(faults) if rng.random() < share else None for _ in range(length)]

    queues = (service.submit_faults, service.fates, service.read_faults)
    planned = (some(SUBMIT_FAULTS, 0.4, 10), some(FATES, 0.25, 8), some(READ_FAULTS, 0.05, 60))
    for queue, faults in zip(queues, planned, strict=True):
        queue.extend(faults)
    service.queue_seconds = rng.choice([0.5, 0.5, 10])
    service.plan = rng.choice(["open", "premium"])
    service.listing_lag = rng.choice([5, 45, 300, 800])
    service.accounting_seconds = rng.choice([0, 0, 20])
    mode = rng.choice(["job", "batch", "session"])
    service.reports_seconds = rng.random() < 0.5
    service.expired_status = rng.choice(["Failed", "Cancelled"])
    job = hardware_job(
        mode=mode, twirling=rng.random() < 0.2, rounds=rng.choice([1, 3]), max_qpu_seconds=5000
    )
    struck, outcome = Counter(), ""
    for commands in range(1, MOST_COMMANDS + 1):
        mishap = None
        if commands <= 4 and rng.random() < 0.4:
            mishap = (rng.choice(["kill", "lock", "full"]), rng.choice(list(MOMENTS)), rng.randrange(3))
        options = {"yes": True, "detach": commands <= 4 and rng.random() < 0.2}
        if "--resubmit" in outcome:
            service.clock.sleep(rng.choice([0, 1000]) if "empty" not in outcome else 1000)
        if "empty" in outcome:
            command = Command(service, "resume", "last", db, mishap, resubmit=True, **options)
        elif commands == 1 or rng.random() < 0.5:
            command = Command(service, "run", job, db, mishap, **options)
        else:
            command = Command(service, "resume", "last", db, mishap, **options)
        outcome = command.outcome()
        struck.update({"killed": outcome == "killed", "database": str(db) in outcome.partition("\n")[0]})
        if outcome == "done":
            break
        assert outcome in ("killed", "detached") or "qnm resume" in outcome, outcome
    for kind, queue, faults in zip(("submission", "job", "poll"), queues, planned, strict=True):
        struck[kind] = sum(fault is not None for fault in faults[: len(faults) - len(queue)])
    return struck, commands
