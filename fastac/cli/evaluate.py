import json
from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("evaluate")
@click.argument("source", metavar="FILE")
@click.option("--episodes", metavar="N", help="For each policy. [default: about 10,000 in all]")
@click.option("--time-limit", metavar="N", help="Cut episodes after N steps. [default: the run's]")
@click.option("--seed", default="0", metavar="S", show_default=True)
@options.own_model
@options.own_learner
@options.same_code
@click.option(
    "--policy",
    metavar="ACTIONS",
    help="Play this policy, and take FILE for a model: a CSV file, an action for each state "
    "with commas, or one for all.",
)
@options.discount
@options.average
@options.assignments
@options.threads
@options.backend
@options.as_json
def command(as_json: bool, **given: Any) -> None:
    """Play a trace's final policies, frozen, and say what they earn."""
    with options.progress_bar("episodes") as progress:
        found = fastac.evaluate(**given, progress=progress)
    click.echo(json.dumps(found.as_json()) if as_json else found)
