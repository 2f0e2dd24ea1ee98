from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("resume")
@click.argument("path", metavar="FILE")
@click.option("--steps", metavar="TOTAL", help="Extend the run to this many steps in all.")
@options.own_model
@options.own_learner
@options.same_code
@options.threads
@options.backend
def command(path: str, **given: Any) -> None:
    """Finish a stopped run, or extend one."""
    before = fastac.open(path)
    with options.progress_bar() as progress:
        trace = fastac.resume(path, **given, progress=progress)
    if before.complete and trace.steps == before.steps:
        click.echo(f"{path} is finished, at {trace.steps:,} steps. Extend it with --steps TOTAL.")
    else:
        options.summarise(trace)
