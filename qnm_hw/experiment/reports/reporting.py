"""A run's report: one page, or its figures as matplotlib objects."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from matplotlib.figure import Figure

from qnm_hw.errors import InputError
from qnm_hw.experiment.reports.answer import Answer, answer, cost_text
from qnm_hw.experiment.reports.sections import device_sections, figure_sections
from qnm_hw.experiment.results.analysis import analyse
from qnm_hw.files import check_folder, check_output, write_file
from qnm_hw.kernel.stored import GRAM_KINDS, KERNEL, KernelRun, require_complete
from qnm_hw.mitigation.readout import Readout
from qnm_hw.process.probe_result import PROBE, ProbeResult
from qnm_hw.report.page import Page, Section
from qnm_hw.report.plotting import check_format, save
from qnm_hw.report.table import TextTable
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import load_measured, pieces_of_run
from qnm_hw.store.runs import RunInfo, find_run, load_record, protected_files, without_private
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
    """Write a run's report as one web page.

    Args:
        run: Its id, a unique prefix of that, its name, or "last".
        out: The page's file; by default report-RUN.html.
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
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"--out: the report is a web page, so {path} will not do. End its name in .html. "
            "For PDF or SVG figures, use --figures DIR."
        )
    protected = protected_files(store)
    path, folder = check_output(path, protected), figures and check_folder(figures)
    page = _page(store, info, learn)
    write_file(path, page.html())
    if folder:
        for name, figure in page.figures.items():
            save(figure, folder / f"{name}.{suffix}", protected)
    return path


def _page(db: Database, info: RunInfo, learn: Mapping[str, object]) -> Page:
    require_complete(info)
    if info.kind in GRAM_KINDS:
        return _kernel_page(KernelRun.load(db, info, learn))
    if info.kind == PROBE:
        probe = ProbeResult.load(db, info)
        sections = [*probe.sections(), _repeating(db, info, {})]
        return _titled(info, [PROBE], _without_scores(info, probe.summary), sections)
    return _plain_page(db, info)


def _titled(info: RunInfo, about: list[str], found: Answer, sections: list[Section]) -> Page:
    subtitle = " · ".join([f"Run {info.id}", f"{info.created[:16].replace('T', ' ')} UTC", *about])
    title, measured = info.name or f"Run {info.id}", info.simulated is False
    points = {**found.points, "Author's note": info.note} if info.note else found.points
    return Page(title, subtitle, _provenance(info), measured, found.verdict, points, sections)


def _without_scores(info: RunInfo, verdict: str) -> Answer:
    return Answer(verdict, {"Cost": cost_text(info) or "None."})


def _kernel_page(run: KernelRun) -> Page:
    if not run.has_every_entry:
        found = _without_scores(
            run.info, "This run holds only some pairs of its states, so it has no scores."
        )
        sections = figure_sections(run, None)
    elif run.gram.refusal:
        found, sections = _without_scores(run.info, run.gram.refusal), figure_sections(run, None)
    else:
        result = analyse(run)
        found = answer(result)
        scores = Section("scores", "Scores", tables=result.with_all_rows().tables())
        sections = [scores, *figure_sections(run, result)]
    return _titled(
        run.info, _about(run), found, [*sections, _repeating(run.db, run.info, _instructions(run))]
    )


def _about(run: KernelRun) -> list[str]:
    """Describe a run in a few phrases."""
    design, about = run.design, []
    if run.channel:
        about.append(run.channel.name.replace("_", " "))
    about.append(f"{len(run.labels):,} samples")
    if design.views > 1:
        about.append(f"{design.views} times each")
    about.append(f"{run.job.measure.overlap} test")
    if len(design.landmarks):
        about.append(f"{len(design.landmarks)} landmarks")
    elif run.has_every_entry:
        about.append("full matrix")
    return about


def _plain_page(db: Database, info: RunInfo) -> Page:
    """Report a run without a Gram matrix, such as a prediction's or a classifier's."""
    setup, readout = load_setup(db, info.setup_id), None
    if setup.calibration and info.pieces:
        pieces = load_measured(db, setup, pieces_of_run(db, info.id))
        first, *others = (Readout.of(setup, piece) for piece in pieces)
        readout = sum(others, first)
    verdict = f"A run of the kind “{info.kind}” has no scores of its own."
    if info.parent_id:
        verdict += f" See the report of run {info.parent_id}."
    sections = [*device_sections(db, info, readout), _repeating(db, info, {})]
    return _titled(info, [info.kind], _without_scores(info, verdict), sections)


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


def _instructions(run: KernelRun) -> dict[str, str]:
    info = run.info
    analysing = f"qnm compare {info.id}    # analyse the stored counts again"
    if not run.has_every_entry:
        return {}
    if run.family is None or info.kind != KERNEL:
        return {"Command": analysing}
    commands = [analysing]
    if not run.is_exact:
        commands.append(f"qnm replay {info.id}     # simulate the same circuits under the saved calibration")
    commands.append("qnm run job.toml --new  # measure again")
    job = run.job.measuring(backend=info.backend).changed(learn=run.learn.model_dump(exclude_unset=True))
    # Reports are passed around, so they name no account and no folder.
    document = without_private(job.as_json(), list(map(str, job.data.files.values())))
    return {"Commands": "\n".join(commands), "job.toml": tomli_w.dumps(_without_none(document)).strip()}


def _without_none(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null."""
    return {
        key: _without_none(value) if isinstance(value, Mapping) else value
        for key, value in table.items()
        if value is not None
    }
