"""A run's overlaps as .npz or .csv."""

from pathlib import Path

import numpy as np

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.progress import log
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import find_run


def export(
    run: str, out: str | Path, db: str | Path = DEFAULT_PATH, *, extrapolation: str | None = None
) -> Path:
    """Write matrices to an .npz file, or one row for each measured pair to a .csv file."""
    path = Path(out)
    if path.suffix.lower() not in (".npz", ".csv"):
        raise InputError(f"--out: cannot tell the format of {path}. End its name in .npz or .csv.")
    store = Database(db, create=False)
    if path.resolve() == store.path:
        raise InputError(f"--out: {path} is the database itself. Choose another name.")
    loaded = KernelRun.load(
        store, find_run(store, run), {"extrapolation": extrapolation} if extrapolation else None
    )
    try:
        (_write_npz if path.suffix.lower() == ".npz" else _write_csv)(loaded, path)
    except OSError as error:
        raise InputError(
            f"--out: cannot write {path}: {error.strerror or error}. Choose another place."
        ) from error
    return path


def _provenance(run: KernelRun) -> dict[str, object]:
    return {
        "run": run.info.id,
        "name": run.info.name,
        "backend": run.info.backend,
        "simulated": "unknown" if run.info.simulated is None else run.info.simulated,
    }


def _write_npz(run: KernelRun, path: Path) -> None:
    design, gram = run.design, run.gram
    arrays = {key: np.array(value) for key, value in _provenance(run).items()}
    arrays |= {"parameter": run.parameter, "theta": _squeezed(design.values), "label": run.labels}
    arrays |= {
        key: run.record.arrays[key] for key in ("sample", "parameter_names") if key in run.record.arrays
    }
    everything = np.arange(gram.samples)
    square = gram.samples <= limits.FULL_MATRIX_SAMPLES
    if not square:
        log.warning(
            "Above %d samples, only the overlaps with the landmarks are written.", limits.FULL_MATRIX_SAMPLES
        )
    for mitigation, found in gram.estimates.by_mitigation.items():
        if square:
            arrays[f"gram_{mitigation}"], arrays[f"stderr_{mitigation}"] = gram.measured(mitigation)
            block = gram.overlaps(mitigation, denoised=True).block(everything)
            arrays[f"gram_{mitigation}_denoised"] = block(everything, everything)
        if gram.landmarks:
            arrays["landmark_theta"] = _squeezed(design.landmarks)
            for name, array in (("gram", found.value), ("stderr", found.stderr)):
                grid = array.reshape(design.views, -1)[:, : (gram.samples + gram.landmarks) * gram.landmarks]
                by_view = grid.reshape(design.views, -1, gram.landmarks)
                arrays[f"landmark_{name}_{mitigation}"] = by_view[0] if design.views == 1 else by_view
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _squeezed(values: np.ndarray) -> np.ndarray:
    return values.squeeze(tuple(axis for axis in (1, 2) if values.shape[axis] == 1))


def _write_csv(run: KernelRun, path: Path) -> None:
    import pandas as pd

    from qnm_hw.report.spreadsheet import write_csv

    entries = run.entries()
    described = (
        {"parameter": run.parameter, "label": run.labels}
        if run.parameter.ndim == 1
        else {"label": run.labels}
    )
    of_landmarks = np.full(len(run.design.landmarks), np.nan)
    for name, column in described.items():
        entries |= {f"{name}_{side}": np.append(column, of_landmarks)[entries[side]] for side in "ij"}
    if (names := run.record.arrays.get("sample")) is not None:
        entries |= {f"sample_{side}": names[entries[side]] for side in "ij"}
    write_csv(path, pd.DataFrame(_provenance(run) | entries))
