"""Cut a job in two when the service has refused or failed it for its size."""

import re
from collections.abc import Sequence

import numpy as np

from qnm_hw.errors import QnmError
from qnm_hw.hashing import RowIndex, derived_seed
from qnm_hw.measure.budget.bills import tariff_of
from qnm_hw.measure.budget.cost import Tariff
from qnm_hw.measure.budget.twirls import Twirls
from qnm_hw.progress import log
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import PieceInfo, load_pieces, split_piece
from qnm_hw.store.submissions import Submission, mark_cut
from qnm_hw.work import Piece, Pub, Setup

# Error 1336 is the service's memory, and 6073 the control system's. IBM lists no codes for its job limits.
_SIZE = re.compile(
    r"HTTP 413|(error |\"code\": ?)(1336|6073)\b|too (large|big)|out of memory"
    r"|(too many|limit o[fn]|number of)[\w -]{0,30} (instructions|executions|circuits|gates|parameters)",
    re.IGNORECASE,
)
_SIMILAR = 0.75  # a waiting job with this share of the failed one's executions would fail too
ADVICE = "Resuming cuts it in two, and asks before it spends."


def is_about_size(reason: str) -> bool:
    """Whether the service's reason for a refusal or a failure says that the job was too large."""
    return bool(_SIZE.search(reason))


def cut_jobs(
    db: Database, setup: Setup, waiting: Sequence[PieceInfo], failed: Sequence[Submission], twirled: bool
) -> None:
    """Replace the pieces of these failed jobs, and the waiting ones of about their size, by their halves."""
    least = min(info.executions for info in waiting if any(job.piece_id == info.id for job in failed))
    infos = [info for info in waiting if info.executions >= _SIMILAR * least]
    tariff = tariff_of(db, setup)
    cuts = [halves(piece, setup, twirled, tariff) for piece in load_pieces(db, setup, infos)]
    with db.writing() as connection:
        for info, (first, second) in zip(infos, cuts, strict=True):
            split_piece(connection, info, setup, first, second)
        mark_cut(connection, [job.tag for job in failed])
    log.info(f"Cut {len(infos)} of the run's jobs in two.")


def halves(piece: Piece, setup: Setup, twirled: bool, tariff: Tariff) -> list[Piece]:
    """Split the entries between two jobs. Each keeps all their scales, the anchors and the calibration.

    Raises:
        QnmError: The piece has one entry only, or belongs to an experiment that needs a single job.
    """
    values = next(pub.values for pub in piece.pubs if pub.template is setup.templates[0])
    entries = RowIndex(values).rows
    if setup.anchors:
        entries = entries[RowIndex(setup.anchors.rows(values.shape[1])).find(entries) < 0]
    are_noise_scales = len({template.scale for template in setup.templates}) == len(setup.templates)
    if len(entries) < 2 or not are_noise_scales:
        raise QnmError(
            "The service finds a job too large, and it cannot be cut further. Measure again with fewer "
            "rounds, tiles, qubits or noise scales."
        )
    entries = np.random.default_rng(piece.seed).permutation(entries)
    twirls = Twirls.of([pub.template for pub in piece.pubs], piece.shots) if twirled else Twirls()
    found = []
    for number in range(2):
        others = RowIndex(entries[number::2])
        pubs = [
            pub
            if pub.template is setup.calibration
            else Pub(pub.template, pub.values[others.find(pub.values) < 0])
            for pub in piece.pubs
        ]
        seconds = tariff.of_pubs(pubs, piece.shots, twirls.each_row)
        found.append(Piece(tuple(pubs), piece.shots, derived_seed(piece.seed, "half", number), seconds))
    return found
