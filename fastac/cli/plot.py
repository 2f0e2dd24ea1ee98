from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("plot")
@click.argument("trace", metavar="FILE")
@options.out("The figure: .png, .svg or .pdf.")
@click.option("--kind", metavar="NAMES", help="Panels, as J,error,peaks. [default: an overview]")
@click.option("--states", metavar="LABELS", help="The states whose J and H to draw.")
@options.overwrite
def command(**given: Any) -> None:
    """Draw a run's iterates, errors and peaks.

    The kinds are J, H, w, values, error, peaks, optimal, loss, rho, w1, sigma, reward_rate,
    episode_length and episodes, where the trace has the data.
    """
    fastac.plot(**given)
    click.echo(f"Wrote {given['out']}.")
