"""Templates describe themselves, and runs say whether they only serve another."""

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
    _describe_probes(op.get_bind())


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
