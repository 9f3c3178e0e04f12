"""Check a whole database before it is merged. A damaged row would break commands on the user's own."""

import numpy as np
from sqlalchemy import JSON, Column, Connection, LargeBinary, select

from qnm_hw.spec import Measure
from qnm_hw.store import schema
from qnm_hw.store.blobs import from_npy, from_npz, from_packed_json
from qnm_hw.store.database import Database
from qnm_hw.store.pieces import load_measured, pieces_of_setup
from qnm_hw.store.runs import list_runs, load_record, protected_files, written_settings
from qnm_hw.store.setups import load_setup
from qnm_hw.work import from_qpy

_STORAGE_CLASSES = {int: "integer", bool: "integer", float: "real", str: "text", bytes: "blob"}
# How each binary column is read. Zip and zlib have checksums of their own.
_DECODERS = {
    **dict.fromkeys(("parameter_values", "counts", "bit_strings"), from_npy),
    **dict.fromkeys(("arrays", "predictions", "anchors", "by_round"), from_npz),
    **dict.fromkeys(("device", "properties", "noise_model"), from_packed_json),
    **dict.fromkeys(("qpy", "circuit"), from_qpy),
}


def read_everything(db: Database) -> None:
    """Read every value as the commands do. Damage raises whatever error its reader has."""
    with db.reading() as connection:
        for table in schema.metadata.tables.values():
            for column in table.columns:
                _read_column(connection, column)
    protected_files(db)
    written_settings(db)
    runs = list_runs(db)
    for run in runs:
        Measure.model_validate(load_record(db, run.id).job.get("measure", {}))
    for setup_id in {run.setup_id for run in runs}:
        _add_up_counts(db, setup_id)


def _read_column(connection: Connection, column: Column) -> None:
    is_json = isinstance(column.type, JSON)
    storage = "text" if is_json else _STORAGE_CLASSES[column.type.python_type]
    wrong = f"SELECT 1 FROM {column.table.name} WHERE typeof(\"{column.name}\") NOT IN (?, 'null')"
    if connection.exec_driver_sql(wrong, (storage,)).first():
        raise ValueError(f"{column} holds a value of the wrong type")
    if storage in ("text", "blob"):
        for value in connection.scalars(select(column)):  # this decodes text and JSON
            if isinstance(column.type, LargeBinary) and value:
                _DECODERS[column.name](value)


def _add_up_counts(db: Database, setup_id: int) -> None:
    setup, pieces = load_setup(db, setup_id), pieces_of_setup(db, setup_id)
    done = [piece for piece in pieces if piece.done]
    for piece, measured in zip(done, load_measured(db, setup, done), strict=True):
        for values, counts in measured.values():
            shots = counts.histograms.sum(axis=-1)
            if len(values) != len(shots) or not np.allclose(shots, shots[:, :1], rtol=1e-12):
                raise ValueError(f"the tiles of run {piece.run_id} differ in their shots")
        if sum(counts.executions for _, counts in measured.values()) != piece.executed:
            raise ValueError(f"the counts of run {piece.run_id} do not add up to its shots")
