"""The `fastac` command. Its modules load no numerical package, so that help is instant."""

import gc
import io
import signal
import sys
import warnings
from typing import Any

import click

from fastac import __version__
from fastac.cli import subcommands
from fastac.errors import InputError, RunError

COMMANDS = [found for found in vars(subcommands).values() if isinstance(found, click.Command)]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> Any:
        return list(self.commands)  # in the order of use, not of the alphabet

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_: click.echo(f"Note: {message}", err=True)
                return super().invoke(ctx)
        except InputError as error:
            message, status = f"Error: {error}", 2
        except BrokenPipeError:
            raise  # click ends quietly
        except (RunError, OSError) as error:
            message, status = f"Error: {error}", 1
        except MemoryError:
            message, status = "Error: out of memory. Ask for fewer replicas or a smaller model.", 1
        except KeyboardInterrupt as stopped:
            message, status = str(stopped) or "Interrupted.", 130
        click.echo(message, err=True)
        sys.exit(status)


@click.group(
    cls=_Commands, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="fastac")
def cli() -> None:
    """Fast actor-critic simulation, with iterate histories streamed to HDF5."""


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects, and no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so no draft or lock is left
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="fastac")
    finally:
        gc.freeze()  # collecting so many objects at exit would take up to a tenth of a second
