"""What a kernel's run exports: arrays for .npz, and a row for each measured value for .csv."""

import numpy as np

from qnm_hw import limits
from qnm_hw.kernel.gram import Gram
from qnm_hw.kernel.projected import ProjectedGram
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.mitigation.methods import RAW
from qnm_hw.progress import log
from qnm_hw.study.results.analysis import baseline_run

Arrays = dict[str, np.ndarray]


def gram_arrays(run: KernelRun) -> Arrays:
    """Give the samples, the matrices and, if they were measured, the Bloch vectors."""
    arrays = _sample_arrays(run)
    if (baseline := baseline_run(run.db, run.info)) and baseline.complete:
        arrays |= _bloch_vectors(run.projected_in(baseline))
    for warning in run.gram.warnings if run.has_every_entry else ():
        log.warning("%s", warning)
    return arrays | {"flips_tolerated": np.array(run.gram.flips)} | _matrices(run) | _landmark_blocks(run)


def _sample_arrays(run: KernelRun) -> Arrays:
    """Describe the samples."""
    arrays = {
        "parameter": run.parameter,
        "theta": _squeezed(run.design.values, 1, 2),
        "label": run.given_labels,
    }
    stored = run.record.arrays
    return arrays | {key: stored[key] for key in ("sample", "parameter_names", "classes") if key in stored}


def _matrices(run: KernelRun) -> Arrays:
    gram, arrays = run.gram, {}
    if gram.samples > limits.FULL_MATRIX_SAMPLES:
        log.warning("Above %d samples, the square matrices are left out.", limits.FULL_MATRIX_SAMPLES)
        return {}
    for mitigation in gram.estimates.by_mitigation:
        arrays[f"gram_{mitigation}"], arrays[f"stderr_{mitigation}"] = gram.measured(mitigation)
    if not run.has_every_entry:
        return arrays
    if gram.refusal:
        log.warning("The denoised matrices are left out. %s", gram.refusal)
        return arrays
    everything = np.arange(gram.samples)
    for mitigation in gram.mitigations:
        block = gram.overlaps(mitigation, denoised=True).fit(everything).block
        arrays[f"gram_{mitigation}_denoised"] = block(everything, everything)
    return arrays


def _landmark_blocks(run: KernelRun) -> Arrays:
    if not (isinstance(run.gram, Gram) and run.gram.landmarks):
        return {}
    arrays = {"landmark_theta": _squeezed(run.design.landmarks, 1, 2)}
    for mitigation in run.gram.estimates.by_mitigation:
        values, errors = run.gram.with_landmarks(mitigation)
        arrays[f"landmark_gram_{mitigation}"] = _squeezed(values, 0)
        arrays[f"landmark_stderr_{mitigation}"] = _squeezed(errors, 0)
    return arrays


def bloch_arrays(run: KernelRun) -> Arrays:
    """Give the samples, their Bloch vectors under each mitigation, and the projected kernel's matrices."""
    gram, arrays = _projected(run), _sample_arrays(run) | _bloch_vectors(run)
    for mitigation in gram.estimates.by_mitigation:
        vectors = (_squeezed(array, 1, 3) for array in gram.vectors(mitigation))
        arrays[f"bloch_{mitigation}"], arrays[f"bloch_stderr_{mitigation}"] = vectors
    return arrays | {"gamma": np.array(gram.gamma or 1.0)} | _matrices(run)


def _bloch_vectors(run: KernelRun) -> Arrays:
    gram = _projected(run)
    value, stderr = gram.vectors(gram.plain_mitigation)
    return {
        "bloch": _squeezed(value, 1, 3),
        "bloch_stderr": _squeezed(stderr, 1, 3),
        "bloch_mitigation": np.array(gram.plain_mitigation),
    }


def _projected(run: KernelRun) -> ProjectedGram:
    assert isinstance(run.gram, ProjectedGram)
    return run.gram


def _squeezed(values: np.ndarray, *axes: int) -> np.ndarray:
    """Drop those of the axes that have one entry."""
    return values.squeeze(tuple(axis for axis in axes if values.shape[axis] == 1))


def _state_columns(run: KernelRun) -> Arrays:
    """Describe each state. The landmarks follow the samples, and have no parameter or label."""
    arrays, blank = run.record.arrays, np.full(len(run.design.landmarks), np.nan)
    columns = {}
    if run.parameter.ndim == 1:
        columns["parameter"] = np.append(run.parameter, blank)
    labels = np.append(run.given_labels, blank)
    if "classes" in arrays:
        names = np.append(arrays["classes"], "")
        labels = names[np.nan_to_num(labels, nan=-1).astype(int)].astype(object)
    columns["label"] = labels
    if "test_label" in arrays:
        columns["test"] = np.arange(len(labels)) >= len(labels) - len(arrays["test_label"])
    if "sample" in arrays:
        unnamed = range(len(labels) - len(arrays["sample"]))
        columns["sample"] = np.array([*arrays["sample"], *(f"landmark {k}" for k in unnamed)], dtype=object)
    return columns


def pair_columns(run: KernelRun) -> dict[str, object]:
    """Give a row for each measured pair, with the counts that `qnm import` needs to read it again."""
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
    if run.is_exact and run.family:
        return run.job.measure.test.circuit(run.family).num_clbits
    if run.imported:
        return int(run.record.arrays.get("qubits", 0)) or None
    return run.setup.templates[0].bits


def bloch_columns(run: KernelRun) -> dict[str, object]:
    """Give a row for each sample, view and system qubit, under the fullest mitigation."""
    gram = _projected(run)
    value, stderr = gram.vectors(gram.mitigations[-1])
    samples, views, _, qubits = value.shape
    i, view, qubit = np.indices((samples, views, qubits)).reshape(3, -1)
    columns: dict[str, object] = {"i": i, "view": view, "qubit": qubit}
    columns |= {name: column[i] for name, column in _state_columns(run).items()}
    for axis, name in enumerate("xyz"):
        columns[name], columns[f"{name}_stderr"] = value[i, view, axis, qubit], stderr[i, view, axis, qubit]
    return columns | {"mitigation": gram.mitigations[-1]}
