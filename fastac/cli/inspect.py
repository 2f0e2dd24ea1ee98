import json

import click

import fastac
from fastac.cli import options


@click.command("inspect")
@click.argument("path", metavar="FILE")
@options.as_json
def command(path: str, as_json: bool) -> None:
    """Say whether a run is bounded and converges.

    FILE may be finished, still running or killed.
    """
    found = fastac.inspect(path)
    click.echo(json.dumps(found.as_json(), allow_nan=False) if as_json else found)
