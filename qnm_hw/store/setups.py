"""Setups: the frozen device, qubits and circuits that runs share."""

from dataclasses import asdict

from sqlalchemy import Connection, insert, select

from qnm_hw.device import Device
from qnm_hw.store import schema
from qnm_hw.store.blobs import from_npz, from_packed_json, to_npz, to_packed_json
from qnm_hw.store.database import Database
from qnm_hw.work import Anchors, Setup, Template


def numbered_templates(setup: Setup) -> list[Template]:
    """The noise scales in order, then the calibration."""
    return [*setup.templates, *([setup.calibration] if setup.calibration else [])]


def add_setup(
    connection: Connection, key: str, setup: Setup, device: Device | None, circuit: bytes | None
) -> int:
    """Store a setup, and give its id. `circuit` is the logical one, as QPY, for replays on other backends."""
    snapshot = device and {
        "name": device.name,
        "configuration": device.configuration,
        "properties": device.properties,
    }
    row = {
        "key": key,
        "backend": setup.backend,
        "simulated": setup.simulated,
        "tiles": len(setup.qubits),
        "qubits": setup.qubits,
        "measured": setup.measured,
        "anchors": setup.anchors and to_npz(asdict(setup.anchors)),
        "circuit": circuit,
        "device": snapshot and to_packed_json(snapshot),
    }
    setup_id = connection.execute(insert(schema.setups).returning(schema.setups.c.id), row).scalar_one()
    connection.execute(
        insert(schema.templates),
        [
            {
                "setup_id": setup_id,
                "number": number,
                "scale": t.scale,
                "seconds": t.seconds,
                "rounds": t.rounds,
                "qpy": t.qpy,
                "description": t.description,
            }
            for number, t in enumerate(numbered_templates(setup))
        ],
    )
    return setup_id


def latest_setup_id(db: Database, key: str) -> int | None:
    setups = schema.setups.c
    with db.reading() as connection:
        return connection.scalar(select(setups.id).where(setups.key == key).order_by(setups.id.desc()))


def load_setup(db: Database, setup_id: int) -> Setup:
    setups, templates = schema.setups.c, schema.templates.c
    with db.reading() as connection:
        row = connection.execute(
            select(setups.backend, setups.simulated, setups.qubits, setups.measured, setups.anchors).where(
                setups.id == setup_id
            )
        ).one()
        found = [
            Template(
                t.qpy, t.scale, len(row.measured), len(row.measured[0]), t.seconds, t.rounds, t.description
            )
            for t in connection.execute(
                select(schema.templates).where(templates.setup_id == setup_id).order_by(templates.number)
            )
        ]
    calibration = found.pop() if found[-1].scale is None else None
    anchors = Anchors(**from_npz(row.anchors)) if row.anchors else None
    return Setup(row.backend, row.simulated, row.qubits, row.measured, tuple(found), calibration, anchors)


def load_circuit(db: Database, setup_id: int) -> bytes | None:
    with db.reading() as connection:
        return connection.scalar(select(schema.setups.c.circuit).where(schema.setups.c.id == setup_id))


def load_device(db: Database, setup_id: int) -> Device | None:
    """The device as it was calibrated when the setup was planned."""
    with db.reading() as connection:
        snapshot = connection.scalar(select(schema.setups.c.device).where(schema.setups.c.id == setup_id))
    return Device(**from_packed_json(snapshot)) if snapshot else None
