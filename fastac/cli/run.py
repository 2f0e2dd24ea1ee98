from typing import Any

import click

import fastac
from fastac.cli import options


@click.command("run")
@click.argument("model")
@click.option("--learner", metavar="NAME", help="[default: bounded, or eligibility if continuous]")
@click.option("--steps", default="1e6", metavar="N", show_default=True, help="For each replica.")
@click.option("--replicas", default="16", metavar="R", show_default=True, help="Independent runs.")
@click.option("--seed", default="0", metavar="S", show_default=True)
@options.discount
@options.average
@click.option("--preset", metavar="paper", help="Use the learner's printed settings.")
@options.assignments
@click.option("--every", metavar="N", help="Record each N-th step. [default: log-spaced]")
@click.option("--per-decade", metavar="N", help="Record N log-spaced rows a decade.")
@click.option("--record", metavar="NAMES", help="The large arrays to record, as J,visits or none.")
@click.option("--record-states", metavar="LABELS", help="Record them for these states only.")
@click.option("--record-replicas", metavar="N", help="Record them for the first N replicas only.")
@click.option("--float32", is_flag=True, help="Store them in single precision.")
@options.threads
@options.backend
@options.out("The trace file. Without it, only the summary is kept.", required=False)
@options.overwrite
def command(**given: Any) -> None:
    """Run a learner on a model.

    MODEL is a built-in (see `fastac list`), a model file, gym:ID or FILE.py:NAME.
    """
    with options.progress_bar() as progress:
        trace = fastac.run(**given, progress=progress)
    options.summarise(trace)
