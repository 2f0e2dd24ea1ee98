from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("report")
@click.argument("trace", metavar="FILE")
@options.out("The HTML page.")
@options.overwrite
def command(**given: Any) -> None:
    """Put a run's findings, figures and settings on one page."""
    fastac.report(**given)
    click.echo(f"Wrote {given['out']}.")
