"""From a probe's fits to the plain description of a chip that the simulator replays."""

from collections.abc import Mapping

import numpy as np

from qnm_hw.measured_value import MeasuredValue
from qnm_hw.physics.chip_memory import ChipMemory, Defect, QubitMemory
from qnm_hw.process.assessment import CurveEstimate
from qnm_hw.process.idle.fit import IdleFit

_LEAST_RATE = 1e-3  # in one window, so that a lifetime is finite
_NO_SIGNAL = QubitMemory(t1_us=10.0, t2_us=1.0, misread=(0.5, 0.5))  # it reads as noise, and is chosen last


def chip_memory(
    qubits: Mapping[int, CurveEstimate], couplers: Mapping[tuple[int, int], MeasuredValue | None]
) -> ChipMemory:
    """Give each qubit its closest model, even a rejected one. Unfitted ones are left out, unless dead."""
    fits = {qubit: row.diagnosis.fit for qubit, row in qubits.items()}
    fitted = {qubit: _qubit_memory(fit) for qubit, fit in fits.items() if fit and len(fit.data.decay.times)}
    dead = {qubit: _NO_SIGNAL for qubit, row in qubits.items() if row.diagnosis.no_signal}
    return ChipMemory(fitted | dead, {pair: float(zz.value) for pair, zz in couplers.items() if zz})


def _qubit_memory(fit: IdleFit) -> QubitMemory:
    def microseconds(rate: str) -> float:
        return fit.data.window / max(fit[rate], _LEAST_RATE)

    def kilohertz(frequency: str) -> float:
        return 1e3 * fit[frequency] / fit.data.window

    defect = None
    if fit["coupling"]:
        defect = Defect(
            abs(kilohertz("coupling")), kilohertz("defect_detuning"), microseconds("defect_relaxation")
        )
    # Errors of preparation cannot be told from those of the readout, and are counted among them.
    contrast = fit["contrast"] * fit["z_gain"]
    up, down = np.clip([(1 - contrast - fit["bias"]) / 2, (1 - contrast + fit["bias"]) / 2], 0, 1).tolist()
    return QubitMemory(
        t1_us=microseconds("relaxation"),
        t2_us=min(microseconds("decoherence"), 2 * microseconds("relaxation")),
        detuning_khz=kilohertz("detuning"),
        splitting_khz=abs(kilohertz("splitting")),
        upper_share=float(np.clip(1 + fit["imbalance"] * np.sign(fit["splitting"]), 0, 2)) / 2,
        spread_khz=abs(kilohertz("spread")),
        defect=defect,
        misread=(up, down),
    )
