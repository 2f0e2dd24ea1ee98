import json
from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("reproduce")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.out("The folder for traces, figures and claims. Without it, only print.", required=False)
@click.option("--seed", default="0", metavar="S", show_default=True)
@click.option("--format", default="png", metavar="png|svg|pdf", help="Of figures. [default: png]")
@options.as_json
@options.threads
@options.overwrite
def command(as_json: bool, **given: Any) -> None:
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
