"""Read the user's circuit from a file in QPY or OpenQASM 3."""

import io
import re
from contextlib import redirect_stderr
from pathlib import Path

from qiskit import QuantumCircuit, qpy

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.files import read_file

QPY_MAGIC = b"QISKIT"
_QASM_2 = re.compile(rb"^\W*OPENQASM\s+2", re.MULTILINE)
_DECLARE = "declare each feature as `input float x0;` above the gates, and write x0 where its value stands"


def read_circuit(path: Path) -> QuantumCircuit:
    """Read a parameterised circuit."""
    content = read_file(path, limits.CIRCUIT_FILE_BYTES, "Use a shorter circuit.")
    if not content.strip():
        raise InputError(f"{path} is empty. Write the circuit into it, in OpenQASM 3 or QPY.")
    if _QASM_2.search(content):
        raise InputError(
            f"{path} has no parameters: it is OpenQASM 2, as PennyLane writes it, which holds only one "
            f'sample\'s values. Replace its first two lines by `OPENQASM 3.0; include "stdgates.inc";`, '
            f"{_DECLARE}. From Qiskit, save the unbound circuit with qasm3.dump."
        )
    circuit = _from_qpy(path, content) if content.startswith(QPY_MAGIC) else _from_qasm(path, content)
    if not circuit.num_parameters:
        raise InputError(
            f"{path} has no parameters, so all its states are equal. Save the circuit before binding "
            f"values. Or, in OpenQASM 3, {_DECLARE}."
        )
    return circuit


def _from_qpy(path: Path, content: bytes) -> QuantumCircuit:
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
    from qnm_hw.study.data.qasm import load_qasm  # its parser is slow to import

    try:
        with redirect_stderr(io.StringIO()):  # the lexer prints what it then raises
            return load_qasm(content.decode("utf-8-sig"))
    except Exception as error:  # the lexer, the parser and the converter share no base class
        token = getattr(next(iter(getattr(error.__cause__, "args", ())), None), "offendingToken", None)
        reason = f"line {token.line}: unexpected {token.text!r}" if token else str(error).rstrip(".")
        reason = re.sub(r"^L?(\d+)[,:]C?\d+", r"line \1", reason)
        raise InputError(
            f"{path} is not a QPY file, and cannot be loaded as OpenQASM 3: {reason}. Correct it. "
            "If Qiskit wrote it, save the circuit with qiskit.qpy.dump instead."
        ) from error
