from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("policy")
@click.argument("trace", metavar="FILE")
@click.option("--replica", default="0", metavar="R", show_default=True, help="Counted from 0.")
@options.own_model
@options.own_learner
@options.out("The CSV file.")
@options.overwrite
def command(out: str, overwrite: bool, **given: Any) -> None:
    """Write one replica's final policy as a table."""
    fastac.policy(**given).to_csv(out, overwrite)
