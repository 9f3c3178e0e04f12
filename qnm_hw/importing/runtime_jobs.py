"""A user's own Runtime jobs as a table of counts: from IBM's download, or from the service by id."""

from __future__ import annotations

import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from qnm_hw.errors import InputError, QnmError
from qnm_hw.importing.pairs import PAIR_COLUMNS
from qnm_hw.importing.runtime_results import MOST_BYTES, ShotArray, decode_result
from qnm_hw.measure.ibm.login import log_in
from qnm_hw.measure.ibm.states import Refused
from qnm_hw.reading import CsvTable, TableSource, read_table
from qnm_hw.reading.formats import ZIP, refuse_other_format
from qnm_hw.spec import Measure
from qnm_hw.text import listed

CIRCUIT_COLUMNS = ("job", "circuit")
ORDERS = {"upper": 0, "strict": 1}  # the diagonal at which each row of the triangle starts
_MEMBER = re.compile(r"(?:.*/)?(?:job-)?([^./][^/]*)-result\.json")
_SIMULATOR_MARK = b'"simulator_metadata"'  # Aer's sampler writes it in each pub's metadata


@dataclass(frozen=True, eq=False)
class JobResult:
    """One job's result, not yet decoded."""

    id: str
    body: bytes
    backend: str | None = None  # where the service or its download names it

    @property
    def is_simulated(self) -> bool:
        """Whether the result itself says so."""
        return _SIMULATOR_MARK in self.body


def results_in_file(path: Path, content: bytes) -> list[JobResult]:
    """Read a result's JSON, or a ZIP file that has a result and perhaps an info file for each job."""
    if not content.startswith(ZIP):
        return [JobResult(path.stem, content)]
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise InputError(f"{path} unpacks to over {MOST_BYTES:,} bytes. Download fewer jobs.")
            results = []
            for member in filter(None, map(_MEMBER.fullmatch, archive.namelist())):
                info = member[0].removesuffix("result.json") + "info.json"
                backend = (
                    json.loads(archive.read(info)).get("backend") if info in archive.namelist() else None
                )
                results.append(JobResult(member[1], archive.read(member[0]), backend and str(backend)))
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, AttributeError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is damaged ({error!s:.100}). Download it again.") from error
    if not results:
        refuse_other_format(path, content)
        raise InputError(f"{path} holds no file that ends in -result.json. Unpack it, and give the file.")
    return results


def fetched_results(ids: Sequence[str], measure: Measure) -> list[JobResult]:
    """Download finished jobs with the account and instance of these settings."""
    if bad := [job for job in ids if not re.fullmatch(r"[\w-]+", job)]:
        raise InputError(f"--job: {bad[0]!r:.60} is not a job's id. Copy it from the platform's Workloads.")
    connection = log_in(measure)
    from qnm_hw.measure.ibm.connection import patiently  # loads the Runtime client

    def fetch(job: str) -> JobResult:
        with connection.transport.calling():
            details = connection.client.job_details(job)
            if (status := details["state"]["status"]) != "Completed":
                raise QnmError(f"Job {job} is {status.lower()}. Only a completed job has counts to import.")
            return JobResult(job, connection.client.job_result(job).encode(), details["backend"])

    results = []
    for job in dict.fromkeys(ids):
        try:
            results.append(patiently(partial(fetch, job)))
        except Refused as error:
            raise InputError(
                f"Cannot read job {job} ({error}). Check the id, and name its instance with --instance."
            ) from None
    return results


