import click

import fastac


@click.command("list")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """Show the models, learners, parameters and defaults."""
    click.echo(fastac.list(name))
