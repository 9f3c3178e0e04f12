"""Commands that compare and present runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

import qnm_hw
from qnm_hw.cli.common import (
    DEFAULT_DB,
    AllRows,
    Backend,
    Db,
    Json,
    NoLearn,
    PlanOnly,
    RequireHardware,
    Run,
    Yes,
    ask_to_spend,
    show_result,
    show_written,
)
from qnm_hw.cli.process import NoPlot
from qnm_hw.cli.settings import LEARN, given_settings, with_settings
from qnm_hw.errors import InputError
from qnm_hw.progress import log

app = typer.Typer()
Format = Annotated[str, typer.Option("--format", help="Of the figures: png, pdf or svg.")]
Workers = Annotated[int | None, typer.Option(help="Processes to use. The default is one for each core.")]


@app.command(
    cls=with_settings(
        {
            LEARN: [
                "extrapolation",
                "flips",
                "kernel",
                "sigma",
                "rounding",
                "offset",
                "degree",
                "repeats",
                "seed",
            ]
        }
    )
)
def compare(
    context: typer.Context,
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids, unique prefixes, or 'last'.")],
    train_on: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="The run whose models predict from the others. Default: the first."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The history of probes. Default: compare-RUN.png.")
    ] = None,
    no_plot: NoPlot = False,
    all_rows: AllRows = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Set raw against mitigated, run against run, or probe against probe. Measures nothing."""
    result = qnm_hw.compare(*runs, db=db, train_on=train_on, **given_settings(context))
    if plot and not hasattr(result, "save_figure"):
        raise InputError("--plot: only probes are compared in a figure. `qnm report` draws other runs.")
    show_result(as_json, result, all_rows)
    if hasattr(result, "save_figure") and not no_plot:
        log.info(f"Wrote {result.save_figure(plot)}")


@app.command(cls=with_settings({LEARN: ["extrapolation", "kernel"]}))
def report(
    context: typer.Context,
    run: Run,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An .html page, or .tex for methods and tables in LaTeX."),
    ] = None,
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each figure there too.")] = None,
    suffix: Format = "pdf",
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Write a run's results and figures as one self-contained page."""
    learn = given_settings(context)
    page = qnm_hw.write_report(run, out, db, figures=figures, format=suffix, **learn)
    show_written(as_json, [page, *([figures] if figures else [])])


@app.command()
def paper(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Your own runs, in place of their channels' example jobs."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for figures and tables.")] = Path(
        "paper"
    ),
    backend: Backend = None,
    samples: Annotated[int | None, typer.Option(help="Fewer than the example jobs' 200 are quicker.")] = None,
    qpu_seconds: Annotated[
        float | None,
        typer.Option(
            "--qpu-seconds", "--budget", help="For the example jobs and baselines together. Default: 80."
        ),
    ] = None,
    max_qpu_seconds: Annotated[float | None, typer.Option(help="The cap on a device. Default: 600.")] = None,
    plan: PlanOnly = False,
    suffix: Format = "png",
    workers: Workers = None,
    yes: Yes = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Reproduce the figures and table of Tancara et al., and test their claims."""
    choices: dict[str, Any] = {
        "runs": runs or (),
        "backend": backend,
        "samples": samples,
        "qpu_seconds": qpu_seconds,
        "max_qpu_seconds": max_qpu_seconds,
        "require_hardware": require_hardware,
    }
    if plan:
        show_result(as_json, qnm_hw.plan_paper(db, **choices))
        return
    result = qnm_hw.paper(out, db, format=suffix, workers=workers, yes=yes, confirm=ask_to_spend, **choices)
    show_result(as_json, result)


@app.command()
def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A job file with a [sweep] table.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: named after the file.")] = None,
    plan: PlanOnly = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    workers: Workers = None,
    no_learn: NoLearn = False,
    suffix: Format = "png",
    yes: Yes = False,
    require_hardware: RequireHardware = False,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Run a grid of jobs, and end in one table and plot. Running it again resumes it.

    \b
    Each list under [sweep] varies one key of the job:
      [sweep]
      overlap = ["inversion", "bell"]
      qpu_seconds = [30, 60, 120]
      seed = [1, 2, 3]
    """
    if plan:
        show_result(as_json, qnm_hw.plan_sweep(file, db, require_hardware=require_hardware))
        return
    result = qnm_hw.sweep(
        file,
        db,
        out=out or f"{file.stem}-results",
        format=suffix,
        workers=workers,
        scheduler=scheduler,
        learn=not no_learn,
        yes=yes,
        confirm=ask_to_spend,
        require_hardware=require_hardware,
    )
    show_result(as_json, result)
