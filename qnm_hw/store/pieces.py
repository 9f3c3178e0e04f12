"""Pieces of work and the counts that come back for them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Column, Connection, Row, delete, insert, select, update

from qnm_hw.errors import QnmError
from qnm_hw.store import schema
from qnm_hw.store.blobs import from_npy, from_npz, to_npy, to_npz
from qnm_hw.store.database import Database
from qnm_hw.store.setups import numbered_templates
from qnm_hw.work import Counts, Measured, Piece, Pub, Setup

# One transaction reads this many bytes at most, so that writers are not kept waiting.
_BATCH_BYTES = 20_000_000


@dataclass(frozen=True)
class PieceInfo:
    id: int
    run_id: str  # the run that planned it
    shots: int
    seed: int
    seconds: float
    executions: int  # planned
    executed: int | None  # None until its counts are stored

    @property
    def done(self) -> bool:
        return self.executed is not None


def add_pieces(connection: Connection, run_id: str, setup: Setup, pieces: Iterable[Piece]) -> list[int]:
    ids = []
    for piece in pieces:
        piece_id = connection.execute(
            insert(schema.pieces).returning(schema.pieces.c.id), {"run_id": run_id, **_columns(piece)}
        ).scalar_one()
        _add_pubs(connection, piece_id, setup, piece)
        ids.append(piece_id)
    return ids


def split_piece(connection: Connection, info: PieceInfo, setup: Setup, first: Piece, second: Piece) -> None:
    """Replace an unmeasured piece by two, in every run that uses it. The first keeps its ledger."""
    connection.execute(update(schema.pieces).filter_by(id=info.id).values(_columns(first)))
    connection.execute(delete(schema.pubs).filter_by(piece_id=info.id))
    _add_pubs(connection, info.id, setup, first)
    (second_id,) = add_pieces(connection, info.run_id, setup, [second])
    links = connection.execute(select(schema.run_pieces).filter_by(piece_id=info.id)).mappings()
    connection.execute(insert(schema.run_pieces), [{**link, "piece_id": second_id} for link in links])


def _columns(piece: Piece) -> dict[str, float]:
    return {key: getattr(piece, key) for key in ("shots", "seed", "seconds", "executions")}


def _add_pubs(connection: Connection, piece_id: int, setup: Setup, piece: Piece) -> None:
    numbers = {template: number for number, template in enumerate(numbered_templates(setup))}
    rows = [
        {
            "piece_id": piece_id,
            "position": position,
            "template": numbers[pub.template],
            "parameter_values": to_npy(pub.values),
        }
        for position, pub in enumerate(piece.pubs)
    ]
    connection.execute(insert(schema.pubs), rows)


def pieces_of_run(db: Database, run_id: str) -> list[PieceInfo]:
    links = schema.run_pieces
    query = select(schema.pieces).join(links).where(links.c.run_id == run_id).order_by(schema.pieces.c.id)
    with db.reading() as connection:
        return [PieceInfo(*row) for row in connection.execute(query)]


def pieces_of_setup(db: Database, setup_id: int) -> list[PieceInfo]:
    runs = schema.runs
    query = select(schema.pieces).join(runs).where(runs.c.setup_id == setup_id).order_by(schema.pieces.c.id)
    with db.reading() as connection:
        return [PieceInfo(*row) for row in connection.execute(query)]


def load_pieces(db: Database, setup: Setup, infos: Sequence[PieceInfo]) -> Iterator[Piece]:
    """The pieces as they were planned."""
    templates = numbered_templates(setup)
    for info, rows in zip(infos, _pub_rows(db, infos, []), strict=True):
        pubs = tuple(Pub(templates[row.template], from_npy(row.parameter_values)) for row in rows)
        yield Piece(pubs, info.shots, info.seed, info.seconds)


def load_measured(db: Database, setup: Setup, infos: Sequence[PieceInfo]) -> Iterator[Measured]:
    """The counts of the pieces that are done. Bit strings are read only where the correction needs them."""
    templates, measurements = numbered_templates(setup), schema.measurements.c
    columns = [measurements.dispersion, measurements.counts, measurements.by_round]
    with_bits = setup.templates[0].wide
    if with_bits:
        columns.append(measurements.bit_strings)
    for rows in _pub_rows(db, [info for info in infos if info.done], columns):
        piece = {}
        for row in rows:
            bit_strings = from_npy(row.bit_strings) if with_bits and row.bit_strings else None
            rounds = from_npz(row.by_round) if row.by_round else {}
            counts = Counts(
                from_npy(row.counts), bit_strings, row.dispersion, rounds.get("counts"), rounds.get("scatter")
            )
            piece[templates[row.template]] = from_npy(row.parameter_values), counts
        yield piece


def _pub_rows(db: Database, infos: Sequence[PieceInfo], measured: Sequence[Column]) -> Iterator[list[Row]]:
    """The pubs of each piece, with these columns of their measurements."""
    pubs = schema.pubs.c
    query = select(pubs.template, pubs.parameter_values).order_by(pubs.position)
    if measured:
        query = query.add_columns(*measured).join(schema.measurements)
    waiting = list(reversed(infos))
    while waiting:
        batch, size = [], 0
        with db.reading() as connection:
            while waiting and size < _BATCH_BYTES:
                batch.append(list(connection.execute(query.where(pubs.piece_id == waiting.pop().id))))
                size += sum(len(cell) for row in batch[-1] for cell in row if isinstance(cell, bytes))
        yield from batch


def add_counts(connection: Connection, run_id: str, piece_id: int, counts: Sequence[Counts]) -> None:
    """Store what came back for each pub of a piece that `run_id` planned. A piece is stored once, and whole.

    Raises:
        QnmError: The piece is gone. If the database was replaced, another run's piece may have its id.
    """
    pubs, pieces = schema.pubs.c, schema.pieces.c
    piece = connection.execute(select(pieces.executed).filter_by(id=piece_id, run_id=run_id)).first()
    if piece is None:
        raise QnmError(f"Run {run_id} is no longer in the database, so its new counts were not stored.")
    if piece.executed is not None:
        return  # another process was quicker
    pub_ids = connection.scalars(
        select(pubs.id).where(pubs.piece_id == piece_id).order_by(pubs.position)
    ).all()
    connection.execute(
        insert(schema.measurements),
        [
            {
                "pub_id": pub_id,
                "dispersion": result.dispersion,
                "counts": to_npy(result.histograms),
                "by_round": _packed_rounds(result),
                "bit_strings": None if result.bit_strings is None else to_npy(result.bit_strings),
            }
            for pub_id, result in zip(pub_ids, counts, strict=True)
        ],
    )
    executed = sum(result.executions for result in counts)
    connection.execute(update(schema.pieces).where(pieces.id == piece_id).values(executed=executed))


def _packed_rounds(counts: Counts) -> bytes | None:
    arrays = {"counts": counts.by_round, "scatter": counts.scatter}
    present = {name: array for name, array in arrays.items() if array is not None}
    return to_npz(present) if present else None
