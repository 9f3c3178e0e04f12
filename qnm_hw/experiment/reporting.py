"""A run's report: one page, or its figures as matplotlib objects."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from qnm_hw.errors import InputError
from qnm_hw.experiment.analysis import analyse, why_untrainable
from qnm_hw.experiment.answer import Answer, answer, cost_text
from qnm_hw.experiment.report_sections import device_sections, figure_sections
from qnm_hw.files import write_file
from qnm_hw.kernel.stored import KERNEL, KernelRun, require_complete
from qnm_hw.mitigation.readout import Readout
from qnm_hw.report.page import Page, Section
from qnm_hw.report.plotting import check_format, save
from qnm_hw.report.table import TextTable
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import load_measured, pieces_of_run
from qnm_hw.store.runs import RunInfo, find_run, load_record
from qnm_hw.store.setups import load_device, load_setup
from qnm_hw.store.submissions import submissions_of_run


def figures(run: str = "last", db: str | Path = DEFAULT_PATH, **learn: object) -> dict[str, Figure]:
    """The report's figures by name. Keywords replace keys of the run's `[learn]` table."""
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
    """Write the page, by default to report-RUN.html, and each figure as a file into the folder `figures`."""
    suffix, store = check_format(format), Database(db, create=False)
    info = find_run(store, run)
    path = Path(out or f"report-{info.id}.html")
    if path.suffix.lower() not in (".html", ".htm") or path.resolve() == store.path:
        raise InputError(
            f"--out: the report is a web page, so {path} will not do. End its name in .html. "
            "For PDF or SVG figures, use --figures DIR."
        )
    page = _page(store, info, learn)
    write_file(path, page.html().encode())
    for name, figure in page.figures.items() if figures else ():
        save(figure, Path(figures or "", f"{name}.{suffix}"))
    return path


def _page(db: Database, info: RunInfo, learn: Mapping[str, object]) -> Page:
    require_complete(info)
    return _kernel_page(KernelRun.load(db, info, learn)) if info.kind == KERNEL else _plain_page(db, info)


def _titled(info: RunInfo, about: list[str], found: Answer, sections: list[Section]) -> Page:
    subtitle = " · ".join([f"Run {info.id}", f"{info.created[:16].replace('T', ' ')} UTC", *about])
    title, measured = info.name or f"Run {info.id}", info.simulated is False
    return Page(title, subtitle, _provenance(info), measured, found.verdict, found.points, sections)


def _kernel_page(run: KernelRun) -> Page:
    result, design = analyse(run), run.design
    found = answer(result, why_untrainable(run.labels))
    about = [
        *([run.channel.name.replace("_", " ")] if run.channel else []),
        f"{len(run.labels):,} samples" + f" at {design.views} times each" * (design.views > 1),
        f"{run.job.measure.overlap} test",
        f"{len(design.landmarks)} landmarks" if len(design.landmarks) else "full matrix",
    ]
    scores = Section("scores", "Scores", tables=result.tables())
    repeat = _repeating(run.db, run.info, _instructions(run))
    return _titled(run.info, about, found, [scores, *figure_sections(run, result), repeat])


def _plain_page(db: Database, info: RunInfo) -> Page:
    """For runs without a Gram matrix, such as a prediction's or a classifier's."""
    setup, readout = load_setup(db, info.setup_id), None
    if setup.calibration:
        pieces = load_measured(db, setup, pieces_of_run(db, info.id))
        first, *others = (Readout.measured(*piece[setup.calibration]) for piece in pieces)
        readout = sum(others, first)
    verdict = f"A run of the kind “{info.kind}” has no scores of its own."
    if info.parent_id:
        verdict += f" See the report of run {info.parent_id}."
    found = Answer(verdict, {"Cost": cost_text(info) or "None."})
    return _titled(info, [info.kind], found, [*device_sections(db, info, readout), _repeating(db, info, {})])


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


def _repeating(db: Database, info: RunInfo, listings: Mapping[str, str]) -> Section:
    setup, record = load_setup(db, info.setup_id), load_record(db, info.id)
    device = load_device(db, info.setup_id)
    circuits = {
        "Seed": str(record.seed),
        "Noise scales": ", ".join(f"{template.scale or 1:.3g}" for template in setup.templates),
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


def _instructions(run: KernelRun) -> dict[str, str]:
    info = run.info
    analysing = f"qnm compare {info.id}    # analyse the stored counts again"
    if run.family is None:
        return {"Command": analysing}
    commands = [
        analysing,
        f"qnm replay {info.id}     # simulate the same circuits under the saved calibration",
        "qnm run job.toml --new  # measure again",
    ]
    job = run.job.measuring(backend=info.backend).changed(learn=run.learn.model_dump(exclude_unset=True))
    document = job.as_json()
    # Reports are passed around, and these name the user's IBM account.
    document["measure"] |= dict.fromkeys(("account", "instance"))
    return {"Commands": "\n".join(commands), "job.toml": job_file(document)}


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
