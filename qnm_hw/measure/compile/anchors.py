"""Anchors: rows of values at which an overlap test's result is known, to calibrate what folding misses."""

from itertools import product

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.exceptions import CircuitError
from qiskit.quantum_info import Statevector

from qnm_hw.work import Anchors, used_columns

# Rotations by these angles turn basis states into basis states. In the built-in channels they are no
# evolution, a complete loss of coherence, and a complete reversal of it.
ANGLES = (0.0, np.pi, 2 * np.pi)
# Their results come from a state vector, and are kept for every outcome.
MOST_QUBITS, MOST_BITS = 14, 6


def anchors_for(circuit: QuantumCircuit) -> Anchors | None:
    """Make the anchors of a circuit, or give None if it is too large.

    In each anchor, all parameters of a state take the same one of `ANGLES`.

    Args:
        circuit: An overlap test. The first half of its columns belongs to the first state.
    """
    if circuit.num_qubits > MOST_QUBITS or circuit.num_clbits > MOST_BITS or not circuit.parameters:
        return None
    columns = int(circuit.parameters[-1].name[1:]) + 1
    values = np.repeat(list(product(ANGLES, repeat=2)), (columns + 1) // 2, axis=1)[:, :columns]
    read = {
        circuit.find_bit(step.clbits[0]).index: circuit.find_bit(step.qubits[0]).index
        for step in circuit.data
        if step.name == "measure"
    }
    gates = circuit.remove_final_measurements(inplace=False)
    try:
        states = [Statevector(gates.assign_parameters(row)) for row in used_columns(gates, values)]
    except (TypeError, ValueError, ZeroDivisionError, CircuitError):
        return None  # an angle such as arccos(x) has no value there
    probabilities = np.array([state.probabilities([read[bit] for bit in sorted(read)]) for state in states])
    return Anchors(values, probabilities) if np.isfinite(probabilities).all() else None
