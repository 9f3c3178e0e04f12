"""Commands that compare and present runs."""

from typing import Annotated

import typer

import qnm_hw
from qnm_hw.cli.common import DEFAULT_DB, Db, Json, show_result

app = typer.Typer()


@app.command()
def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids, unique prefixes, or 'last'.")],
    extrapolation: Annotated[str | None, typer.Option(help="linear or richardson.")] = None,
    kernel: Annotated[str | None, typer.Option(help="exponential, linear or polynomial.")] = None,
    sigma: Annotated[float | None, typer.Option(help="The exponential kernel's constant.")] = None,
    offset: Annotated[float | None, typer.Option(help="The linear and polynomial kernels' constant.")] = None,
    degree: Annotated[int | None, typer.Option(help="The polynomial kernel's degree.")] = None,
    repeats: Annotated[int | None, typer.Option(help="Repeats of five-fold testing.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the splits.")] = None,
    db: Db = DEFAULT_DB,
    as_json: Json = False,
) -> None:
    """Set raw against mitigated, and run against run. Measures nothing."""
    given = {
        "extrapolation": extrapolation,
        "kernel": kernel,
        "sigma": sigma,
        "offset": offset,
        "degree": degree,
        "repeats": repeats,
        "seed": seed,
    }
    show_result(as_json, qnm_hw.compare(*runs, db=db, **{k: v for k, v in given.items() if v is not None}))
