"""Commands that follow, resume, cancel and replay runs."""

import typer

app = typer.Typer()
