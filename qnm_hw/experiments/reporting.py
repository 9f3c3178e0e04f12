"""A run's report: one page, or its figures as matplotlib objects."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from matplotlib.figure import Figure

from qnm_hw import __version__
from qnm_hw.citations import QISKIT, Method
from qnm_hw.errors import InputError
from qnm_hw.experiments.base import Overrides, Report
from qnm_hw.experiments.sections import cost_text, device_sections
from qnm_hw.experiments.table import experiment_of
from qnm_hw.files import check_folder, check_output, write_file
from qnm_hw.mitigation.readout import Readout
from qnm_hw.report.page import Page, Section
from qnm_hw.report.plotting import check_format, save
from qnm_hw.report.table import TextTable
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import load_measured, pieces_of_run
from qnm_hw.store.runs import (
    RunInfo,
    find_run,
    load_record,
    protected_files,
    require_complete,
)
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.store.submissions import submissions_of_run


def figures(run: str = "last", db: str | Path = DEFAULT_PATH, **learn: object) -> dict[str, Figure]:
    """Give the report's figures by name, as matplotlib objects.

    Keywords replace keys of the run's `[learn]` table. The errors are those of `write_report`.
    """
    store = Database(db, create=False)
    return _page(store, find_run(store, run), learn).figures


def write_report(
    run: str = "last",
    out: str | Path | None = None,
    db: str | Path = DEFAULT_PATH,
    *,
    figures: str | Path | None = None,
    format: str = "pdf",
    **learn: object,
) -> Path:
    """Write a run's report as one web page, or its methods and tables as a LaTeX document.

    Args:
        run: Its id, a unique prefix of that, its name, or "last".
        out: An .html or a .tex file; by default report-RUN.html.
        db: The database that holds the run.
        figures: A folder that gets each figure as a file of its own.
        format: Of those files: "pdf", "svg" or "png".
        learn: Keys of the run's `[learn]` table to replace.

    Returns:
        The page's path.

    Raises:
        InputError: There is no such run, or an output would replace a database or an input.
        QnmError: The run is unfinished.
    """
    suffix, store = check_format(format), Database(db, create=False)
    info = find_run(store, run)
    path = Path(out or f"report-{info.id}.html")
    if path.suffix.lower() not in (".html", ".htm", ".tex"):
        raise InputError(
            f"--out: a report is a web page or LaTeX, so {path} will not do. End its name in .html or .tex. "
            "For PDF or SVG figures, use --figures DIR."
        )
    protected = protected_files(store)
    path, folder = check_output(path, protected), figures and check_folder(figures)
    page = _page(store, info, learn)
    write_file(path, page.latex() if path.suffix.lower() == ".tex" else page.html())
    if folder:
        for name, figure in page.figures.items():
            save(figure, folder / f"{name}.{suffix}", protected)
    return path


def _page(db: Database, run: RunInfo, overrides: Overrides) -> Page:
    require_complete(run)
    report = experiment_of(run).report(db, run, overrides) or _plain_report(db, run)
    subtitle = " · ".join([f"Run {run.id}", f"{run.created[:16].replace('T', ' ')} UTC", *report.about])
    points = dict(report.points)
    points.setdefault("Cost", cost_text(run) or "None.")
    if run.note:
        points["Author's note"] = run.note
    sections = [*report.sections, _repeating(db, run, report.listings)]
    title, measured = run.name or f"Run {run.id}", run.simulated is False
    methods = [*_execution(db, run), *report.methods, _software(db, run)]
    return Page(title, subtitle, _provenance(run), measured, report.verdict, points, sections, methods)


def _plain_report(db: Database, run: RunInfo) -> Report:
    """Report a run whose experiment has no findings of its own, such as a prediction's."""
    setup, readout = load_setup(db, run.setup_id), None
    if setup.calibration and run.pieces:
        pieces = load_measured(db, setup, pieces_of_run(db, run.id))
        first, *others = (Readout.of(setup, piece) for piece in pieces)
        readout = sum(others, first)
    verdict = f"A run of the kind “{run.kind}” has no scores of its own."
    if run.parent_id:
        verdict += f" See the report of run {run.parent_id}."
    return Report([run.kind], verdict, list(device_sections(db, run, readout)))


def _provenance(info: RunInfo) -> str:
    if info.backend.startswith("imported"):
        said = {
            True: "They were declared to be simulated.",
            False: "They were declared to come from a device.",
            None: "Whether a device or a simulator gave them is not known.",
        }
        return f"These counts were {info.backend}. {said[info.simulated]}"
    if not info.simulated:
        return f"Measured on the device {info.backend}."
    ideal = {"exact": "with exact probabilities", "aer": "with shot noise only"}
    how = ideal.get(info.backend, f"under the noise model of {info.backend}")
    return f"Simulated {how}. No device was used."


def _execution(db: Database, info: RunInfo) -> Iterator[Method]:
    """Say where the circuits ran and how, as the first sentences of the methods."""
    provenance = _provenance(info).removesuffix(".")
    if not info.backend.startswith("imported"):
        provenance = f"All results were {provenance[0].lower()}{provenance[1:]}"
    yield Method(provenance)
    first = load_setup(db, info.setup_id).templates[0]
    if first.qpy and info.executions:
        tiles = f", on {info.tiles} sets of qubits (tiles) in parallel" if info.tiles > 1 else ""
        rounds = f", each time in {first.rounds} rounds with resets between them" if first.rounds > 1 else ""
        yield Method(f"The circuits were executed {info.executions:,} times in all{tiles}{rounds}")


def _software(db: Database, info: RunInfo) -> Method:
    versions = load_record(db, info.id).versions or {}
    analysis = f"The analysis used qnm-hw {__version__}"
    if "qiskit" not in versions or info.backend.startswith("imported"):
        return Method(analysis)
    return Method(f"{analysis}, and the circuits Qiskit {versions['qiskit']}", (QISKIT,))


def _repeating(db: Database, info: RunInfo, listings: Mapping[str, str]) -> Section:
    setup, record = load_setup(db, info.setup_id), load_record(db, info.id)
    device = load_device(db, info.setup_id)
    scales = dict.fromkeys(f"{template.scale or 1:.3g}" for template in setup.templates)
    circuits = {
        "Seed": str(record.seed),
        "Noise scales": ", ".join(scales),
        "Rounds in an execution": str(setup.templates[0].rounds),
        "Qubits of each tile": " ".join(map(str, setup.qubits)),
        "Jobs": f"{info.pieces:,}",
    }
    facts = {
        "Database": db.path.name,
        **(circuits if setup.templates[0].qpy else {}),
        "Device calibration": device and device.properties.get("last_update_date"),
        "IBM job ids": " ".join(sent.job_id for sent in submissions_of_run(db, info.id) if sent.job_id),
        "Comes from run": info.parent_id,
        "Versions": ", ".join(map(" ".join, (record.versions or {}).items())),
    }
    table = TextTable("", [], [[name, str(fact)] for name, fact in facts.items() if fact])
    return Section("repeat", "Repeating the run", tables=[table], listings=listings)
