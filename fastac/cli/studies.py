"""The commands that judge many runs."""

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
def compare(sources: tuple[str, ...], top: int, as_json: bool, **given: Any) -> None:
    """Rank settings, and test their differences.

    Give the folder of a sweep, or trace files. Files that differ only in seed are pooled.
    """
    comparison = fastac.compare(*sources, **given)
    click.echo(json.dumps(comparison.to_dict(), indent=2) if as_json else comparison.text(top))


@click.command("reproduce")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.out("The folder for traces, figures and claims. Without it, only print.", required=False)
@click.option("--seed", default="0", metavar="S", show_default=True)
@click.option("--format", default="png", metavar="png|svg|pdf", help="Of figures. [default: png]")
@options.as_json
@options.threads
@options.overwrite
def reproduce(as_json: bool, **given: Any) -> None:
    """Rerun both papers, and judge their claims.

    A NAME is an experiment, or a paper for all of its own. The default is all of them.

    \b
    gosavi  table-1 figure-2 exploration q-learning growth classical
    kimura  figures-4-8 figure-9 td-lambda equation-5 figure-11

    The exit status is 1 if a result leaves its reference range, not if a paper's claim fails.
    """
    with options.progress_bar("runs") as progress:
        found = fastac.reproduce(**given, progress=progress)
    click.echo(json.dumps(found.records(), indent=2) if as_json else repr(found))
    found.check()
