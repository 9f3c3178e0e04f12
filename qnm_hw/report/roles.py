"""What figures call the qubits of an overlap test."""

from collections.abc import Sequence


def qubit_roles(qubits: int, width: int, system: Sequence[int]) -> list[str]:
    """Name each qubit of an overlap test's circuit by its role.

    Args:
        qubits: Of the test. It holds one state or two side by side, and then any ancillas.
        width: The qubits of one state.
        system: Those of them that are the system. The others are its environment.
    """
    environment = [qubit for qubit in range(width) if qubit not in system]
    names: dict[int, str] = {}
    for role, members in (("system", system), ("environment", environment)):
        names |= {qubit: role if len(members) == 1 else f"{role} q{qubit}" for qubit in members}
    state = [names[qubit] for qubit in range(width)]
    if qubits >= 2 * width:
        state = [f"{name} {side}" for side in "AB" for name in state]
    return state + ["ancilla"] * (qubits - len(state))
