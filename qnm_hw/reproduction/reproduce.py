"""Reproduce Tancara et al. (arXiv:2209.11655) from the example jobs that ship with the package."""

from collections.abc import Callable
from dataclasses import replace
from importlib import resources
from pathlib import Path

from qnm_hw.errors import InputError
from qnm_hw.experiment.analysis import why_untrainable
from qnm_hw.experiment.batch import Order, measure_batch, score_batch
from qnm_hw.experiment.workers import workers as start_workers
from qnm_hw.measure.backends import choose_backend
from qnm_hw.measure.controls import Controls
from qnm_hw.measure.ibm.login import log_in
from qnm_hw.measure.summary import PlanSummary
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.progress import log
from qnm_hw.report.page import Section
from qnm_hw.report.plotting import check_format, make_folder, save, write_file
from qnm_hw.report.spreadsheet import write_csv
from qnm_hw.reproduction import figures as draw
from qnm_hw.reproduction.circuit_figures import channels_figure, overlap_tests_figure
from qnm_hw.reproduction.findings import TEST_NAMES, Findings
from qnm_hw.reproduction.result import PaperResult, markdown
from qnm_hw.reproduction.studies import findings
from qnm_hw.spec import Job, load_job
from qnm_hw.store.database import DEFAULT_PATH, Database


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
    """Measure what is not stored yet, test the paper's claims, and write everything into the folder `out`.

    The paper's own protocol would take a device days, so it is always simulated.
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
    others = [_with_test(protocols[0], test) for test in list(TEST_NAMES)[1:]]
    controls = Controls(yes=yes, confirm=confirm)
    orders = [Order(job, controls) for job in (*best, *protocols, *others)]
    if reason := why_untrainable(orders[0].dataset.labels):
        raise InputError(f"--samples: {reason}. Give more, or leave the option out.")
    folder = make_folder(Path(out)) if out else None

    count = len(CHANNELS)
    with start_workers(workers) as parallel:
        log.info("Measuring %d runs and their baselines.", len(orders))
        runs = measure_batch(Database(db), orders, parallel)
        log.info("Training.")
        score_batch(runs[: 2 * count], parallel)
    by_test = dict(zip(TEST_NAMES, [runs[count], *runs[2 * count :]], strict=True))
    found = findings(runs[count : 2 * count], runs[:count], by_test)
    log.info("Drawing.")
    result = PaperResult(found, _sections(found))
    return replace(result, written=_write(result, folder, suffix)) if folder else result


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
    tests = {f"{TEST_NAMES[test]} test": fit for test, fit in found.by_test.items()}
    kernels = {kernel.capitalize(): fit for kernel, fit in found.by_kernel.items()}
    return [
        Section("headline", "Error and QPU time", "", draw.headline_figure(found)),
        Section(
            "figure1_overlap_tests",
            "Figure 1: overlap tests",
            "U is a channel's circuit, s its system and e its environment. The inversion test measures the "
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
            "with fixed settings. The claim is judged on held-out samples, after a grid search.",
            draw.fits_figure(tests, found.protocol, rows=2),
        ),
        Section(
            "figure5_models",
            "Figure 5: QSVM and QKRR",
            "Each point was predicted while its sample was held out.",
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


def _write(result: PaperResult, folder: Path, suffix: str) -> list[Path]:
    write_csv(table := folder / "table1.csv", result.to_frame())
    return [
        write_file(folder / "index.html", result.page().html().encode()),
        write_file(folder / "table1.md", markdown(result.table1()).encode()),
        table,
        write_file(folder / "claims.md", markdown(result.claims_table()).encode()),
        *(save(figure, folder / f"{name}.{suffix}") for name, figure in result.figures.items()),
    ]
