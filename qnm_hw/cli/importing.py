"""The command that imports counts measured elsewhere."""

import typer

app = typer.Typer()
