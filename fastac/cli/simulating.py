"""The commands that run a model under a fixed policy."""

import json
import warnings
from pathlib import Path
from typing import Any

import click

import fastac
from fastac.cli import options
from fastac.errors import InputError, RunError
from fastac.files import Destination, spare

_FIGURES = ".png", ".svg", ".pdf"
_policy = click.option(
    "--policy",
    metavar="POLICY",
    help="One of the model's rules, random, a rule as FILE.py:NAME, a table as in evaluate, or a "
    "learner's trace: FILE.h5, FILE.h5:REPLICA or FILE.h5:best.",
)


def _check(path: str | None, suffixes: tuple[str, ...], overwrite: bool, given: Any) -> None:
    """Before the work, which may be long."""
    if path is not None:
        if Path(path).suffix.lower() not in suffixes:
            raise InputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}.")
        spare(path, *(given[name] for name in ("source", "policy", "model", "learner")))
        Destination(path, overwrite).check()


@click.command("simulate")
@click.argument("source", metavar="MODEL")
@_policy
@click.option("--until", metavar="T", help="The simulated time to run to.")
@click.option(
    "--warm-up", default="0", metavar="T", show_default=True, help="Statistics begin here."
)
@click.option("--replicas", default="16", metavar="R", show_default=True, help="Independent runs.")
@options.seed
@options.assignments
@options.own_code
@options.threads
@options.backend
@options.as_json
@options.out("The trace file, from which `fastac resume` can finish it.", required=False)
@click.option("--plot", metavar="PATH", help="Also draw the statistics: .png, .svg or .pdf.")
@click.option("--report", metavar="PATH", help="Also write an HTML page.")
@options.overwrite
def simulate(as_json: bool, plot: str | None, report: str | None, **given: Any) -> None:
    """Simulate a model under a fixed policy, or none.

    MODEL is as for `run`, or a learner's trace, for its model under its policies.
    """
    _check(plot, _FIGURES, given["overwrite"], given)
    _check(report, (".html", ".htm"), given["overwrite"], given)
    with options.progress_bar("time") as progress, warnings.catch_warnings():
        if not as_json:  # the table says it
            warnings.simplefilter("ignore", fastac.UnsettledWarning)
        found = fastac.simulate(**given, progress=progress)
    click.echo(json.dumps(found.as_json(), allow_nan=False) if as_json else repr(found))
    for write, path in ((fastac.plot, plot), (fastac.report, report)) if plot or report else ():
        if path is not None:
            write(found.trace, path, overwrite=given["overwrite"])


@click.command("watch")
@click.argument("source", metavar="MODEL")
@_policy
@click.option("--replica", default="0", metavar="R", show_default=True, help="Counted from 0.")
@click.option("--since", default="0", metavar="T", show_default=True, help="The time to begin at.")
@click.option("--until", metavar="T", help="The time to end at.")
@click.option("--rows", metavar="N", help="The most to keep. [default: 50; 10,000 with --until]")
@click.option("--seed", metavar="S", help="[default: 0]")
@click.option("--warm-up", metavar="T", help="The simulation's, if the model reads its statistics.")
@options.assignments
@options.own_code
@options.out("A table (.csv) or a plot (.png, .svg or .pdf), in place of the text.", required=False)
@options.overwrite
def watch(out: str | None, overwrite: bool, **given: Any) -> None:
    """Show one replica's events, states, actions and rewards.

    MODEL is as for `simulate`, or the trace of a simulation.
    """
    _check(out, (".csv", *_FIGURES), overwrite, given)
    log = fastac.watch(**given)
    failure, log.failure = log.failure, None
    if out is None:
        click.echo(repr(log))
    else:
        (log.to_csv if out.lower().endswith(".csv") else log.plot)(out, overwrite)
        click.echo("\n".join([f"Wrote {out}.", *log.remarks()]))
    if failure:
        raise RunError(failure)
