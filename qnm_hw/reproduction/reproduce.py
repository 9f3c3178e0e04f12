"""Reproduce Tancara et al. (arXiv:2209.11655) from the example jobs that ship with the package."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

from qnm_hw.errors import InputError
from qnm_hw.files import Inputs, check_folder, write_file
from qnm_hw.kernel.stored import KernelRun
from qnm_hw.measure.backends import choose_backend
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.ibm.login import log_in
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.progress import log
from qnm_hw.report.plotting import check_format, save
from qnm_hw.report.spreadsheet import write_csv
from qnm_hw.reproduction.findings import TESTS
from qnm_hw.reproduction.result import PaperResult
from qnm_hw.reproduction.sections import paper_sections
from qnm_hw.reproduction.studies import findings, other_rounding
from qnm_hw.spec import Job, load_job
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.pieces import pieces_of_run
from qnm_hw.store.runs import find_run, protected_files, require_complete
from qnm_hw.study.batch import measure_batch, score_batch, start_workers
from qnm_hw.study.prepared import PreparedJob, total_cost
from qnm_hw.study.results.analysis import learning_of
from qnm_hw.study.results.scoring import why_untrainable

MOST_SAMPLES = 1_000  # of a user's run, on which the paper's protocol is simulated too


@dataclass(frozen=True)
class _Choices:
    """The runs that the user gave, and the changes to the example jobs of the other channels."""

    own: dict[str, KernelRun]  # by channel
    backend: str | None
    samples: int | None
    qpu_seconds: float | None
    max_qpu_seconds: float | None

    def budgeted(self, controls: Controls) -> dict[str, PreparedJob]:
        """Give the example job of each channel that lacks a run. Only these may go to a device."""
        jobs = {name: _example(name, self.backend, self.samples) for name in CHANNELS if name not in self.own}
        if not jobs and (self.qpu_seconds, self.samples) != (None, None):
            raise InputError(
                "Both channels have your own runs, so --qpu-seconds and --samples have no effect."
            )
        changes = {} if self.max_qpu_seconds is None else {"max_qpu_seconds": self.max_qpu_seconds}
        if self.qpu_seconds is not None:
            changes["qpu_seconds"] = self.qpu_seconds / (2 * len(jobs))  # the baselines get as much again
        prepared = {name: PreparedJob(job.measuring(**changes), controls) for name, job in jobs.items()}
        for job in prepared.values():
            if reason := why_untrainable(job.dataset.labels):
                raise InputError(f"--samples: {reason}. Give more, or leave the option out.")
        return prepared

    def protocol(self, channel: str, offline: bool) -> Job:
        """Give the paper's protocol, on the same samples as the channel's other run."""
        job = _example(f"paper_{channel}", self.backend if offline else None, self.samples)
        return job.changed(data=self.own[channel].job.data) if channel in self.own else job

    def plan(self, db: Database, jobs: Collection[PreparedJob]) -> PlanSummary:
        """Cost the `budgeted` jobs."""
        try:
            return total_cost([plan for job in jobs for plan in job.plans(db)])
        except InputError as error:
            if self.qpu_seconds is None:
                raise
            shared = f"--qpu-seconds is shared equally by {2 * len(jobs)} runs, and what follows is for one"
            raise InputError(f"{shared}. {error}") from error


def plan_paper(
    db: str | Path = DEFAULT_PATH,
    *,
    runs: Sequence[str] = (),
    backend: str | None = None,
    samples: int | None = None,
    qpu_seconds: float | None = None,
    max_qpu_seconds: float | None = None,
    require_hardware: bool = False,
) -> PlanSummary:
    """Work out what `paper` would spend on a device. The arguments and errors are the same.

    Nothing is measured. The paper's own protocol is always simulated, and counts for nothing.
    """
    store = Database(db, create=not runs)
    choices = _Choices(
        _own_runs(store, runs, require_hardware), backend, samples, qpu_seconds, max_qpu_seconds
    )
    if jobs := choices.budgeted(Controls(require_hardware=require_hardware)):
        return choices.plan(store, jobs.values())
    return PlanSummary.total(
        [
            PlanSummary.of(
                run.setup, run.job.measure.max_qpu_seconds, None, pieces_of_run(store, run.info.id)
            )
            for run in choices.own.values()
        ]
    )


def paper(
    out: str | Path | None = None,
    db: str | Path = DEFAULT_PATH,
    *,
    runs: Sequence[str] = (),
    backend: str | None = None,
    samples: int | None = None,
    qpu_seconds: float | None = None,
    max_qpu_seconds: float | None = None,
    format: str = "png",
    workers: int | None = None,
    yes: bool = False,
    confirm: Callable[[PlanSummary], bool] | None = None,
    require_hardware: bool = False,
) -> PaperResult:
    """Measure what is not stored yet, and test the paper's claims.

    The paper's own protocol would take a device days, so it is always simulated.

    Args:
        out: The folder for the page, tables and figures. By default nothing is written.
        db: The database.
        runs: Your own runs, at most one for each channel. Each replaces that channel's example job.
        backend: Replaces that of the example jobs.
        samples: Replaces their 200.
        qpu_seconds: The budget of the example jobs and their baselines together. By default each has 20 s.
        max_qpu_seconds: The cap on all that goes to a device, in place of the jobs' own.
        format: Of the figures: png, pdf or svg.
        workers, yes, confirm, require_hardware: As in `sweep`.

    Returns:
        Table 1, the claims and the figures.

    Raises:
        InputError: An argument is not allowed. Nothing was measured.
        QnmError: Spending was not approved, or a measurement failed.
    """
    suffix, folder = check_format(format), check_folder(out) if out else None
    store, controls = Database(db, create=not runs), Controls(yes=yes, confirm=confirm)
    choices = _Choices(
        _own_runs(store, runs, require_hardware), backend, samples, qpu_seconds, max_qpu_seconds
    )
    budgeted = choices.budgeted(controls)
    measure = _example(next(iter(CHANNELS)), backend, None).measure
    offline = choose_backend(measure, require_hardware and bool(budgeted)).simulated
    if require_hardware and budgeted:
        log_in(measure)
    if qpu_seconds is not None:
        choices.plan(store, budgeted.values())  # refuses too small a budget before the long simulations
    protocols = [choices.protocol(channel, offline) for channel in CHANNELS]
    if not offline:
        log.warning(
            "The paper's own protocol would take a device days, so it is simulated on %s.",
            protocols[0].measure.backend,
        )
    others = [_with_test(protocols[0], test) for test in TESTS[1:]]
    jobs = [*(PreparedJob(job, controls) for job in (*protocols, *others)), *budgeted.values()]

    with start_workers(workers) as parallel:
        log.info("Measuring %d runs and their baselines.", len(jobs))
        measured = iter(measure_batch(store, jobs, parallel))
        theirs = [next(measured) for _ in protocols]
        by_test = {TESTS[0]: theirs[0], **{test: next(measured) for test in TESTS[1:]}}
        ours = [choices.own.get(channel) or next(measured) for channel in CHANNELS]
        log.info("Training.")
        score_batch([*theirs, *ours, *map(other_rounding, theirs + ours)], parallel, references=False)
    found = findings(theirs, ours, by_test)
    log.info("Drawing.")
    result = PaperResult(found, paper_sections(found))
    return (
        replace(result, written=_write(result, folder, suffix, protected_files(store))) if folder else result
    )


def _own_runs(db: Database, names: Sequence[str], require_hardware: bool) -> dict[str, KernelRun]:
    """Load the user's runs by their channel, to be analysed as the example jobs are."""
    own: dict[str, KernelRun] = {}
    for name in [names] if isinstance(names, str) else names:
        run = KernelRun.load(db, find_run(db, name))
        require_complete(run.info)
        if reason := _why_unfit(run, require_hardware):
            raise InputError(f"Run {run.info.id} cannot stand beside the paper's protocol: {reason}.")
        assert run.channel
        if (first := own.get(run.channel.name)) and first.info.id != run.info.id:
            raise InputError(
                f"Runs {first.info.id} and {run.info.id} have the same channel. Give one of them."
            )
        learn = _example(run.channel.name, None, None).learn
        own[run.channel.name] = replace(
            run, learn=learn.changed(extrapolation=run.learn.extrapolation, flips=run.learn.flips)
        )
    return own


