"""A piece as the Runtime Sampler takes it: checked circuits, shots and options."""

from typing import Any

from qiskit_ibm_runtime import IBMBackend
from qiskit_ibm_runtime.utils.utils import is_isa_circuit

from qnm_hw.errors import QnmError
from qnm_hw.work import Piece

_MOST_RANDOMISATIONS = 32
_SHOTS_A_RANDOMISATION = 64  # fewer make the device spend its time loading parameters
_FEWEST_SHOTS_TO_SPLIT = 16


def randomisations(shots: int) -> int:
    """How many twirls share a row's shots. The Sampler's own choice rounds the shots, and the bill, up.

    This one loses the fewest shots by rounding down. Two at least let their scatter be measured.
    """
    if shots < _FEWEST_SHOTS_TO_SPLIT:
        return 1
    most = min(max(shots // _SHOTS_A_RANDOMISATION, 2), _MOST_RANDOMISATIONS)
    return min(range(most, max(most // 2, 1), -1), key=lambda count: shots % count)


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


def sampler_pubs(piece: Piece) -> list[tuple[Any, ...]]:
    return [(pub.template.circuit, pub.template.bindings(pub.values)) for pub in piece.pubs]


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
