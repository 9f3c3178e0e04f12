"""The figures of a device's calibration that the noise models use, as arrays in seconds and hertz."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from qiskit.utils import apply_prefix

from qnm_hw.device import TWO_QUBIT_GATES, Device
from qnm_hw.measure.budget.cost import rep_delay_seconds
from qnm_hw.physics.chip_memory import ChipMemory

MEMORY = "memory"  # the key under which a simulated device's properties hold a `ChipMemory`, as JSON
GateKey = tuple[str, tuple[int, ...]]  # a gate's name and its physical qubits


@dataclass(frozen=True, eq=False)
class Calibration:
    """A device's published figures and, where they are known, those of its qubits' memory."""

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
    detuning: np.ndarray
    splitting: np.ndarray
    spread: np.ndarray
    upper_share: np.ndarray
    defects: np.ndarray  # (qubits, 3): the coupling, which is 0 without a defect, the detuning, and T1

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
        published = cls(
            t1,
            np.minimum(t2, 2 * t1),
            np.array([_misread(qubit) for qubit in qubits]),
            np.array([qubit.get("init_error", np.nan) for qubit in qubits]),
            gates,
            zz,
            coupled,
            _layer_factor(device, general, gates),
            (device.configuration.get("dt") or 0.0) * 1e-9,
            rep_delay_seconds(device),
            detuning=np.zeros(len(qubits)),
            splitting=np.zeros(len(qubits)),
            spread=np.zeros(len(qubits)),
            upper_share=np.full(len(qubits), 0.5),
            defects=np.tile([0.0, 0.0, np.inf], (len(qubits), 1)),
        )
        memory = device.properties.get(MEMORY)
        return published.with_memory(ChipMemory.from_json(memory)) if memory else published

    def with_memory(self, memory: ChipMemory) -> Self:
        """Put what is known of some qubits and couplers in place of their published figures."""
        names = ("t1", "t2", "misread", "zz", "detuning", "splitting", "spread", "upper_share", "defects")
        new = replace(self, **{name: getattr(self, name).copy() for name in names})
        for number, qubit in memory.qubits.items():
            new.t1[number] = qubit.t1_us * 1e-6
            new.t2[number] = min(qubit.t2_us, 2 * qubit.t1_us) * 1e-6
            new.detuning[number] = qubit.detuning_khz * 1e3
            new.splitting[number] = qubit.splitting_khz * 1e3
            new.spread[number] = qubit.spread_khz * 1e3
            new.upper_share[number] = qubit.upper_share
            if defect := qubit.defect:
                new.defects[number] = (
                    defect.coupling_khz * 1e3,
                    defect.detuning_khz * 1e3,
                    defect.t1_us * 1e-6,
                )
            if qubit.misread:
                new.misread[number] = np.clip(qubit.misread, 0, 1)
        for (a, b), khz in memory.zz_khz.items():
            new.zz[a, b] = new.zz[b, a] = khz * 1e3
        return new

    def gate(self, name: str, qubits: np.ndarray) -> np.ndarray:
        """Look up a gate's errors, and its durations, on each row of physical qubits."""
        return np.array([self.gates.get((name, tuple(row)), (0.0, 0.0)) for row in qubits.tolist()]).T


def device_with_memory(device: Device, memory: ChipMemory) -> Device:
    """Give a device that is simulated with this memory, also after it has been stored."""
    return replace(device, properties={**device.properties, MEMORY: memory.as_json()})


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
        frozenset(qubits): error for (name, qubits), (error, _) in gates.items() if name in TWO_QUBIT_GATES
    }
    alone = np.array([errors.get(frozenset(pair), 1.0) for pair in pairwise(chain["qubits"])])
    working = alone[alone < 0.5]  # a gate that failed its calibration is listed with an error of 1
    if not working.any():
        return None
    # Layer fidelity is a process fidelity, whose loss is 5/4 of a two-qubit gate's average error.
    return float(np.log(general[chain["name"]]) / len(alone) / np.log1p(-1.25 * working).mean())
