"""Holds a database against what the stand-in accepted and returned. It reads neither tags nor the ledger."""

import io
from collections import Counter

import numpy as np

from tests.support import query

FRUITLESS = ("fail", "memory", "timeout", "cancel", "expired", "empty")


def _payload(job):
    values = (
        item.samplex_arguments["parameter_values"] if hasattr(item, "samplex") else item.circuit_arguments
        for item in job.program.items
    )
    return tuple(array.tobytes() for array in values)


def _array(blob):
    return np.load(io.BytesIO(blob))


def duplicates(service):
    """Jobs that repeated one which was still open, or had a result."""
    earlier, found = {}, 0
    for job in service.jobs.values():
        same = earlier.setdefault(_payload(job), [])
        found += any(other.fate not in FRUITLESS or other.ends > job.created for other in same)
        same.append(job)
    return found


def _ones_by_pub(job):
    """Join the twirled circuits of each pub, as the job's own metadata describes them."""
    pubs = {}
    described = job.program.passthrough_data["post_processor"]["circuits_metadata"]
    for number, (place, ones) in enumerate(zip(described, job.ones, strict=True)):
        first, step = place.get("rows", (0, 1))
        rows = pubs.setdefault(place.get("pub", number), {})
        for row, found in enumerate(ones):
            rows[first + step * row] = rows.get(first + step * row, 0) + found
    return [np.array([rows[row] for row in sorted(rows)]) for rows in pubs.values()]


def lost_results(service, db):
    """Finished jobs whose shots are not in the database, both as bit strings and as counts."""
    stored = Counter()
    for total, by_round, strings in query(db, "SELECT counts, by_round, bit_strings FROM measurements"):
        # Shaped (rows, rounds, tiles, outcomes), which is the order of the register's bits.
        counts = _array(by_round)["counts"].swapaxes(0, 1) if by_round else _array(total)[:, None]
        assert np.array_equal(counts.sum(axis=1), _array(total))
        bits, strings = counts.shape[-1].bit_length() - 1, _array(strings)
        ones = (counts @ (np.arange(2**bits)[:, None] >> np.arange(bits) & 1)).reshape(len(counts), -1)
        shots = np.unpackbits(strings[..., ::-1], axis=-1, count=ones.shape[1], bitorder="little")
        stored[str(ones.tolist())] += np.array_equal(shots.sum(axis=1), ones)
    finished = [job for job in service.jobs.values() if job.fate not in FRUITLESS]
    return sum(
        job.ones is None or not all(stored[str(o.tolist())] for o in _ones_by_pub(job)) for job in finished
    )


def assert_sound(service, db):
    assert query(db, "SELECT count(*) FROM pieces WHERE executed IS NULL") == [(0,)]
    assert (duplicates(service), lost_results(service, db), service.too_fast) == (0, 0, 0)