def job_table(
    results: list[JobResult],
    source: Path,
    pairs: TableSource | None,
    order: str | None,
    register: str | None,
    columns: Mapping[str, str] | None,
) -> CsvTable:
    """Give a row for each outcome of each circuit, with the pair that `pairs` or `order` gives the circuit.

    Raises:
        InputError: A result is damaged, or the pairs are not given or do not fit its circuits.
    """
    if (pairs is None) == (order is None) or (order and order not in ORDERS):
        raise InputError(
            f"{source} does not say which two samples each circuit compares. Give either --pairs, a table "
            "with the columns circuit, i and j; or --order upper or --order strict, if the circuits go "
            "through the upper triangle row by row, with or without the diagonal."
        )
    table = None if pairs is None else read_table(pairs, [*CIRCUIT_COLUMNS, *chain(*PAIR_COLUMNS)], columns)
    if len(results) > 1 and not (table and "job" in table):
        raise InputError(
            f"{source} has the jobs {listed([result.id for result in results])}. "
            "Give --pairs with a column 'job' too, which names each circuit's job."
        )
    pubs = {result.id: list(decode_result(result.body, source, register)) for result in results}
    circuits = [(shots, pub.bits) for pub in chain(*pubs.values()) for shots in pub.packed]
    if table is None:
        table = _triangle(source, pubs[results[0].id], ORDERS[str(order)])
    chosen = [circuits[place] for place in _places(table, pubs)]
    widths = np.array([bits for _, bits in chosen])
    table.refuse(
        widths != widths[0],
        f"the circuit measures {{}} bits, and the first {widths[0]}. List only the overlap tests in --pairs.",
        widths,
    )
    outcomes, counts = zip(*(_histogram(shots) for shots, _ in chosen), strict=True)
    rows = np.repeat(np.arange(len(table)), list(map(len, counts)))
    strings = _bit_strings(np.concatenate(outcomes), int(widths[0]))
    return table.rows(rows).assigned(bitstring=strings, count=np.concatenate(counts))


def _triangle(source: Path, pubs: list[ShotArray], diagonal: int) -> CsvTable:
    if not all(pub.in_a_row for pub in pubs):
        raise InputError(
            f"{source} has circuits on several axes, or twirls, so --order cannot place them. Give --pairs, "
            "in which the last axis counts fastest. Circuits of the same pair are added up."
        )
    circuits = sum(len(pub.packed) for pub in pubs)
    side = (math.isqrt(8 * circuits + 1) - 1) // 2
    if not circuits or side * (side + 1) // 2 != circuits:
        raise InputError(f"{source} has {circuits:,} circuits, which make no triangle. Give --pairs.")
    i, j = np.triu_indices(side + diagonal, diagonal)
    numbers = np.arange(circuits)
    return CsvTable(source, [("circuit", numbers), ("i", i), ("j", j)], numbers, unit="circuit")


def _places(table: CsvTable, pubs: dict[str, list[ShotArray]]) -> np.ndarray:
    """Find each row's circuit among those of all jobs."""
    import pandas as pd

    jobs = np.zeros(len(table), dtype=int)
    if len(pubs) > 1:
        jobs = pd.Index(list(pubs)).get_indexer(table.text("job"))
        table.refuse(jobs < 0, f"this job is not among {listed(list(pubs))}. Correct the row.")
    sizes = np.array([sum(len(pub.packed) for pub in of_job) for of_job in pubs.values()])
    circuits = table.integers("circuit")
    table.refuse(
        (circuits < 0) | (circuits >= sizes[jobs]),
        "there is no circuit {}. The job has {}, and they count from 0.",
        circuits,
        sizes[jobs],
    )
    places = (sizes.cumsum() - sizes)[jobs] + circuits
    table.refuse(pd.Index(places).duplicated(), "circuit {} is listed twice. Give it one pair.", circuits)
    return places


def _histogram(shots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a circuit's distinct outcomes, as rows of bytes, and how often each came."""
    width = shots.shape[1]
    if width == 1:
        counts = np.bincount(shots[:, 0])
        return np.flatnonzero(counts).astype(np.uint8)[:, None], counts[counts > 0]
    keys = np.ascontiguousarray(shots).view(f"u{width}" if width in (2, 4, 8) else f"V{width}")
    outcomes, counts = np.unique(keys, return_counts=True)
    return outcomes.view(np.uint8).reshape(-1, width), counts


def _bit_strings(outcomes: np.ndarray, bits: int) -> np.ndarray:
    digits = np.unpackbits(outcomes, axis=1)[:, -bits:] + ord("0")
    return digits.view(f"S{bits}")[:, 0].astype(str)
