"""A piece as the Runtime Sampler takes it: checked circuits, shots and options."""

from itertools import product
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target
from qiskit_ibm_runtime import IBMBackend

from qnm_hw.errors import QnmError
from qnm_hw.measure.budget.twirls import Twirls
from qnm_hw.measure.compile.rounds import measure_reset_qubits
from qnm_hw.measure.compile.twirling import twirled_rounds
from qnm_hw.spec import Measure
from qnm_hw.work import Piece, in_rounds

SamplerPub = tuple[QuantumCircuit, np.ndarray, int]


def check_circuits(piece: Piece, backend: IBMBackend) -> None:
    """Refuse circuits that the device cannot run now. The Sampler sends them, to fail after the queue."""
    steps = {
        (step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits))
        for circuit in (in_rounds(pub.template.one_round, min(pub.template.rounds, 2)) for pub in piece.pubs)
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


def sampler_pubs(piece: Piece, target: Target, twirled: bool, cuts: int = 0) -> list[SamplerPub]:
    """Give each pub's circuits, with their rows of values and their shots.

    A circuit's metadata comes back with the result, and tells `results.decode` where its shots belong.
    """
    twirls = Twirls.of([pub.template for pub in piece.pubs], piece.shots, cuts) if twirled else Twirls()
    measure_reset = measure_reset_qubits(target)
    streams = np.random.default_rng(piece.seed).spawn(len(piece.pubs))
    pubs = []
    for number, (pub, rng) in enumerate(zip(piece.pubs, streams, strict=True)):
        template, rounds = pub.template, pub.template.rounds
        groups = min(twirls.groups, len(pub.values))
        copies = groups * twirls.each_row * rounds
        one_round = template.one_round
        steps = twirled_rounds(one_round, copies, rng) if twirled else [list(one_round.data)] * copies
        values = template.bindings(pub.values)
        for index, (group, twirl) in enumerate(product(range(groups), range(twirls.each_row))):
            circuit = in_rounds(one_round, steps[index * rounds : (index + 1) * rounds], measure_reset)
            circuit.metadata = {"pub": number, "rows": [group, groups], "draw": twirl // twirls.together}
            pubs.append((circuit, values[group::groups], piece.shots // twirls.each_row))
    return pubs


def sampler_options(measure: Measure) -> dict[str, Any]:
    """The Sampler's options. Its own twirling stays off, since it makes every one-qubit gate a parameter."""
    # Without skip_reset_qubits every unused qubit of the chip is pulsed, those between tiles too.
    decoupling = {"enable": measure.dynamical_decoupling, "skip_reset_qubits": True}
    options: dict[str, Any] = {"dynamical_decoupling": decoupling}
    if measure.rep_delay_us is not None:
        options["execution"] = {"rep_delay": measure.rep_delay_us / 1e6}
    return options
