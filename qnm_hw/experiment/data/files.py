"""The two files of a job with the user's own states: a circuit, and a table of its parameters' values."""

import io
import re
from collections.abc import Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.files import read_file
from qnm_hw.progress import log
from qnm_hw.reading import column_key, match_columns, read_table
from qnm_hw.reading.labels import Labels
from qnm_hw.text import listed

QPY_MAGIC = b"QISKIT"


def read_circuit(path: Path) -> QuantumCircuit:
    """Read a parameterised circuit from a file in QPY or OpenQASM 3."""
    content = read_file(path, limits.CIRCUIT_FILE_BYTES, "Use a shorter circuit.")
    if not content.strip():
        raise InputError(f"{path} is empty. Write the circuit into it, in OpenQASM 3 or QPY.")
    circuit = _from_qpy(path, content) if content.startswith(QPY_MAGIC) else _from_qasm(path, content)
    if not circuit.num_parameters:
        raise InputError(
            f"{path} has no parameters, so all its states are equal. Save the circuit before binding "
            "values; in OpenQASM 3, declare each parameter as `input float theta;`."
        )
    return circuit


def _from_qpy(path: Path, content: bytes) -> QuantumCircuit:
    from qiskit import qpy

    try:
        circuits = qpy.load(io.BytesIO(content))
    except Exception as error:  # a damaged file can fail in any of the loader's steps
        raise InputError(
            f"{path} is not a readable QPY file: {error}. Save it again with qpy.dump."
        ) from error
    if len(circuits) != 1:
        raise InputError(
            f"{path} holds {len(circuits)} circuits. Save the one that prepares the state alone."
        )
    return circuits[0]


def _from_qasm(path: Path, content: bytes) -> QuantumCircuit:
    import openqasm3
    from qiskit_qasm3_import import convert

    try:
        with redirect_stderr(io.StringIO()):  # the lexer prints what it then raises
            program = openqasm3.parse(content.decode("utf-8-sig"))
        _number_gate_arguments(program)
        return convert(program)
    except Exception as error:  # the lexer, the parser and the converter share no base class
        token = getattr(next(iter(getattr(error.__cause__, "args", ())), None), "offendingToken", None)
        reason = f"line {token.line}: unexpected {token.text!r}" if token else str(error).rstrip(".")
        reason = re.sub(r"^L?(\d+)[,:]C?\d+", r"line \1", reason)
        raise InputError(
            f"{path} is not a QPY file, and Qiskit cannot load it as OpenQASM 3: {reason}. Correct it. "
            "If Qiskit wrote it, save circuit.decompose() instead, or use qiskit.qpy.dump."
        ) from error


def _number_gate_arguments(program: Any) -> None:
    """Qiskit's importer binds a gate's arguments alphabetically, so `g(theta, phi)` would swap them."""
    from openqasm3 import ast, visitor

    class Renamer(visitor.QASMVisitor):
        def visit_Identifier(self, node: ast.Identifier, names: dict[str, str]) -> None:
            node.name = names.get(node.name, node.name)

    for gate in program.statements:
        if isinstance(gate, ast.QuantumGateDefinition) and gate.arguments:
            names = {argument.name: f"#{k:05d}" for k, argument in enumerate(gate.arguments)}
            for node in (*gate.arguments, *gate.body):
                Renamer().visit(node, names)


def read_samples(
    path: Path, names: Sequence[str], label: str | None, classes: bool | None
) -> tuple[np.ndarray, Labels]:
    """Read the values of a circuit's parameters, shaped (samples, names), and the samples' labels.

    Without `label`, the table need not have any, and they are NaN. Without `classes`, the labels decide it.
    """
    table = read_table(path, [*names, label or "label"])
    if not 2 <= len(table) <= limits.SAMPLES:
        raise InputError(f"{path} has {len(table):,} rows of values. Give from 2 to {limits.SAMPLES:,}.")
    columns = [table.columns[place] for place in match_columns(table.headers, names, str(path))]
    label = table.require(label) if label else table.find("label")
    if unused := [repr(name) for name in table.headers if column_key(name) not in {*columns, label}]:
        remedy = "" if label else ' To train on one, add label = "NAME" under [data].'
        log.warning("%s: columns not used: %s.%s", path.name, listed(unused), remedy)
    if label is None:
        return table.matrix(columns), Labels(np.full(len(table), np.nan))
    cells = Labels.read(table, [label], classes)
    labels = Labels(cells.values[:, 0], cells.classes).with_numbered_classes(classes)
    if (empty := np.isnan(labels.values)).any():
        log.warning("%s has no label.", table.where(int(empty.argmax())))
    spellings = {name.casefold(): name for name in labels.classes or ()}
    if not classes and (others := [name for name in labels.classes or () if name not in spellings.values()]):
        raise InputError(
            f"{path} has the labels {others[0]!r:.60} and {spellings[others[0].casefold()]!r:.60}. "
            "Spell them alike or, if they are two classes, add classes = true under [data]."
        )
    return table.matrix(columns), labels
