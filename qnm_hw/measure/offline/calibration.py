"""The figures of a device's calibration that the noise models use, as arrays in seconds and hertz."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from qiskit.utils import apply_prefix

from qnm_hw.device import Device
from qnm_hw.measure.budget.cost import rep_delay_seconds

GateKey = tuple[str, tuple[int, ...]]  # a gate's name and its physical qubits


@dataclass(frozen=True, eq=False)
class Calibration:
    t1: np.ndarray
    t2: np.ndarray
    misread: np.ndarray  # (qubits, 2): the chance to misread a 0, and a 1
    init_error: np.ndarray  # NaN where the device publishes none
    gates: dict[GateKey, tuple[float, float]]  # error and duration
    zz: np.ndarray  # (qubits, qubits): the shift of one's frequency while the other is in |1>
    coupled: np.ndarray  # (qubits, qubits)
    layer_factor: float | None  # a gate's error in a full layer, over its error alone
    dt: float
    rep_delay: float

    @classmethod
    def of(cls, device: Device) -> Self:
        qubits = [_in_base_units(figures) for figures in device.properties["qubits"]]
        general = _in_base_units(device.properties.get("general") or [])
        gates = {}
        for gate in device.properties["gates"]:
            figures = _in_base_units(gate["parameters"])
            key = (gate["gate"], tuple(gate["qubits"]))
            gates[key] = (figures.get("gate_error", 0.0), figures.get("gate_length", 0.0))
        zz = np.zeros((len(qubits), len(qubits)))
        coupled = np.zeros(zz.shape, dtype=bool)
        for a, b in (pair for _, pair in gates if len(pair) == 2):
            coupled[a, b] = coupled[b, a] = True
            zz[a, b] = zz[b, a] = general.get(f"zz_{a}{b}", general.get(f"zz_{b}{a}", 0.0))
        t1 = np.array([qubit.get("T1") or np.inf for qubit in qubits])
        t2 = np.array([qubit.get("T2") or np.inf for qubit in qubits])
        return cls(
            t1,
            np.minimum(t2, 2 * t1),
            np.array([_misread(qubit) for qubit in qubits]),
            np.array([qubit.get("init_error", np.nan) for qubit in qubits]),
            gates,
            zz,
            coupled,
            _layer_factor(device, general, gates),
            (device.configuration.get("dt") or 0.0) * 1e-9,
            rep_delay_seconds(device, None),
        )

    def gate(self, name: str, qubits: np.ndarray) -> np.ndarray:
        """Look up a gate's errors, and its durations, on each row of physical qubits."""
        return np.array([self.gates.get((name, tuple(row)), (0.0, 0.0)) for row in qubits.tolist()]).T


def _in_base_units(figures: list[dict[str, Any]]) -> dict[str, float]:
    return {figure["name"]: apply_prefix(figure["value"], figure["unit"]) for figure in figures}


def _misread(qubit: dict[str, float]) -> list[float]:
    if "prob_meas1_prep0" in qubit and "prob_meas0_prep1" in qubit:
        return [qubit["prob_meas1_prep0"], qubit["prob_meas0_prep1"]]
    return [qubit.get("readout_error", 0.0)] * 2


def _layer_factor(
    device: Device, general: dict[str, float], gates: dict[GateKey, tuple[float, float]]
) -> float | None:
    """Compare the layer fidelity of the longest listed chain with the product of its gates' fidelities."""
    chains = [chain for chain in device.properties.get("general_qlists") or [] if general.get(chain["name"])]
    if not chains:
        return None
    chain = max(chains, key=lambda chain: len(chain["qubits"]))
    errors = {
        frozenset(qubits): error
        for (name, qubits), (error, _) in gates.items()
        if name in ("cx", "cz", "ecr")
    }
    alone = np.array([errors.get(frozenset(pair), 1.0) for pair in pairwise(chain["qubits"])])
    working = alone[alone < 0.5]  # a gate that failed its calibration is listed with an error of 1
    if not working.any():
        return None
    # Layer fidelity is a process fidelity, whose loss is 5/4 of a two-qubit gate's average error.
    return float(np.log(general[chain["name"]]) / len(alone) / np.log1p(-1.25 * working).mean())
