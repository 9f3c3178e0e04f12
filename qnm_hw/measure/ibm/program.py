"""A piece as the Runtime Sampler takes it: checked circuits, shots and options."""

from functools import cache
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression, QuantumCircuit
from qiskit_ibm_runtime import IBMBackend
from qiskit_ibm_runtime.utils.utils import is_isa_circuit

from qnm_hw.errors import QnmError
from qnm_hw.measure.budget.cost import randomisations
from qnm_hw.work import Piece


def check_circuits(piece: Piece, backend: IBMBackend) -> None:
    """The Sampler sends anything, and the job would fail after hours in the queue."""
    for pub in piece.pubs:
        try:
            backend.check_faulty(pub.template.circuit)
            problem = is_isa_circuit(pub.template.circuit, backend.target)
        except ValueError as error:
            problem = f"It uses {str(error).rpartition('operating on ')[2].rstrip('.')}."
        if problem:
            raise QnmError(
                f"A circuit of this run no longer fits {backend.name}. {problem} Resume when the device "
                "has recovered, or choose qubits afresh with `qnm run JOB --new`."
            )


def sampler_pubs(piece: Piece, *, twirling: bool) -> list[tuple[QuantumCircuit, np.ndarray]]:
    pubs = [(pub.template.circuit, pub.template.bindings(pub.values)) for pub in piece.pubs]
    return [_separate_lone_angles(*pub) for pub in pubs] if twirling else pubs


def _separate_lone_angles(circuit: QuantumCircuit, values: np.ndarray) -> tuple[QuantumCircuit, np.ndarray]:
    """The same pub, with a parameter of its own for each angle on a qubit that is never entangled.

    The Sampler's twirling fails when more than five such gates share a parameter, as tiles do.
    """
    gates = [gate for gate in circuit.data if gate.name != "barrier"]
    entangled = {qubit for gate in gates if len(gate.qubits) > 1 for qubit in gate.qubits}
    columns = dict(zip(circuit.parameters, values.T, strict=True))

    @cache
    def evaluate(angle: ParameterExpression) -> np.ndarray:
        symbols = list(angle.parameters)
        rows = zip(*(columns[symbol] for symbol in symbols), strict=True)
        return np.array([angle.bind_all(dict(zip(symbols, row, strict=True))) for row in rows])

    separated = circuit.copy_empty_like()
    separated.global_phase = 0
    for index, gate in enumerate(circuit.data):
        if gate.name == "rz" and gate.is_parameterized() and gate.qubits[0] not in entangled:
            own = Parameter(f"lone{index}")
            columns[own] = evaluate(gate.params[0])
            separated.rz(own, gate.qubits[0])
        else:
            separated.append(gate)
    return separated, np.reshape([columns[symbol] for symbol in separated.parameters], (-1, len(values))).T


def sampler_options(shots: int, *, twirling: bool, decoupling: bool) -> dict[str, Any]:
    # Without skip_reset_qubits every unused qubit of the chip is pulsed, those between tiles too.
    options: dict[str, Any] = {"dynamical_decoupling": {"enable": decoupling, "skip_reset_qubits": True}}
    if twirling:
        count = randomisations(shots)
        # Each job calibrates its readout, so twirling the measurement would only add variance.
        options["twirling"] = {
            "enable_gates": True,
            "enable_measure": False,
            "num_randomizations": count,
            "shots_per_randomization": shots // count,
        }
    return options
