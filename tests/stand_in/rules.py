"""What the service accepts and bills, after IBM's guides and without any of the product's code.

The guides are "Job limits", "Workload usage", "Qubit initialization" and "Maximum execution time".
"""

import math
from collections import Counter

from tests.stand_in.chip import instructions

LONGEST_JOB = 3 * 3600
MOST_EXECUTIONS = 10_000_000
MOST_INSTRUCTIONS = 26_800_000
_INSTRUCTIONS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "cx": 5, "cz": 5, "ecr": 5, "measure": 10, "reset": 17}
_INITIALISATION = 50


def executions(program):
    return program.shots * sum(item.size() for item in program.items)


def bound_values(program):
    return sum(item.size() * item.circuit.num_parameters for item in program.items)


def control_instructions(program):
    """Of the busiest qubit, in the circuits as twirling and decoupling have left them."""
    counts = Counter()
    for item in program.items:
        circuits = item.size()
        counts.update(dict.fromkeys(range(item.circuit.num_qubits), _INITIALISATION * circuits))
        for instruction, on in instructions(item.circuit):
            for qubit in on:
                counts[qubit] += (
                    _INSTRUCTIONS[instruction.name.removesuffix("_2").removeprefix("measure_")] * circuits
                )
    return max(counts.values())


def objection(chip, request, program, options):
    """Why the service would refuse the job, if it would."""
    tags, delay = request.get("tags", []), options.execution.rep_delay
    least, most = chip.configuration["rep_delay_range"]
    if chip.configuration["processor_type"]["family"] == "Heron":
        least = 20
    if executions(program) > MOST_EXECUTIONS or request.get("cost", 0) > LONGEST_JOB:
        return "The job is over the limit of executions or time."
    if len(tags) > 5 or any(len(tag) > 86 for tag in tags):
        return "Too many tags, or too long."
    if delay is not None and not least <= round(delay * 1e6, 6) <= most:
        return "The rep_delay is outside the device's range."
    steps = {(step.name, on) for item in program.items for step, on in instructions(item.circuit)}
    if not all(chip.target.instruction_supported(*step) for step in steps):
        return "A circuit does not match the device."
    if control_instructions(program) > MOST_INSTRUCTIONS:
        return "The job has too many control instructions for a qubit."
    return None


def qpu_seconds(chip, program, options, beside_reset, each_circuit, each_job):
    """The guide's formula, with the costs that users' bills show for an execution, a circuit and a job."""
    delay = options.execution.rep_delay
    if delay is None:
        delay = chip.configuration["default_rep_delay"] * 1e-6
    listed = chip.target["reset"][0,] if "reset" in chip.target else None
    reset = listed.duration if listed else 0.0
    seconds = each_job
    for item in program.items:
        execution = delay + reset + beside_reset + item.circuit.estimate_duration(chip.target)
        seconds += item.size() * (each_circuit + program.shots * execution)
    return math.ceil(seconds)
