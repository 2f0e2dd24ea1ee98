from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("sweep")
@click.argument("study", metavar="STUDY.toml")
@options.out("The folder for the traces and their index.", required=False)
@click.option("--dry-run", is_flag=True, help="Check it, and give the runs and the disk space.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@options.threads
@options.backend
@click.option("--overwrite", is_flag=True, help="Run again where a file is damaged or foreign.")
def command(**given: Any) -> None:
    """Run every setting of a study.

    Run it again to finish what is missing.
    """
    with options.progress_bar() as progress:
        result = fastac.sweep(**given, progress=progress)
    click.echo(repr(result))
