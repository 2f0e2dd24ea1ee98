from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("export")
@click.argument("trace", metavar="FILE")
@options.out("The table: .csv or .npz.")
@click.option("--arrays", metavar="NAMES", help="Which arrays, as J,peak_H. [default: all]")
@click.option("--rows", metavar="N", help="At most N log-spaced steps; 1 is the last alone.")
@options.overwrite
def command(**given: Any) -> None:
    """Write a run's history as tidy CSV or as NPZ."""
    from fastac.files import size_text

    path = fastac.export(**given)
    click.echo(f"Wrote {given['out']}, {size_text(path.stat().st_size)}.")
