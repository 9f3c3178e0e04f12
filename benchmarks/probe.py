"""The default probe of a whole chip, through the real client, against a stand-in with planted memory.

python -m benchmarks.probe [CHIPS [DEVICE]]

The stand-in shares no code with the fit. All its qubits have small faults that the fit lacks, and 8% have
noise of a kind that it lacks altogether, which is right as `unexplained`. Three of those kinds contain a
cause that the fit has: two defects, two splittings, and a frequency that switches between two values during a
shot. To name that cause is not counted as false, and for the last kind it is right. The strict rows
allow neither.
"""

import sys
import time
from collections import defaultdict

import numpy as np
import pytest

import qnm_hw
from benchmarks.common import SEEDS, print_table, scratch_db
from qnm_hw.diagnosis.findings import analyse
from tests.isolation import isolate
from tests.stand_in import serving
from tests.stand_in.memory_chip import MemoryChip, plant_memory

LEAST_T2 = 30e-6


def probed(name, seed):
    """The chip, its planted causes, the result, the bill, and the seconds that the analysis takes."""
    with pytest.MonkeyPatch.context() as patch, serving(patch) as service, scratch_db() as db:
        chip = service.chips[name] = MemoryChip(name)
        causes = plant_memory(chip, seed)
        result = qnm_hw.probe(name, db, yes=True)
        start = time.perf_counter()
        analyse(result.counts)
        return chip, causes, result, service.billed, time.perf_counter() - start


def score_causes(chip, planted, result, shares):
    for qubit, row in result.qubits.items():
        found, true = set(row.diagnosis.causes or ()), planted[qubit]
        right = row.diagnosis.causes is not None and found == true
        switching = qubit in chip.fluctuators
        present = true | ({"defect"} if qubit in chip.defects else set())
        present |= {"two frequencies"} if switching or qubit in chip.splittings else set()
        if chip.t2[qubit] > LEAST_T2:
            shares["Right causes, T2 above 30 µs"].append(
                right or (switching and found == {"two frequencies"})
            )
            shares["Right causes, strict"].append(right)
            if true == {"unexplained"} and not switching:
                shares["Other foreign noise called unexplained, T2 above 30 µs"].append(right)
        shares["A false cause, all qubits"].append(bool(found - present))
        shares["A false cause, strict"].append(bool(found - true))
        if qubit not in chip.defects:
            shares["Quantum memory claimed without a defect"].append(row.diagnosis.memory == "quantum")


def score_sizes(chip, planted, result, errors):
    def add(name, measured, true, scale):
        if measured:  # a missed cause is counted among the causes
            low, high = measured.interval
            errors[name].append((abs(measured.value - true) / scale, low <= true <= high))

    good = {qubit for qubit in result.qubits if chip.t2[qubit] > LEAST_T2}
    for qubit in sorted(good):
        found = result.qubits[qubit].diagnosis
        sizes = {
            "T1 (%)": (found.t1_us, 1e6 * chip.t1[qubit]),
            "T2 (%)": (found.t2_us, 1e6 * chip.t2[qubit]),
            "Splitting (%)": (found.splitting_khz, chip.splittings.get(qubit, [0])[0] / 1e3),
            "Spread (%)": (found.spread_khz, chip.spreads.get(qubit, 0) / 1e3),
            "Defect's coupling (%)": (found.coupling_khz, chip.defects.get(qubit, [[0]])[0][0] / 1e3),
        }
        for name, (measured, true) in sizes.items():
            if true and planted[qubit] != {"unexplained"}:
                add(name, measured, true, true / 100)
    for pair, zz in result.couplers.items():
        errors["ZZ of all couplers (kHz)"] += [] if zz else [(np.inf, False)]
        add("ZZ of all couplers (kHz)", zz, chip.zz[pair] / 1e3, 1)


def changes(name, seed):
    """Probe a chip twice, with a T1 a quarter shorter on every tenth qubit, and count the qubits listed."""
    with pytest.MonkeyPatch.context() as patch, serving(patch) as service, scratch_db() as db:
        chip = service.chips[name] = MemoryChip(name)
        plant_memory(chip, seed)
        first, spoilt = qnm_hw.probe(name, db, yes=True), set(range(0, len(chip.t1), 10))
        for qubit in spoilt:
            chip.t1[qubit] *= 0.75
        second = qnm_hw.probe(name, db, yes=True, new=True)
        found = qnm_hw.compare(first.id, second.id, db=db).as_json()
    listed = {row["qubit"] for row in found["changed"]}
    return [
        f"{len(listed & spoilt)} of {len(spoilt)}",
        f"{len(listed - spoilt)} of {len(chip.t1) - len(spoilt)}",
        f"{len(found['changed_couplers'])} of {len(chip.zz)}",
    ]


def main(chips=3, name="ibm_fez"):
    shares, errors, runs = defaultdict(list), defaultdict(list), []
    for seed in SEEDS[: int(chips)]:
        chip, planted, result, billed, seconds = probed(name, seed)
        score_causes(chip, planted, result, shares)
        score_sizes(chip, planted, result, errors)
        runs.append([seed, f"{billed:g}", f"{seconds:.1f}"])
    print_table(["Seed", "Billed seconds", "Seconds of analysis"], runs)
    counted = [[name, f"{sum(hits)} of {len(hits)}", f"{np.mean(hits):.1%}"] for name, hits in shares.items()]
    print_table(["Causes", "Qubits", "Share"], counted)
    measured = [
        [
            name,
            len(rows),
            f"{np.median([error for error, _ in rows]):.2f}",
            f"{np.mean([held for _, held in rows]):.0%}",
        ]
        for name, rows in errors.items()
    ]
    print_table(["Quantity", "Values", "Median error", "95% intervals that hold"], measured)
    print_table(
        ["Changed qubits listed", "Other qubits listed", "Couplers listed"], [changes(name, SEEDS[-1])]
    )


if __name__ == "__main__":
    with isolate():
        main(*sys.argv[1:])
