"""Reproduce Tancara et al. (arXiv:2209.11655) from the example jobs that ship with the package."""

from collections.abc import Callable
from dataclasses import replace
from importlib import resources
from pathlib import Path

from qnm_hw.errors import InputError
from qnm_hw.experiment.batch import measure_batch, score_batch
from qnm_hw.experiment.prepared import PreparedJob
from qnm_hw.experiment.results.scoring import why_untrainable
from qnm_hw.experiment.workers import workers as start_workers
from qnm_hw.files import Inputs, check_folder, write_file
from qnm_hw.measure.backends import choose_backend
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.ibm.login import log_in
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.progress import log
from qnm_hw.report.page import Section
from qnm_hw.report.plotting import check_format, save
from qnm_hw.report.spreadsheet import write_csv
from qnm_hw.reproduction import figures as draw
from qnm_hw.reproduction.circuit_figures import channels_figure, overlap_tests_figure
from qnm_hw.reproduction.findings import TESTS, Findings
from qnm_hw.reproduction.result import PaperResult
from qnm_hw.reproduction.studies import findings
from qnm_hw.spec import Job, load_job
from qnm_hw.store.database import DEFAULT_PATH, Database
from qnm_hw.store.runs import protected_files


def paper(
    out: str | Path | None = None,
    db: str | Path = DEFAULT_PATH,
    *,
    backend: str | None = None,
    samples: int | None = None,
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
        backend: Replaces that of the example jobs.
        samples: Replaces their 200.
        format: Of the figures: png, pdf or svg.
        workers, yes, confirm, require_hardware: As in `sweep`.

    Returns:
        Table 1, the claims and the figures.

    Raises:
        InputError: An argument is not allowed. Nothing was measured.
        QnmError: Spending was not approved, or a measurement failed.
    """
    suffix = check_format(format)
    best = [_example(channel, backend, samples) for channel in CHANNELS]
    offline = choose_backend(best[0].measure, require_hardware).simulated
    if require_hardware:
        log_in(best[0].measure)
    protocols = [_example(f"paper_{channel}", backend if offline else None, samples) for channel in CHANNELS]
    if not offline:
        log.warning(
            "The paper's own protocol would take a device days, so it is simulated on %s.",
            protocols[0].measure.backend,
        )
    others = [_with_test(protocols[0], test) for test in TESTS[1:]]
    controls = Controls(yes=yes, confirm=confirm)
    jobs = [PreparedJob(job, controls) for job in (*best, *protocols, *others)]
    if reason := why_untrainable(jobs[0].dataset.labels):
        raise InputError(f"--samples: {reason}. Give more, or leave the option out.")
    store, folder = Database(db), check_folder(out) if out else None

    count = len(CHANNELS)
    with start_workers(workers) as parallel:
        log.info("Measuring %d runs and their baselines.", len(jobs))
        runs = measure_batch(store, jobs, parallel)
        log.info("Training.")
        score_batch(runs[: 2 * count], parallel)
    by_test = dict(zip(TESTS, [runs[count], *runs[2 * count :]], strict=True))
    found = findings(runs[count : 2 * count], runs[:count], by_test)
    log.info("Drawing.")
    result = PaperResult(found, _sections(found))
    return (
        replace(result, written=_write(result, folder, suffix, protected_files(store))) if folder else result
    )


def _example(name: str, backend: str | None, samples: int | None) -> Job:
    with resources.as_file(resources.files("qnm_hw.jobs") / f"{name}.toml") as path:
        job = load_job(path)
    job = job.changed(learn=job.learn.changed(baselines=True))
    if samples is not None:
        job = job.changed(data=job.data.changed(samples=samples))
    return job.measuring(backend=backend) if backend else job


def _with_test(job: Job, test: str) -> Job:
    """Only its raw overlaps are used."""
    plain = job.changed(name=f"{job.name}-{test}", learn=job.learn.changed(baselines=False))
    return plain.measuring(overlap=test, zne_scales=[1])


def _sections(found: Findings) -> list[Section]:
    tests = {f"{OVERLAP_TESTS[test].title} test": fit for test, fit in found.by_test.items()}
    kernels = {kernel.capitalize(): fit for kernel, fit in found.by_kernel.items()}
    return [
        Section("headline", "Error and QPU time", "", draw.headline_figure(found)),
        Section(
            "figure1_overlap_tests",
            "Figure 1: overlap tests",
            "U is a channel's circuit, and A and B are the two states. The inversion test measures the "
            "environment and reverses its evolution, which cannot be done to a real bath.",
            overlap_tests_figure(),
        ),
        Section("figure2_channels", "Figure 2: channels", "", channels_figure()),
        Section(
            "figure3_bloch_components",
            "Figure 3: Bloch components",
            "Amplitude damping. The sampled values are readout-corrected.",
            draw.bloch_figure(found),
        ),
        Section(
            "figure4_overlap_tests",
            "Figure 4: QSVM by overlap test",
            "Amplitude damping, raw overlaps, exponential kernel. The paper predicts the training set "
            "with fixed settings. The claim is judged on held-out samples, after a grid search. "
            "Their bars are 95% prediction intervals.",
            draw.fits_figure(tests, found.protocol, rows=2),
        ),
        Section(
            "figure5_models",
            "Figure 5: QSVM and QKRR",
            "Each point was predicted while its sample was held out. The strips show the errors, with QKRR's "
            "95% prediction intervals.",
            draw.models_figure(found),
        ),
        Section(
            "figure6_kernel_functions",
            "Figure 6: kernel functions",
            "Amplitude damping, raw overlaps, inversion test, QSVM.",
            draw.fits_figure(kernels, found.protocol, rows=1),
        ),
        Section(
            "learning_curves",
            "Learning curves",
            "The paper's protocol, trained on random subsets and tested on the usual folds.",
            draw.learning_figure(found),
        ),
    ]


def _write(result: PaperResult, folder: Path, suffix: str, inputs: Inputs) -> list[Path]:
    return [
        write_file(folder / "index.html", result.page().html(), inputs),
        write_file(folder / "table1.md", result.table1().markdown(), inputs),
        write_csv(folder / "table1.csv", result.to_frame(), inputs),
        write_file(folder / "claims.md", result.claims_table().markdown(), inputs),
        *(save(figure, folder / f"{name}.{suffix}", inputs) for name, figure in result.figures.items()),
    ]
