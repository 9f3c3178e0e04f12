"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, kind: type, **options: bool) -> sa.Column:
    return sa.Column(name, kind, nullable=False, **options)


def _link(name: str, to: str, **options: bool) -> sa.Column:
    kind = sa.String if to == "runs.id" else sa.Integer
    return sa.Column(name, kind, sa.ForeignKey(to), nullable=False, **options)


def upgrade() -> None:
    op.create_table(
        "setups",
        _required("id", sa.Integer, primary_key=True),
        _required("key", sa.String, index=True),
        _required("backend", sa.String),
        sa.Column("simulated", sa.Boolean),
        sa.Column("instance", sa.String),
        _required("tiles", sa.Integer),
        _required("qubits", sa.JSON),
        _required("measured", sa.JSON),
        sa.Column("circuit", sa.LargeBinary),
        sa.Column("device", sa.LargeBinary),
    )
    op.create_table(
        "templates",
        _link("setup_id", "setups.id", primary_key=True),
        _required("number", sa.Integer, primary_key=True),
        sa.Column("scale", sa.Float),
        _required("seconds", sa.Float),
        _required("qpy", sa.LargeBinary),
    )
    op.create_table(
        "runs",
        _required("number", sa.Integer, primary_key=True),
        _required("id", sa.String, unique=True),
        _required("key", sa.String, index=True),
        _link("setup_id", "setups.id", index=True),
        sa.Column("parent_id", sa.String, sa.ForeignKey("runs.id")),
        _required("kind", sa.String),
        _required("name", sa.String),
        _required("created", sa.String),
        _required("seed", sa.Integer),
        _required("approved", sa.Boolean),
        _required("versions", sa.JSON),
        _required("job", sa.JSON),
        _required("arrays", sa.LargeBinary),
    )
    op.create_table(
        "samples",
        _link("run_id", "runs.id", primary_key=True),
        _required("i", sa.Integer, primary_key=True),
        sa.Column("parameter", sa.Float),
        sa.Column("label", sa.Float),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pieces",
        _required("id", sa.Integer, primary_key=True),
        _link("run_id", "runs.id", index=True),
        _required("shots", sa.Integer),
        _required("seed", sa.Integer),
        _required("seconds", sa.Float),
        _required("executions", sa.Integer),
        sa.Column("executed", sa.Integer),
    )
    op.create_table(
        "run_pieces",
        _link("run_id", "runs.id", primary_key=True),
        _link("piece_id", "pieces.id", primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pubs",
        _required("id", sa.Integer, primary_key=True),
        _link("piece_id", "pieces.id"),
        _required("position", sa.Integer),
        _required("template", sa.Integer),
        _required("parameter_values", sa.LargeBinary),
        sa.UniqueConstraint("piece_id", "position"),
    )
    op.create_table(
        "measurements",
        _link("pub_id", "pubs.id", primary_key=True),
        _required("dispersion", sa.Float),
        _required("counts", sa.LargeBinary),
        sa.Column("bit_strings", sa.LargeBinary),
    )
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER measurements_no_{change} BEFORE {change} ON measurements "
            "BEGIN SELECT RAISE(ABORT, 'measurements are append-only'); END"
        )
    op.create_table(
        "submissions",
        _required("id", sa.Integer, primary_key=True),
        _link("piece_id", "pieces.id", index=True),
        _required("tag", sa.String, unique=True),
        _required("budget", sa.String, index=True),
        _required("sent", sa.Float),
        _required("max_seconds", sa.Integer),
        sa.Column("session_id", sa.String),
        _required("state", sa.String),
        sa.Column("job_id", sa.String),
        _required("reason", sa.String),
        sa.Column("ended", sa.Float),
        sa.Column("billed_seconds", sa.Float),
        _required("idle_seconds", sa.Float),
        sa.Column("properties", sa.LargeBinary),
    )
    op.create_table(
        "analyses",
        _required("id", sa.Integer, primary_key=True),
        _link("run_id", "runs.id"),
        _required("extrapolation", sa.String),
        _required("version", sa.String),
        sa.UniqueConstraint("run_id", "extrapolation", "version"),
    )
    op.create_table(
        "gram_entries",
        _link("analysis_id", "analyses.id", primary_key=True),
        *(_required(name, sa.Integer, primary_key=True) for name in ("view", "i", "j")),
        _required("shots", sa.Integer),
        *(
            sa.Column(name, sa.Float)
            for name in ("raw", "raw_stderr", "readout", "readout_stderr", "zne", "zne_stderr")
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "evaluations",
        _link("analysis_id", "analyses.id", primary_key=True),
        _required("key", sa.String, primary_key=True),
        _required("settings", sa.JSON),
        _required("results", sa.JSON),
        _required("predictions", sa.LargeBinary),
    )
