"""What the qubits of a chip do while they idle: a probe measures it, and the simulator replays it.

Signs are those of the Ramsey coherence <X> + i<Y>. A frequency f multiplies it by exp(2πi f t), as the gate
rz(2π f t) does.
"""

from dataclasses import asdict, dataclass, field
from math import exp, hypot, inf, pi, sqrt
from typing import Any, Self


@dataclass(frozen=True)
class Defect:
    """A two-level system that starts in its ground state, and exchanges an excitation with one qubit."""

    coupling_khz: float  # on resonance, the qubit's |1> survives as cos²(2π coupling t)
    detuning_khz: float = 0.0  # its frequency less the qubit's
    t1_us: float = inf  # of its own excitation; it has no other dephasing


@dataclass(frozen=True)
class QubitMemory:
    """One idle qubit. Its frequency is fixed during a shot, and varies from one shot to the next."""

    t1_us: float  # without the exchange with a defect
    t2_us: float  # the part without memory, which an echo leaves; at most 2 T1
    detuning_khz: float = 0.0  # with all neighbours in |0>; of two frequencies, their midpoint
    splitting_khz: float = 0.0  # of two frequencies; at equal shares, a factor cos(π splitting t)
    spread_khz: float = 0.0  # the standard deviation of slow Gaussian noise: exp(-(2π spread t)² / 2)
    defect: Defect | None = None
    misread: tuple[float, float] | None = None  # the chances to misread a 0 and a 1, if they were measured
    upper_share: float = 0.5  # of the shots that have the higher of two frequencies

    @property
    def rms_khz(self) -> float:
        """How far a shot's frequency is from that of the pulses, as a root mean square."""
        mean = self.detuning_khz + (self.upper_share - 0.5) * self.splitting_khz
        beat = self.splitting_khz * sqrt(self.upper_share * (1 - self.upper_share))
        return hypot(mean, beat, self.spread_khz)

    def idle_error(self, wait_us: float, decoupled: bool) -> float:
        """Estimate the average gate infidelity of a wait, to rank qubits by. No revival counts in favour."""
        radians_a_khz = 2e-3 * pi * wait_us
        survival, coherence = exp(-wait_us / self.t1_us), exp(-wait_us / self.t2_us)
        if not decoupled:
            coherence *= exp(-((radians_a_khz * self.rms_khz) ** 2) / 2)
        if defect := self.defect:
            deepest = 2 * defect.coupling_khz / hypot(2 * defect.coupling_khz, defect.detuning_khz)
            kept = 1 - min(deepest, radians_a_khz * defect.coupling_khz) ** 2
            survival, coherence = survival * kept, coherence * sqrt(kept)
        return (3 - 2 * coherence - survival) / 6


@dataclass(frozen=True)
class ChipMemory:
    """The qubits and couplers that are known. The device's calibration stands in for the others."""

    qubits: dict[int, QubitMemory] = field(default_factory=dict)
    # By (lower qubit, higher qubit): what is added to either one's frequency while the other is in |1>.
    zz_khz: dict[tuple[int, int], float] = field(default_factory=dict)
    probes: list[str] = field(default_factory=list)  # the ids of the runs that it was gathered from

    def as_json(self) -> dict[str, Any]:
        return {
            "qubits": {str(number): asdict(qubit) for number, qubit in self.qubits.items()},
            "zz_khz": [[int(a), int(b), khz] for (a, b), khz in self.zz_khz.items()],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        qubits = {}
        for number, figures in data["qubits"].items():
            defect, misread = figures["defect"], figures["misread"]
            nested = {"defect": defect and Defect(**defect), "misread": misread and tuple(misread)}
            qubits[int(number)] = QubitMemory(**figures | nested)
        return cls(qubits, {(a, b): khz for a, b, khz in data["zz_khz"]})
