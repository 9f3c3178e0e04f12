"""The tables. Every change here needs a revision in migrations/, and docs/database.md describes them."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
)

REVISION = "0003"
VERSION_TABLE = "qnm_version"

# With `sqlite_autoincrement`, the id of a removed row is never given out again.
metadata = MetaData()

setups = Table(
    "setups",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", String, nullable=False, index=True),
    Column("backend", String, nullable=False),
    Column("simulated", Boolean),
    Column("tiles", Integer, nullable=False),
    Column("qubits", JSON, nullable=False),
    Column("measured", JSON, nullable=False),
    Column("circuit", LargeBinary),
    Column("device", LargeBinary),
    Column("noise_model", LargeBinary),
    Column("anchors", LargeBinary),
    sqlite_autoincrement=True,
)

templates = Table(
    "templates",
    metadata,
    Column("setup_id", ForeignKey("setups.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("scale", Float),
    Column("seconds", Float, nullable=False),
    Column("qpy", LargeBinary, nullable=False),
    Column("rounds", Integer, nullable=False, server_default="1"),
    Column("description", JSON),
)

runs = Table(
    "runs",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    Column("key", String, nullable=False, index=True),
    Column("setup_id", ForeignKey("setups.id"), nullable=False, index=True),
    Column("parent_id", ForeignKey("runs.id")),
    Column("kind", String, nullable=False),
    Column("name", String, nullable=False),
    Column("created", String, nullable=False),
    Column("seed", Integer, nullable=False),
    Column("approved", Boolean, nullable=False),
    Column("versions", JSON, nullable=False),
    Column("job", JSON, nullable=False),
    Column("arrays", LargeBinary, nullable=False),
    Column("note", String, nullable=False, server_default=""),
    Column("inputs", JSON, nullable=False, server_default="[]"),
    Column("auxiliary", Boolean, nullable=False, server_default="0"),
    Column("instance", String),
    Column("cancelled", Boolean, nullable=False, server_default="0"),
)

samples = Table(
    "samples",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("i", Integer, primary_key=True),
    Column("parameter", Float),
    Column("label", Float),
    sqlite_with_rowid=False,
)

pieces = Table(
    "pieces",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False, index=True),
    Column("shots", Integer, nullable=False),
    Column("seed", Integer, nullable=False),
    Column("seconds", Float, nullable=False),
    Column("executions", Integer, nullable=False),
    Column("executed", Integer),
    sqlite_autoincrement=True,
)

run_pieces = Table(
    "run_pieces",
    metadata,
    Column("run_id", ForeignKey("runs.id"), primary_key=True),
    Column("piece_id", ForeignKey("pieces.id"), primary_key=True),
    Column("share", Float, nullable=False, server_default="1"),
    sqlite_with_rowid=False,
)

pubs = Table(
    "pubs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("piece_id", ForeignKey("pieces.id"), nullable=False),
    Column("position", Integer, nullable=False),
    Column("template", Integer, nullable=False),
    Column("parameter_values", LargeBinary, nullable=False),
    UniqueConstraint("piece_id", "position"),
)

measurements = Table(
    "measurements",
    metadata,
    Column("pub_id", ForeignKey("pubs.id"), primary_key=True),
    Column("dispersion", Float, nullable=False),
    Column("counts", LargeBinary, nullable=False),
    Column("bit_strings", LargeBinary),
    Column("by_round", LargeBinary),
)

submissions = Table(
    "submissions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("piece_id", ForeignKey("pieces.id"), nullable=False, index=True),
    Column("tag", String, nullable=False, unique=True),
    Column("budget", String, nullable=False, index=True),
    Column("sent", Float, nullable=False),
    Column("max_seconds", Integer, nullable=False),
    Column("session_id", String),
    Column("state", String, nullable=False),
    Column("job_id", String),
    Column("reason", String, nullable=False, default=""),
    Column("ended", Float),
    Column("billed_seconds", Float),
    Column("idle_seconds", Float, nullable=False, default=0.0),
    Column("properties", LargeBinary),
    Column("billed_units", Float),
    Column("chunk_timing", JSON),
    Column("account", String),
    Column("instance", String),
)

analyses = Table(
    "analyses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id"), nullable=False),
    Column("extrapolation", String, nullable=False),
    Column("version", String, nullable=False),
    UniqueConstraint("run_id", "extrapolation", "version"),
    sqlite_autoincrement=True,
)

# A mitigation that is not listed here gets its two columns when its entries are first stored.
gram_entries = Table(
    "gram_entries",
    metadata,
    Column("analysis_id", ForeignKey("analyses.id"), primary_key=True),
    Column("view", Integer, primary_key=True),
    Column("i", Integer, primary_key=True),
    Column("j", Integer, primary_key=True),
    Column("shots", Integer, nullable=False),
    *(
        Column(f"{mitigation}{suffix}", Float)
        for mitigation in ("raw", "readout", "mitiq", "zne")
        for suffix in ("", "_stderr")
    ),
    sqlite_with_rowid=False,
)

evaluations = Table(
    "evaluations",
    metadata,
    Column("analysis_id", ForeignKey("analyses.id"), primary_key=True),
    Column("key", String, primary_key=True),
    Column("settings", JSON, nullable=False),
    Column("results", JSON, nullable=False),
    Column("predictions", LargeBinary, nullable=False),
)
