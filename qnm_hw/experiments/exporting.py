"""A run as a file: a database of its own, or its experiment's arrays or table."""

from pathlib import Path

import numpy as np

from qnm_hw.errors import InputError
from qnm_hw.experiments.sharing import write_database
from qnm_hw.experiments.table import experiment_of
from qnm_hw.files import check_output, writing
from qnm_hw.report.spreadsheet import write_csv
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import find_run, protected_files, require_complete

FORMATS = (".db", ".npz", ".csv")


def export(
    run: str, out: str | Path, db: str | Path = DEFAULT_PATH, *, extrapolation: str | None = None
) -> Path:
    """Write a run to a file.

    Args:
        run: Its id, a unique prefix of that, its name, or "last".
        out: A .db file gets the run and all that it rests on, without account, instance or folders.
            An .npz file gets a kernel's matrices, and a .csv file a row for each measured value.
        db: The database that holds the run.
        extrapolation: In place of the job's.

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
    require_complete(info)
    overrides = {"extrapolation": extrapolation} if extrapolation else {}
    simulated = "unknown" if info.simulated is None else info.simulated
    provenance = {"run": info.id, "name": info.name, "backend": info.backend, "simulated": simulated}
    if suffix == ".db":
        if extrapolation:
            raise InputError("A database holds counts, which suit any extrapolation. Remove --extrapolation.")
        write_database(store, info, path)
    elif suffix == ".npz":
        arrays = {key: np.array(value) for key, value in provenance.items()}
        arrays |= experiment_of(info).arrays(store, info, overrides)
        with writing(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
    else:
        import pandas as pd

        write_csv(path, pd.DataFrame({**provenance, **experiment_of(info).columns(store, info, overrides)}))
    return path
