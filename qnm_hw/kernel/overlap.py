"""The four overlap tests. A row of values holds the first state's columns, then the second's."""

from qiskit import QuantumCircuit

from qnm_hw.errors import InputError
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Overlap


def overlap_circuit(family: StateFamily, test: Overlap) -> QuantumCircuit:
    """The measured circuit. `estimation.observables` says how its outcomes give the overlap."""
    first, second = family.shifted(0), family.shifted(family.columns)
    if test == "inversion":
        return _inversion(first, second, family.system_qubits)
    width = first.num_qubits
    pairs = [(qubit, width + qubit) for qubit in family.system_qubits]
    ancilla = 2 * width
    measured = [a for a, _ in pairs] + [b for _, b in pairs] if test == "bell" else [ancilla]
    circuit = QuantumCircuit(2 * width + (test != "bell"), len(measured), name=test)
    circuit.compose(first, range(width), inplace=True)
    circuit.compose(second, range(width, 2 * width), inplace=True)
    if test == "bell":
        for a, b in pairs:
            circuit.cx(a, b)
            circuit.h(a)
    elif test == "swap":
        circuit.h(ancilla)
        for a, b in pairs:
            circuit.cswap(ancilla, a, b)
        circuit.h(ancilla)
    else:
        for a, b in pairs:
            circuit.compose(_singlet_flip(), [a, b, ancilla], inplace=True)
    circuit.measure(measured, range(len(measured)))
    return circuit


def _inversion(first: QuantumCircuit, second: QuantumCircuit, system: tuple[int, ...]) -> QuantumCircuit:
    width = first.num_qubits
    if len(system) < width:
        raise InputError(
            f"The inversion test compares whole registers, but system_qubits {list(system)} leaves out "
            f'{width - len(system)} of {width} qubits. Use overlap = "bell", "swap" or "ancilla".'
        )
    circuit = QuantumCircuit(width, width, name="inversion")
    circuit.compose(first, inplace=True)
    circuit.barrier()  # or the transpiler merges the halves, and neither state is prepared
    circuit.compose(second.inverse(), inplace=True)
    circuit.measure(range(width), range(width))
    return circuit


def _singlet_flip() -> QuantumCircuit:
    """Flips qubit 2, up to a phase, when qubits 0 and 1 are in the singlet (Cincio et al. 2018)."""
    a, b, c = range(3)
    circuit = QuantumCircuit(3)
    circuit.cx(a, b)
    for last in (False, True):
        circuit.h(c)
        circuit.tdg(c)
        circuit.cx(b, c)
        circuit.t(c)
        circuit.h(c)
        if not last:
            circuit.cx(c, a)
    return circuit
