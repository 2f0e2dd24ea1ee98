"""The commands that read one trace."""

import json
from typing import Any

import click

import fastac
from fastac.cli import options
from fastac.files import expanded, size_text


@click.command("inspect")
@click.argument("path", metavar="FILE")
@options.as_json
def inspect(path: str, as_json: bool) -> None:
    """Say whether a run is bounded and converges.

    FILE may be finished, still running or killed.
    """
    found = fastac.inspect(path)
    click.echo(json.dumps(found.as_json(), allow_nan=False) if as_json else found)


@click.command("plot")
@click.argument("trace", metavar="FILE")
@options.out("The figure: .png, .svg or .pdf.")
@click.option("--kind", metavar="NAMES", help="Panels, as J,error,peaks. [default: an overview]")
@click.option("--states", metavar="LABELS", help="The states whose entries to draw.")
@options.overwrite
def plot(**given: Any) -> None:
    """Draw a run's iterates, errors and peaks.

    The kinds are each recorded table (J, H, w), values, error, peaks, optimal, loss, rho, w1,
    sigma, reward_rate, episode_length and episodes, where the trace has the data.
    """
    fastac.plot(**given)
    click.echo(f"Wrote {given['out']}.")


@click.command("report")
@click.argument("trace", metavar="FILE")
@options.out("The HTML page.")
@options.overwrite
def report(**given: Any) -> None:
    """Put a run's findings, figures and settings on one page."""
    fastac.report(**given)
    click.echo(f"Wrote {given['out']}.")


@click.command("export")
@click.argument("trace", metavar="FILE")
@options.out("The table: .csv or .npz.")
@click.option("--arrays", metavar="NAMES", help="Which arrays, as J,peak_H. [default: all]")
@click.option("--rows", metavar="N", help="At most N log-spaced steps; 1 is the last alone.")
@options.overwrite
def export(**given: Any) -> None:
    """Write a run's history as tidy CSV or as NPZ."""
    path = fastac.export(**given)
    click.echo(f"Wrote {given['out']}, {size_text(path.stat().st_size)}.")


@click.command("policy")
@click.argument("trace", metavar="FILE")
@click.option("--replica", default="0", metavar="R", show_default=True, help="Counted from 0.")
@options.own_model
@options.own_learner
@options.same_code
@options.out("The CSV file.")
@options.overwrite
def policy(out: str, overwrite: bool, **given: Any) -> None:
    """Write one replica's final policy as a table."""
    fastac.policy(**given).to_csv(out, overwrite)


@click.command("compress")
@click.argument("path", metavar="FILE")
@options.out("The compressed copy.")
@options.overwrite
def compress(path: str, out: str, overwrite: bool) -> None:
    """Make a compressed copy of a finished trace."""
    fastac.compress(path, out, overwrite=overwrite)
    click.echo(f"Wrote {out}, {size_text(expanded(out).stat().st_size)}.")
