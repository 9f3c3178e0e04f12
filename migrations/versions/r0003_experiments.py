"""Templates describe themselves, each job knows whom it bills, and ids are never reused."""

import json

import sqlalchemy as sa
from alembic import op

from qnm_hw.work import from_qpy

revision = "0003"
down_revision = "0002"

_PROBE_TEMPLATES = """
SELECT setup_id, number, qpy FROM templates
WHERE scale IS NOT NULL AND setup_id IN (SELECT setup_id FROM runs WHERE kind = 'probe')
"""


def upgrade() -> None:
    op.add_column("templates", sa.Column("description", sa.JSON))
    op.add_column("runs", sa.Column("auxiliary", sa.Boolean, nullable=False, server_default="0"))
    op.execute("UPDATE runs SET auxiliary = kind IN ('prediction', 'baseline', 'training')")
    op.add_column("gram_entries", sa.Column("mitiq", sa.Float))
    op.add_column("gram_entries", sa.Column("mitiq_stderr", sa.Float))
    _describe_probes(op.get_bind())
    _move_instances()
    _mark_cancelled_runs()
    _stop_reusing_ids()


def _move_instances() -> None:
    """A setup's instance was billed for all of its runs."""
    op.add_column("runs", sa.Column("instance", sa.String))
    op.add_column("submissions", sa.Column("account", sa.String))
    op.add_column("submissions", sa.Column("instance", sa.String))
    op.execute("UPDATE runs SET instance = (SELECT instance FROM setups WHERE id = setup_id)")
    op.execute(
        "UPDATE submissions SET (account, instance) = (SELECT json_extract(job, '$.measure.account'), "
        "instance FROM runs JOIN pieces ON run_id = runs.id WHERE pieces.id = piece_id)"
    )


def _mark_cancelled_runs() -> None:
    """A run without consent was cancelled or, if its jobs are still open, merged."""
    op.add_column("runs", sa.Column("cancelled", sa.Boolean, nullable=False, server_default="0"))
    op.execute(
        "UPDATE runs SET cancelled = NOT approved AND instance IS NOT NULL AND NOT EXISTS ("
        "SELECT 1 FROM submissions JOIN run_pieces USING (piece_id) "
        "WHERE run_id = runs.id AND state IN ('sending', 'queued', 'running'))"
    )


def _stop_reusing_ids() -> None:
    """SQLite can add AUTOINCREMENT only by copying a table."""
    op.execute("PRAGMA legacy_alter_table = ON")  # or the trigger on measurements forbids the copy
    for name in ("setups", "pieces", "analyses"):
        with op.batch_alter_table(
            name, recreate="always", table_kwargs={"sqlite_autoincrement": True}
        ) as table:
            if name == "setups":
                table.drop_column("instance")


def _describe_probes(connection: sa.Connection) -> None:
    """Format 0002 had Ramsey probes only, in which just the probed qubits have an rz gate."""
    for setup_id, number, qpy in connection.exec_driver_sql(_PROBE_TEMPLATES).all():
        circuit = from_qpy(qpy)
        description = {
            "sequence": "ramsey",
            "delay_dt": max((int(step.params[0]) for step in circuit.get_instructions("delay")), default=0),
            "qubits": [circuit.find_bit(step.qubits[0]).index for step in circuit.get_instructions("rz")],
        }
        connection.exec_driver_sql(
            "UPDATE templates SET description = ? WHERE setup_id = ? AND number = ?",
            (json.dumps(description), setup_id, number),
        )
