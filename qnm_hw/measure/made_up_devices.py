"""A device for a backend that has no published calibration, so that circuits can be compiled for it."""

from collections.abc import Collection, Mapping
from itertools import permutations
from typing import Any

from qnm_hw.device import TWO_QUBIT_GATES, Device
from qnm_hw.errors import InputError
from qnm_hw.measure.noise_models import NoiseDescription
from qnm_hw.text import listed

OWN_NOISE = "aer_with_own_noise"  # what such runs are listed under
ONE_QUBIT_BASES = (("rz", "sx", "x"), ("u1", "u2", "u3"))
# By width, the gates that a compiled circuit cannot do without.
_WORKING_GATES = {1: ("sx", "u2", "u3"), 2: TWO_QUBIT_GATES}
_NO_GATES = ("measure", "reset", "delay", "id")
_NEVER = "2000-01-01T00:00:00Z"  # the date of a calibration that no device published

# For each instruction and its qubits, its error and its duration in seconds.
Instructions = Mapping[tuple[str, tuple[int, ...]], tuple[float, float]]


def device_for(
    noise: NoiseDescription, qubits: int, couplers: Collection[tuple[int, ...]] | None = None
) -> Device:
    """Make up a device for a noise model that has none, with the gates and couplers that it has errors for.

    Given `couplers`, it has those. It has at least this many `qubits`.

    Raises:
        InputError: Its errors belong to gates that circuits are not compiled to, and would never act.
    """
    noisy = noise.gates()
    one_qubit = max(ONE_QUBIT_BASES, key=lambda basis: len(set(basis) & set(noisy)))
    two_qubit = next((gate for gate in TWO_QUBIT_GATES if gate in noisy), TWO_QUBIT_GATES[0])
    require_noise_on((*one_qubit, two_qubit), noise)
    size = max(qubits, noise.qubits)
    if couplers is None and two_qubit in noisy:
        couplers = noisy[two_qubit][1]
    instructions: list[tuple[str, tuple[int, ...]]]
    instructions = [(gate, (qubit,)) for gate in (*one_qubit, "measure") for qubit in range(size)]
    instructions += [(two_qubit, pair) for pair in couplers or permutations(range(size), 2)]
    return device_with(dict.fromkeys(instructions, (0.0, 0.0)))


def require_noise_on(basis: Collection[str], noise: NoiseDescription) -> None:
    """Refuse a model whose noisy gates would be compiled into gates that it has no errors for."""
    noisy = noise.gates()
    for width, workers in _WORKING_GATES.items():
        idle = sorted(gate for gate in set(noisy) - {*basis, *_NO_GATES} if noisy[gate][0] == width)
        used = [gate for gate in workers if gate in basis]
        if idle and set(used).isdisjoint(noisy):
            raise InputError(
                f"backend: the noise model's errors on {listed(idle)} would never act, because such gates "
                f"are compiled to {listed(used)}. Put the errors there."
            )


def device_with(instructions: Instructions) -> Device:
    """Write instructions out in the service's format. Their errors only choose the qubits."""

    def figures(kind: str, error: float, seconds: float) -> list[dict[str, Any]]:
        values = {f"{kind}_error": ("", error), f"{kind}_length": ("ns", seconds * 1e9)}
        return [
            {"date": _NEVER, "name": name, "unit": unit, "value": x} for name, (unit, x) in values.items()
        ]

    size = 1 + max(max(qubits) for _, qubits in instructions)
    gates = {place: listed for place, listed in instructions.items() if place[0] != "measure"}
    places: dict[str, list[list[int]]] = {}
    for name, qubits in gates:
        places.setdefault(name, []).append(list(qubits))
    names = {"backend_name": OWN_NOISE, "backend_version": "0.0.0"}
    configuration = {
        **names,
        **dict.fromkeys(("local", "simulator", "conditional", "open_pulse", "memory"), False),
        "n_qubits": size,
        "max_shots": 100_000,
        "online_date": _NEVER,
        "basis_gates": list(places),
        "coupling_map": [list(qubits) for _, qubits in gates if len(qubits) == 2],
        "gates": [
            {"name": n, "parameters": [], "qasm_def": "", "coupling_map": on} for n, on in places.items()
        ],
    }
    properties = {
        **names,
        "last_update_date": _NEVER,
        "general": [],
        "qubits": [figures("readout", *instructions.get(("measure", (q,)), (0.0, 0.0))) for q in range(size)],
        "gates": [
            {"gate": name, "qubits": list(qubits), "parameters": figures("gate", *listed)}
            for (name, qubits), listed in gates.items()
        ],
    }
    return Device(OWN_NOISE, configuration, properties)
