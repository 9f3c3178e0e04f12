"""A run's report: one page, or its figures as matplotlib objects."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from qnm_hw.errors import InputError
from qnm_hw.report.answer import answer
from qnm_hw.report.page import Page, Section
from qnm_hw.report.plotting import check_format, save, write_file
from qnm_hw.report.table import TextTable
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import find_run
from qnm_hw.store.setups import load_device
from qnm_hw.store.submissions import submissions_of_run
from qnm_hw.workflows.analysis import analyse, why_untrainable
from qnm_hw.workflows.report_sections import figure_sections
from qnm_hw.workflows.stored import KernelRun


def figures(run: str = "last", db: str | Path = DEFAULT_PATH, **learn: object) -> dict[str, Figure]:
    """The report's figures by name. Keywords replace keys of the run's `[learn]` table."""
    return _page(_load(run, db, learn)).figures


def write_report(
    run: str = "last",
    out: str | Path | None = None,
    db: str | Path = DEFAULT_PATH,
    *,
    figures: str | Path | None = None,
    format: str = "pdf",
    **learn: object,
) -> Path:
    """Write the page, by default to report-RUN.html, and each figure as a file into the folder `figures`."""
    suffix, loaded = check_format(format), _load(run, db, learn)
    path = Path(out or f"report-{loaded.info.id}.html")
    if path.suffix.lower() not in (".html", ".htm") or path.resolve() == loaded.db.path:
        raise InputError(
            f"--out: the report is a web page, so {path} will not do. End its name in .html. "
            "For PDF or SVG figures, use --figures DIR."
        )
    page = _page(loaded)
    write_file(path, page.html().encode())
    for name, figure in page.figures.items() if figures else ():
        save(figure, Path(figures or "", f"{name}.{suffix}"))
    return path


def _load(run: str, db: str | Path, learn: Mapping[str, object]) -> KernelRun:
    store = Database(db, create=False)
    return KernelRun.load(store, find_run(store, run), learn)


def _page(run: KernelRun) -> Page:
    info, result = run.info, analyse(run)
    found = answer(result)
    points = dict(found.points)
    if reason := why_untrainable(run.labels):
        points = {"Predictions": f"None were made: {reason}.", **points}
    if result.notes:
        points["Warnings"] = " ".join(result.notes)
    return Page(
        info.name or f"Run {info.id}",
        _description(run),
        _provenance(run),
        info.simulated is False,
        found.verdict,
        points,
        [Section("scores", "Scores", tables=result.tables()), *figure_sections(run, result), _repeating(run)],
    )


def _description(run: KernelRun) -> str:
    design = run.design
    parts = [
        f"Run {run.info.id}",
        f"{run.info.created[:16].replace('T', ' ')} UTC",
        run.channel.name.replace("_", " ") if run.channel else "",
        f"{len(run.labels):,} samples" + f" at {design.views} times each" * (design.views > 1),
        f"{run.job.measure.overlap} test",
        f"{len(design.landmarks)} landmarks" if len(design.landmarks) else "full matrix",
    ]
    return " · ".join(filter(None, parts))


def _provenance(run: KernelRun) -> str:
    info = run.info
    if run.family is None:
        said = {True: "to be simulated", False: "to come from a device", None: ""}[info.simulated]
        claim = (
            f"They were declared {said}."
            if said
            else "Whether a device or a simulator gave them is not known."
        )
        return f"These counts were {info.backend}. {claim}"
    if not info.simulated:
        return f"Measured on the device {info.backend}."
    how = {"exact": "with exact probabilities", "aer": "with shot noise only"}
    return (
        f"Simulated {how.get(info.backend, f'under the noise model of {info.backend}')}. No device was used."
    )


def _repeating(run: KernelRun) -> Section:
    info, setup = run.info, run.setup
    facts = [["Database", run.db.path.name]]
    commands = [f"qnm compare {info.id}    # analyse the stored counts again"]
    listings = {}
    if run.family:
        facts += [
            ["Seed", str(run.record.seed)],
            ["Noise scales", ", ".join(f"{template.scale or 1:.3g}" for template in setup.templates)],
            ["Qubits of each tile", " ".join(map(str, setup.qubits))],
            ["Jobs", f"{info.pieces:,}"],
        ]
        if device := load_device(run.db, info.setup_id):
            facts.append(["Device calibration", str(device.properties.get("last_update_date"))])
        if job_ids := [sent.job_id for sent in submissions_of_run(run.db, info.id) if sent.job_id]:
            facts.append(["IBM job ids", " ".join(job_ids)])
        if info.parent_id:
            facts.append(["Comes from run", info.parent_id])
        commands += [
            f"qnm replay {info.id}     # simulate the same circuits under the saved calibration",
            "qnm run job.toml --new  # measure again",
        ]
        job = run.job.measuring(backend=info.backend).changed(learn=run.learn.model_dump(exclude_unset=True))
        listings["job.toml"] = job_file(job.as_json())
    facts.append(["Versions", ", ".join(map(" ".join, (run.record.versions or {}).items()))])
    return Section(
        "repeat",
        "Repeating the run",
        tables=[TextTable("", [], facts)],
        listings={"Commands": "\n".join(commands), **listings},
    )


def job_file(job: Mapping[str, Any]) -> str:
    """A job's strings, numbers and lists are written in TOML as they are in JSON."""

    def lines(table: Mapping[str, Any]) -> str:
        return "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
            for key, value in table.items()
            if value is not None and not isinstance(value, Mapping)
        )

    tables = (f"[{name}]\n{lines(table)}" for name, table in job.items() if isinstance(table, Mapping))
    return "\n".join([lines(job), *tables]).strip()
