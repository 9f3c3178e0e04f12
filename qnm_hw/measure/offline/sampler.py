"""A Qiskit sampler that predicts a device's circuits under the memory that a probe measured."""

from collections.abc import Iterable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp
from qiskit.primitives import (
    BaseSamplerV2,
    BitArray,
    DataBin,
    PrimitiveJob,
    PrimitiveResult,
    SamplerPubLike,
    SamplerPubResult,
)
from qiskit.primitives.containers.sampler_pub import SamplerPub

from qnm_hw import limits
from qnm_hw.device import Device
from qnm_hw.errors import InputError
from qnm_hw.measure.offline.calibration import device_with_memory
from qnm_hw.measure.offline.drawing import draw_outcomes
from qnm_hw.measure.offline.job_errors import PublishedErrors
from qnm_hw.measure.offline.memory import JointProbabilities, joint_parts
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.measure.offline.parts import Part, Placed, instructions
from qnm_hw.measure.offline.runner import Runner
from qnm_hw.measure.offline.timeline import slack_seconds
from qnm_hw.physics.chip_memory import ChipMemory
from qnm_hw.progress import log
from qnm_hw.text import listed

DEFAULT_SHOTS = 4096  # as the Runtime Sampler's
NOTABLE_SLACK = 2e-6  # seconds by which a gate may be moved before its timing changes a prediction
_NO_VALUES = np.zeros((1, 0))


class MemorySampler(BaseSamplerV2):
    """Simulates ISA circuits with measured memory and readout, and the published errors of gates.

    Gates start as early as they can. A qubit is measured once, after its last gate.

    Args:
        device: Its gates and published calibration.
        memory: What was measured. Other qubits and couplers keep their published figures.
        seed: Fixes the shots.

    Attributes:
        max_qubits: The most qubits that gates or ZZ may connect. A defect counts as one more.
    """

    max_qubits = limits.MEMORY_QUBITS

    def __init__(self, device: Device, memory: ChipMemory, seed: int | None = None) -> None:
        self._device, self._known = device, set(memory.qubits)
        self._errors = PublishedErrors(Noise(device_with_memory(device, memory)))
        self._rng = np.random.default_rng(seed)

    def run(self, pubs: Iterable[SamplerPubLike], *, shots: int | None = None) -> PrimitiveJob:
        """Start a job. Each result's metadata says `simulated`, and lists the `unprobed_qubits`.

        Raises:
            InputError: A circuit is not one of the device's, or cannot be simulated.
        """
        coerced = [SamplerPub.coerce(pub, DEFAULT_SHOTS if shots is None else shots) for pub in pubs]
        for pub in coerced:
            self._check(pub.circuit)
        # Delays may be parameters, so each set of values has its own schedule.
        bound = [list(map(_effective, pub.parameter_values.bind_all(pub.circuit).flat)) for pub in coerced]
        calibration = self._errors.calibration
        parts = [[joint_parts(placed, calibration) for placed in circuits] for circuits in bound]
        slack = max((slack_seconds(placed, calibration) for each in bound for placed in each), default=0.0)
        if slack > NOTABLE_SLACK:
            log.warning(
                f"A device may start a gate up to {slack * 1e6:.1f} µs later than is simulated. To fix the "
                "timing, transpile with a scheduling_method."
            )
        job = PrimitiveJob(self._results, coerced, parts, self._rng.spawn(1)[0])
        job._submit()
        return job

    def _check(self, circuit: QuantumCircuit) -> None:
        if any(isinstance(step.operation, ControlFlowOp) for step in circuit.data):
            raise InputError("The sampler cannot simulate control flow. Measure each qubit once, at the end.")
        measured: set[int] = set()
        for gate, qubits, clbit, _ in instructions(circuit):
            if gate.name in ("barrier", "delay") and max(qubits) < self._device.target.num_qubits:
                continue
            if not self._device.target.instruction_supported(gate.name, qubits):
                raise InputError(
                    f"{self._device.name} has no {gate.name} on the qubits {list(qubits)}. The sampler takes "
                    "ISA circuits, such as the probe's transpile(circuit) gives."
                )
            if again := measured.intersection(qubits):
                raise InputError(
                    f"Qubit {min(again)} is used after its measurement, which the sampler cannot simulate. "
                    "Measure each qubit once, at the end."
                )
            if clbit is not None:
                measured.update(qubits)
        if not measured:
            raise InputError("The circuit measures nothing. Add measurements.")

    def _results(
        self, pubs: list[SamplerPub], parts: list[list[list[Part]]], rng: np.random.Generator
    ) -> PrimitiveResult:
        results = [self._result(pub, own, rng) for pub, own in zip(pubs, parts, strict=True)]
        if unprobed := sorted({qubit for result in results for qubit in result.metadata["unprobed_qubits"]}):
            log.warning(
                f"The probe has no figures for qubit {listed(unprobed)}, so the published "
                "ones are used there, without memory."
            )
        return PrimitiveResult(results, {"version": 2, "simulated": True})

    def _result(self, pub: SamplerPub, parts: list[list[Part]], rng: np.random.Generator) -> SamplerPubResult:
        circuit, used = pub.circuit, set()
        bits = np.zeros((pub.size, pub.shots, circuit.num_clbits), dtype=bool)
        for row, own in enumerate(parts):
            for part in own:
                chances = JointProbabilities(part, self._errors, 1, 1, None).at(_NO_VALUES, Runner())
                outcomes = draw_outcomes(chances[0, 0, 0], pub.shots, rng)
                for bit, clbit in enumerate(part.clbits[0]):
                    bits[row, :, clbit] = outcomes >> bit & 1
                used.update(part.physical[0].tolist())
        bits = bits.reshape(*pub.shape, pub.shots, -1)
        registers = {
            register.name: BitArray.from_bool_array(
                bits[..., [circuit.find_bit(bit).index for bit in register]], order="little"
            )
            for register in circuit.cregs
        }
        metadata = {
            "shots": pub.shots,
            "circuit_metadata": circuit.metadata,
            "simulated": True,
            "unprobed_qubits": sorted(used - self._known),
        }
        return SamplerPubResult(DataBin(**registers, shape=pub.shape), metadata)


def _effective(circuit: QuantumCircuit) -> list[Placed]:
    """List the instructions, without the measurements whose bit is written again."""
    placed = instructions(circuit)
    last = {step.clbit: step for step in placed}
    return [step for step in placed if step.clbit is None or last[step.clbit] is step]
