"""Counts are shared by whoever asks for them, circuits have rounds, and runs have notes."""

import sqlalchemy as sa
from alembic import op
from qnm_hw.migrations.rekeying import rekey

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("setups", sa.Column("noise_model", sa.LargeBinary))
    op.add_column("setups", sa.Column("anchors", sa.LargeBinary))
    op.add_column("templates", sa.Column("rounds", sa.Integer, nullable=False, server_default="1"))
    op.add_column("runs", sa.Column("note", sa.String, nullable=False, server_default=""))
    op.add_column("runs", sa.Column("inputs", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("run_pieces", sa.Column("share", sa.Float, nullable=False, server_default="1"))
    op.add_column("measurements", sa.Column("by_round", sa.LargeBinary))
    op.add_column("submissions", sa.Column("billed_units", sa.Float))
    op.add_column("submissions", sa.Column("chunk_timing", sa.JSON))
    op.execute(
        "UPDATE runs SET inputs = (SELECT json_group_array(json_object('path', value, 'sha256', '')) "
        "FROM json_each(runs.job, '$.data') WHERE key IN ('circuit', 'table', 'imported') AND type = 'text')"
    )
    op.execute("DROP TRIGGER measurements_no_delete")
    op.execute(
        "CREATE TRIGGER measurements_no_delete BEFORE DELETE ON measurements WHEN NOT EXISTS ("
        "SELECT 1 FROM pubs JOIN pieces ON pieces.id = pubs.piece_id JOIN runs ON runs.id = pieces.run_id "
        "JOIN setups ON setups.id = runs.setup_id WHERE pubs.id = OLD.pub_id AND setups.simulated) "
        "BEGIN SELECT RAISE(ABORT, 'measurements are append-only, unless they were simulated'); END"
    )
    rekey(op.get_bind())
