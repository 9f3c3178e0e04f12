"""CPU time of `import_counts` for each form of the same counts, at the usual size and at ten times that.

python -m benchmarks.importing
"""

import json
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit_ibm_runtime import RuntimeDecoder, RuntimeEncoder

import qnm_hw
from benchmarks.common import print_table, scratch_db
from qnm_hw.reading import read_table

SHOTS, SAMPLES = 1024, (100, 316)  # 5,050 and 50,086 pairs


def counts(samples: int) -> pd.DataFrame:
    i, j = np.triu_indices(samples)
    successes = np.random.default_rng(0).binomial(SHOTS, 0.05 + 0.9 * np.cos((i - j) / samples) ** 2)
    return pd.DataFrame({"i": i, "j": j, "shots": SHOTS, "successes": successes})


def forms(samples: int, folder: Path) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    frame = counts(samples)
    yield "Data frame", frame, {}
    frame.to_csv(folder / "counts.csv", index=False)
    yield "CSV of successes", folder / "counts.csv", {}
    printed = [str({np.str_("00"): n, np.str_("01"): SHOTS - n}) for n in frame.successes.to_numpy()]
    frame[["i", "j"]].assign(counts=printed).to_csv(folder / "printed.csv", index=False)
    yield "CSV of printed dictionaries", folder / "printed.csv", {}
    matrix = np.zeros((samples, samples))
    matrix[frame.i, frame.j] = matrix[frame.j, frame.i] = frame.successes / SHOTS
    np.save(folder / "K.npy", matrix)
    yield "Matrix, .npy", folder / "K.npy", {"shots": SHOTS}
    np.savetxt(folder / "K.csv", matrix, delimiter=",")
    yield "Matrix, CSV", folder / "K.csv", {"shots": SHOTS}
    outcomes = (np.arange(SHOTS) >= frame.successes.to_numpy()[:, None]).astype(np.uint8)[..., None]
    result = PrimitiveResult([SamplerPubResult(DataBin(c=BitArray(shots, 2))) for shots in outcomes])
    (folder / "result.json").write_text(json.dumps(result, cls=RuntimeEncoder))
    yield "Sampler result, a pub for each pair", folder / "result.json", {"order": "upper"}


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def imported(source: Any, options: dict[str, Any]) -> None:
    with scratch_db() as db:
        qnm_hw.import_counts(source, db, **options)


def decoded_by_the_client(path: Path) -> list[dict[str, int]]:
    return [pub.data.c.get_counts() for pub in json.loads(path.read_text(), cls=RuntimeDecoder)]


def main() -> None:
    logging.disable()
    imported(counts(3), {})
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for samples in SAMPLES:
            for name, source, options in forms(samples, Path(folder)):
                seconds.setdefault(name, []).append(cpu_seconds(partial(imported, source, options)))
            peer = cpu_seconds(partial(decoded_by_the_client, Path(folder, "result.json")))
            seconds.setdefault("That result in RuntimeDecoder and get_counts alone", []).append(peer)
        rows = [(name, f"{usual:.2f} s", f"{large:.2f} s") for name, (usual, large) in seconds.items()]
        print_table(["Form", "5,050 pairs", "50,086 pairs"], rows)

        path, names = Path(folder, "million.csv"), ["i", "j", "shots", "successes"]
        counts(1414).to_csv(path, index=False)
        ours = cpu_seconds(lambda: read_table(path, names).matrix(names))
        ratio = ours / cpu_seconds(lambda: pd.read_csv(path))
        print(f"A million rows are read in {ratio:.1f} times the time of pandas.read_csv.")


if __name__ == "__main__":
    main()
