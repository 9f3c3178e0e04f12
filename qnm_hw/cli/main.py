"""The `qnm` command."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

from qnm_hw import __version__
from qnm_hw.cli import check, classifier, hardware, importing, jobs, prediction, probe, process, stored, study
from qnm_hw.errors import InputError, QnmError
from qnm_hw.progress import log
from qnm_hw.text import printable

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for group in (jobs, check, process, probe, prediction, stored, hardware, study, importing):
    app.add_typer(group.app)
app.add_typer(classifier.app, name="classifier")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"qnm-hw {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure quantum kernels on IBM Quantum devices, or offline, and learn from them."""


def _say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage())


def main(arguments: list[str] | None = None) -> None:
    """Run a command. It ends in `SystemExit`: 0 done, 2 bad input, 1 any other failure."""
    # Our libraries load a million objects that never die. Python's defaults spend seconds searching them
    # for garbage, while they load and again at exit.
    gc.set_threshold(30_000)
    atexit.register(gc.freeze)
    messages = _Messages()
    log.addHandler(messages)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="qnm")
    except QnmError as error:
        _say(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        _say("Error: out of memory. Stored counts are safe. Use a larger machine, or a smaller job.")
        sys.exit(1)
    finally:
        log.removeHandler(messages)
