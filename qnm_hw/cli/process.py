"""Commands that measure how non-Markovian an unknown process is."""

import typer

app = typer.Typer()
