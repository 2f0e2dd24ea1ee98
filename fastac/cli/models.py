"""The commands that need no run."""

import json

import click

import fastac
from fastac.cli import options
from fastac.language.parameters import changed


@click.command("solve")
@click.argument("model")
@options.discount
@options.average
@options.assignments
@click.option(
    "--policy",
    metavar="ACTIONS",
    help="Evaluate this policy: an action for each state, with commas, or one for all. "
    "For lqr: W1,SIGMA.",
)
@options.as_json
def solve(
    model: str,
    discount: str | None,
    average: bool,
    set: dict[str, str],
    policy: str | None,
    as_json: bool,
) -> None:
    """Give a model's exact optimum, or the value of a policy."""
    from fastac.models.catalog import find

    # Applied here, so that `--set policy=1` is an unknown parameter and not a second --policy.
    problem = changed(find(model), set)
    solved = fastac.solve(problem, discount=discount, average=average, policy=policy)
    click.echo(json.dumps(solved.as_json()) if as_json else solved)


@click.command("list")
@click.argument("name", required=False)
def listing(name: str | None) -> None:
    """Show the models, learners, parameters and defaults."""
    click.echo(fastac.list(name))
