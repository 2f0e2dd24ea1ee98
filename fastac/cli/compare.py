import json
from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("compare")
@click.argument("sources", metavar="DIR_OR_FILES...", nargs=-1, required=True)
@click.option(
    "--measure", metavar="NAME", help="What to rank by. [default: the best they all have]"
)
@click.option("--statistic", default="mean", metavar="mean|median", show_default=True)
@click.option("--level", default="0.05", metavar="P", show_default=True, help="Of a false claim.")
@options.against
@click.option(
    "--top", default=30, type=click.IntRange(1), metavar="N", help="Rows to print. [default: 30]"
)
@options.as_json
@options.out("Also draw curves, sensitivity and a heat map: .png, .svg or .pdf.", required=False)
@click.option("--axes", metavar="X[,Y]", help="The swept names to draw the result against.")
@options.overwrite
def command(sources: tuple[str, ...], top: int, as_json: bool, **given: Any) -> None:
    """Rank settings, and test their differences.

    Give the folder of a sweep, or trace files. Files that differ only in seed are pooled.
    """
    comparison = fastac.compare(*sources, **given)
    click.echo(json.dumps(comparison.to_dict(), indent=2) if as_json else comparison.text(top))
