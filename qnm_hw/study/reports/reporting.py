"""What the report of a kernel's run says."""

from collections.abc import Mapping
from typing import Any

import tomli_w

from qnm_hw.experiments.base import Report
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.report.page import Section
from qnm_hw.store.runs import without_private
from qnm_hw.study.reports.answer import answer
from qnm_hw.study.reports.methods import kernel_methods
from qnm_hw.study.reports.sections import figure_sections
from qnm_hw.study.results.analysis import analyse
from qnm_hw.study.results.classical import suitability_table


def kernel_report(run: KernelRun) -> Report:
    """Give the verdict, the scores and the figures of a run that has overlaps."""
    about, listings = _about(run), _instructions(run)
    if not run.has_every_entry:
        verdict = "This run holds only some pairs of its states, so it has no scores."
        return Report(about, verdict, figure_sections(run, None), methods=kernel_methods(run))
    if refusal := run.gram.refusal:
        return Report(about, refusal, figure_sections(run, None), {}, listings, kernel_methods(run))
    result = analyse(run)
    found = answer(result)
    tables = result.with_all_rows().tables()
    if result.suitability:
        tables.append(suitability_table(result.suitability))
    sections = [Section("scores", "Scores", tables=tables), *figure_sections(run, result)]
    return Report(about, found.verdict, sections, found.points, listings, kernel_methods(run, result))


def _about(run: KernelRun) -> list[str]:
    """Describe a run in a few phrases."""
    design, about = run.design, []
    if run.channel:
        about.append(run.channel.name.replace("_", " "))
    about.append(f"{len(run.labels):,} samples")
    if design.views > 1:
        about.append(f"{design.views} times each")
    if not design.are_pairs:
        return [*about, "projected kernel"]
    about.append(f"{run.job.measure.overlap} test")
    if len(design.landmarks):
        about.append(f"{len(design.landmarks)} landmarks")
    elif run.has_every_entry:
        about.append("full matrix")
    return about


def _instructions(run: KernelRun) -> dict[str, str]:
    info = run.info
    analysing = f"qnm compare {info.id}    # analyse the stored counts again"
    if run.family is None or not run.has_job:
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
    """Drop the keys that are None, since TOML has no null."""
    return {
        key: _without_none(value) if isinstance(value, Mapping) else value
        for key, value in table.items()
        if value is not None
    }
