"""A run as a file: a database of its own, arrays in .npz, or a row for each measured value in .csv."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.experiment.export_database import write_database
from qnm_hw.experiment.results.baselines import BASELINE, BlochVectors, baseline_run, bloch_vectors
from qnm_hw.files import check_output, writing
from qnm_hw.kernel.stored import GRAM_KINDS, KernelRun, require_complete
from qnm_hw.mitigation.methods import RAW
from qnm_hw.process.probe_result import PROBE, ProbeResult
from qnm_hw.progress import log
from qnm_hw.report.spreadsheet import write_csv
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import RunInfo, find_run, protected_files

FORMATS = (".db", ".npz", ".csv")
Arrays = dict[str, np.ndarray]


def export(
    run: str, out: str | Path, db: str | Path = DEFAULT_PATH, *, extrapolation: str | None = None
) -> Path:
    """Write a run to a file.

    Args:
        run: Its id, a unique prefix of that, its name, or "last".
        out: A .db file gets the run and all that it rests on, without account, instance or folders.
            An .npz file gets its matrices, and a .csv file a row for each measured pair.
            For a run of baselines, these two get its Bloch vectors. A probe's .csv file gets its counts.
        db: The database that holds the run.
        extrapolation: "linear" or "richardson"; by default the job's.

    Returns:
        The file's path.

    Raises:
        InputError: There is no such run, or `out` is a database or a file that a run has read.
        QnmError: The run is unfinished.
    """
    if (suffix := Path(out).suffix.lower()) not in FORMATS:
        raise InputError(f"--out: cannot tell the format of {out}. End its name in .db, .npz or .csv.")
    store = Database(db, create=False)
    info, path = find_run(store, run), check_output(out, protected_files(store))
    if suffix == ".db":
        if extrapolation:
            raise InputError("A database holds counts, which suit any extrapolation. Remove --extrapolation.")
        write_database(store, info, path)
        return path
    if suffix == ".csv" and info.kind == PROBE:
        require_complete(info)
        counts = ProbeResult.load(store, info).counts
        assert counts is not None
        _write_csv(path, info, dict(counts.items()))
        return path

    loaded = _kernel_run(store, info, extrapolation)
    if suffix == ".npz":
        _write_npz(path, info, _arrays(loaded, info))
    elif info.kind == BASELINE:
        _write_csv(path, info, _bloch_columns(loaded, bloch_vectors(loaded, info)))
    else:
        _write_csv(path, info, _pair_columns(loaded))
    return path


def _kernel_run(db: Database, info: RunInfo, extrapolation: str | None) -> KernelRun:
    """Load the run, or the one whose baselines it measured."""
    if info.kind == BASELINE and info.parent_id:
        info = find_run(db, info.parent_id)
    if info.kind not in GRAM_KINDS:
        remedy = "Use a .csv or .db file" if info.kind == PROBE else "Use a .db file"
        if info.parent_id:
            remedy += f", or export its parent, {info.parent_id}"
        raise InputError(f"Run {info.id} is a {info.kind} run, which has no overlaps. {remedy}.")
    return KernelRun.load(db, info, {"extrapolation": extrapolation} if extrapolation else None)


def _provenance(info: RunInfo) -> dict[str, object]:
    simulated = "unknown" if info.simulated is None else info.simulated
    return {"run": info.id, "name": info.name, "backend": info.backend, "simulated": simulated}


def _write_npz(path: Path, info: RunInfo, arrays: Arrays) -> None:
    provenance = {key: np.array(value) for key, value in _provenance(info).items()}
    with writing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **provenance, **arrays)


def _write_csv(path: Path, info: RunInfo, columns: Mapping[str, object]) -> None:
    import pandas as pd

    write_csv(path, pd.DataFrame({**_provenance(info), **columns}))


def _arrays(run: KernelRun, exported: RunInfo) -> Arrays:
    arrays = {"parameter": run.parameter, "theta": _squeezed(run.design.values, 1, 2), "label": run.labels}
    stored = run.record.arrays
    arrays |= {key: stored[key] for key in ("sample", "parameter_names", "classes") if key in stored}
    if exported.kind == BASELINE:
        return arrays | _bloch_arrays(bloch_vectors(run, exported))
    if (baseline := baseline_run(run.db, run.info)) and baseline.complete:
        arrays |= _bloch_arrays(bloch_vectors(run, baseline))
    for warning in run.gram.warnings if run.has_every_entry else ():
        log.warning("%s", warning)
    return arrays | {"flips_tolerated": np.array(run.gram.flips)} | _matrices(run) | _landmark_blocks(run)


def _matrices(run: KernelRun) -> Arrays:
    gram, arrays = run.gram, {}
    if gram.samples > limits.FULL_MATRIX_SAMPLES:
        log.warning("Above %d samples, the square matrices are left out.", limits.FULL_MATRIX_SAMPLES)
        return {}
    for mitigation in gram.mitigations:
        arrays[f"gram_{mitigation}"], arrays[f"stderr_{mitigation}"] = gram.measured(mitigation)
    if not run.has_every_entry:
        return arrays
    if gram.refusal:
        log.warning("The denoised matrices are left out. %s", gram.refusal)
        return arrays
    everything = np.arange(gram.samples)
    for mitigation in gram.mitigations:
        block = gram.overlaps(mitigation, denoised=True).block(everything)
        arrays[f"gram_{mitigation}_denoised"] = block(everything, everything)
    return arrays


def _landmark_blocks(run: KernelRun) -> Arrays:
    if not run.gram.landmarks:
        return {}
    arrays = {"landmark_theta": _squeezed(run.design.landmarks, 1, 2)}
    for mitigation in run.gram.mitigations:
        values, errors = run.gram.with_landmarks(mitigation)
        arrays[f"landmark_gram_{mitigation}"] = _squeezed(values, 0)
        arrays[f"landmark_stderr_{mitigation}"] = _squeezed(errors, 0)
    return arrays


def _bloch_arrays(vectors: BlochVectors) -> Arrays:
    return {
        "bloch": _squeezed(vectors.value, 1, 3),
        "bloch_stderr": _squeezed(vectors.stderr, 1, 3),
        "bloch_mitigation": np.array(vectors.mitigation),
    }


def _squeezed(values: np.ndarray, *axes: int) -> np.ndarray:
    """Drop those of the axes that have one entry."""
    return values.squeeze(tuple(axis for axis in axes if values.shape[axis] == 1))


def _state_columns(run: KernelRun) -> Arrays:
    """Describe each state. The landmarks follow the samples, and have no parameter or label."""
    arrays, blank = run.record.arrays, np.full(len(run.design.landmarks), np.nan)
    columns = {}
    if run.parameter.ndim == 1:
        columns["parameter"] = np.append(run.parameter, blank)
    labels = np.append(run.labels, blank)
    if "classes" in arrays:
        names = np.append(arrays["classes"], "")
        labels = names[np.nan_to_num(labels, nan=-1).astype(int)].astype(object)
    columns["label"] = labels
    if "sample" in arrays:
        unnamed = range(len(labels) - len(arrays["sample"]))
        columns["sample"] = np.array([*arrays["sample"], *(f"landmark {k}" for k in unnamed)], dtype=object)
    return columns


def _pair_columns(run: KernelRun) -> dict[str, object]:
    """A row for each measured pair, with the counts that `qnm import` needs to read it again."""
    entries, test, estimates = run.entries(), run.job.measure.test, run.gram.estimates
    measured = np.isfinite(entries[RAW.name])
    entries = {name: column[measured] for name, column in entries.items()}
    readings = len(estimates.screening.kept_tiles(run.setup)) * estimates.screening.rounds
    executions = entries["shots"]
    shots = executions * readings
    successes = np.rint((entries[RAW.name] - test.failure) / test.span * shots).astype(int)
    states = {
        f"{name}_{side}": column[entries[side]]
        for name, column in _state_columns(run).items()
        for side in "ij"
    }
    return {
        **entries,
        "shots": shots,
        **states,
        "successes": successes,
        "executions": executions,
        "overlap": run.job.measure.overlap,
        "qubits": _measured_qubits(run),
        "flips_tolerated": run.gram.flips,
    }


def _measured_qubits(run: KernelRun) -> int | None:
    if run.family:
        return run.job.measure.test.circuit(run.family).num_clbits
    if run.imported:
        return int(run.record.arrays.get("qubits", 0)) or None
    return run.setup.templates[0].bits


def _bloch_columns(run: KernelRun, vectors: BlochVectors) -> dict[str, object]:
    """A row for each sample, view and system qubit."""
    samples, views, _, qubits = vectors.value.shape
    i, view, qubit = np.indices((samples, views, qubits)).reshape(3, -1)
    columns: dict[str, object] = {"i": i, "view": view, "qubit": qubit}
    columns |= {name: column[i] for name, column in _state_columns(run).items()}
    for axis, name in enumerate("xyz"):
        columns[name] = vectors.value[i, view, axis, qubit]
        columns[f"{name}_stderr"] = vectors.stderr[i, view, axis, qubit]
    return columns | {"mitigation": vectors.mitigation}
