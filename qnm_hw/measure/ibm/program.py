"""A piece as the Runtime Sampler takes it: checked circuits, shots and options."""

from functools import cache
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression, QuantumCircuit
from qiskit_ibm_runtime import IBMBackend

from qnm_hw.errors import QnmError
from qnm_hw.measure.budget.cost import randomisations
from qnm_hw.spec import Measure
from qnm_hw.work import Piece


def check_circuits(piece: Piece, backend: IBMBackend) -> None:
    """Refuse circuits that the device cannot run now. The Sampler sends them, to fail after the queue."""
    steps = {
        (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
        for circuit in (pub.template.circuit for pub in piece.pubs)
        for step in circuit.data
        if step.name != "barrier"
    }
    faulty = set(backend.properties().faulty_qubits())
    for name, qubits in sorted(steps):
        # The target leaves out the gates that the device reports as faulty.
        if faulty.intersection(qubits):
            problem = f"the faulty qubit {min(faulty.intersection(qubits))}"
        elif not backend.target.instruction_supported(name, qubits):
            problem = f"{name} on qubits {qubits}"
        else:
            continue
        raise QnmError(
            f"A circuit of this run no longer fits {backend.name}. It uses {problem}. Resume when the "
            "device has recovered, or choose qubits afresh with `qnm run JOB --new`."
        )


def sampler_pubs(piece: Piece, *, twirling: bool) -> list[tuple[QuantumCircuit, np.ndarray]]:
    """Each pub as a circuit and its rows of values."""
    pubs = [(pub.template.circuit, pub.template.bindings(pub.values)) for pub in piece.pubs]
    return [_separate_lone_angles(*pub) for pub in pubs] if twirling else pubs


def _separate_lone_angles(circuit: QuantumCircuit, values: np.ndarray) -> tuple[QuantumCircuit, np.ndarray]:
    """The same pub, with a parameter of its own for each angle on a qubit that is never entangled.

    The Sampler's twirling fails when more than five such gates share a parameter, as tiles do.
    """
    gates = [gate for gate in circuit.data if gate.name != "barrier"]
    entangled = {qubit for gate in gates if len(gate.qubits) > 1 for qubit in gate.qubits}
    if all(gate.qubits[0] in entangled for gate in gates if gate.name == "rz"):
        return circuit, values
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


def sampler_options(shots: int, measure: Measure) -> dict[str, Any]:
    """The Sampler's options for a job with that many shots in each row."""
    # Without skip_reset_qubits every unused qubit of the chip is pulsed, those between tiles too.
    decoupling = {"enable": measure.dynamical_decoupling, "skip_reset_qubits": True}
    options: dict[str, Any] = {"dynamical_decoupling": decoupling}
    if measure.rep_delay_us is not None:
        options["execution"] = {"rep_delay": measure.rep_delay_us / 1e6}
    if measure.twirls:
        count = randomisations(shots)
        # Each job calibrates its readout, so twirling the measurement would only add variance.
        options["twirling"] = {
            "enable_gates": True,
            "enable_measure": False,
            # The default also twirls every idle qubit in every layer, which adds two pulses each time.
            "strategy": "active",
            "num_randomizations": count,
            "shots_per_randomization": shots // count,
        }
    return options