def _why_unfit(run: KernelRun, require_hardware: bool) -> str | None:
    data = run.job.data
    if not run.channel or data.bath or data.curves or run.design.views > 1:
        return "it needs a job with a channel's default bath, at one time"
    if len(run.labels) > MOST_SAMPLES:
        return f"that measures every pair, so it takes at most {MOST_SAMPLES:,} samples"
    if require_hardware and run.info.simulated:
        return "it is simulated, and --require-hardware is set"
    return learning_of(run).obstacle(run.gram)


def _example(name: str, backend: str | None, samples: int | None) -> Job:
    with resources.as_file(resources.files("qnm_hw.jobs") / f"{name}.toml") as path:
        job = load_job(path)
    job = job.changed(learn=job.learn.changed(baselines=True))
    if samples is not None:
        job = job.changed(data=job.data.changed(samples=samples))
    return job.measuring(backend=backend) if backend else job


def _with_test(job: Job, test: str) -> Job:
    """Give the job under another overlap test, without ZNE or baselines: only raw overlaps are used."""
    plain = job.changed(name=f"{job.name}-{test}", learn=job.learn.changed(baselines=False))
    return plain.measuring(overlap=test, zne_scales=[1])


def _write(result: PaperResult, folder: Path, suffix: str, inputs: Inputs) -> list[Path]:
    return [
        write_file(folder / "index.html", result.page().html(), inputs),
        write_file(folder / "table1.md", result.table1().markdown(), inputs),
        write_file(folder / "tables.tex", result.page().latex(), inputs),
        write_csv(folder / "table1.csv", result.to_frame(), inputs),
        write_file(folder / "claims.md", result.claims_table().markdown(), inputs),
        *(save(figure, folder / f"{name}.{suffix}", inputs) for name, figure in result.figures.items()),
    ]
