import click

import fastac
from fastac.cli import options


@click.command("compress")
@click.argument("path", metavar="FILE")
@options.out("The compressed copy.")
@options.overwrite
def command(path: str, out: str, overwrite: bool) -> None:
    """Make a compressed copy of a finished trace."""
    from fastac.files import size_text

    copy = fastac.compress(path, out, overwrite=overwrite)
    click.echo(f"Wrote {out}, {size_text(copy.path.stat().st_size)}.")
