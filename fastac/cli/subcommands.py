"""Each command parses its options, calls the function of its name in `fastac`, and prints.

They stand in the order of use, which the help keeps.
"""

import json
from typing import Any

import click

import fastac
from fastac.cli import options, simulating
from fastac.files import Destination, expanded, size_text


@click.command("run")
@click.argument("model")
@click.option("--learner", metavar="NAME", help="[default: bounded, or neural on a large space]")
@click.option("--steps", default="1e6", metavar="N", show_default=True, help="For each replica.")
@click.option("--replicas", default="16", metavar="R", show_default=True, help="Independent runs.")
@options.seed
@options.discount
@options.average
@options.horizon
@click.option("--preset", metavar="paper", help="Use the learner's printed settings.")
@click.option("--start-from", metavar="FILE", help="Begin with the iterates of this trace.")
@options.assignments
@click.option("--every", metavar="N", help="Record each N-th step. [default: log-spaced]")
@click.option("--per-decade", metavar="N", help="Record N log-spaced rows a decade.")
@click.option("--record", metavar="NAMES", help="The large arrays to record, as J,visits or none.")
@click.option("--record-states", metavar="LABELS", help="Record them for these states only.")
@click.option("--record-replicas", metavar="N", help="Record them for the first N replicas only.")
@click.option("--float32", is_flag=True, help="Store them in single precision.")
@options.threads
@options.backend
@options.play
@options.out("The trace file. Without it, only the summary is kept.", required=False)
@options.overwrite
def run(**given: Any) -> None:
    """Run a learner on a model.

    MODEL is a built-in (see `fastac list`), a model file, gym:ID or FILE.py:NAME.
    """
    with options.progress_bar() as progress:
        trace = fastac.run(**options.with_horizon(given), progress=progress)
    options.summarise(trace)


simulate, watch = simulating.simulate, simulating.watch


@click.command("resume")
@click.argument("path", metavar="FILE")
@click.option("--steps", metavar="TOTAL", help="Extend the run to this many steps in all.")
@options.own_code
@click.option("--policy", metavar="FILE.py:NAME", help="A simulation's own rule, again.")
@options.threads
@options.backend
@options.play
def resume(path: str, **given: Any) -> None:
    """Finish a stopped run or simulation, or extend a run."""
    before = fastac.open(path)
    with options.progress_bar("time" if before.is_simulation else "steps") as progress:
        trace = fastac.resume(path, **given, progress=progress)
    if not before.is_simulation and before.complete and trace.steps == before.steps:
        click.echo(f"{path} is finished, at {trace.steps:,} steps. Extend it with --steps TOTAL.")
    else:
        options.summarise(trace)


@click.command("inspect")
@click.argument("path", metavar="FILE")
@options.own_code
@options.as_json
def inspect(path: str, as_json: bool, **given: Any) -> None:
    """Say whether a run is bounded and converges.

    FILE may be finished, still running or killed.
    """
    found = fastac.inspect(path, **given)
    click.echo(json.dumps(found.as_json(), allow_nan=False) if as_json else found)


@click.command("plot")
@click.argument("trace", metavar="FILE")
@options.out("The figure: .png, .svg or .pdf.")
@click.option("--kind", metavar="NAMES", help="Panels, as J,error,peaks. [default: an overview]")
@options.measures
@click.option("--states", metavar="LABELS", help="The states whose entries to draw.")
@click.option("--axes", metavar="X[,Y]", help="The coordinates to draw a policy along.")
@options.at
@click.option("--replica", metavar="R", help="Whose policy to draw. [default: the first]")
@options.look
@options.own_code
@options.overwrite
def plot(**given: Any) -> None:
    """Draw a run's policy, iterates, errors and peaks.

    The kinds are policy, policy_values, each recorded table (J, H, w), values, error, peaks,
    optimal, loss, ode, spread, eigenvalues, rho, w1, sigma, reward_rate, episode_length,
    episode_return, episodes and returns_by_episode, where the trace has the data.
    """
    fastac.plot(**given)
    click.echo(f"Wrote {given['out']}.")


@click.command("report")
@click.argument("trace", metavar="FILE")
@options.out("The HTML page.")
@options.own_code
@options.overwrite
def report(**given: Any) -> None:
    """Put a run's findings, figures and settings on one page."""
    fastac.report(**given)
    click.echo(f"Wrote {given['out']}.")


@click.command("export")
@click.argument("trace", metavar="FILE")
@options.out("The table: .csv or .npz.")
@click.option("--arrays", metavar="NAMES", help="Which arrays, as J,peak_H. [default: all]")
@options.measures
@click.option("--rows", metavar="N", help="At most N log-spaced steps; 1 is the last alone.")
@options.overwrite
def export(**given: Any) -> None:
    """Write a run's history as tidy CSV or as NPZ."""
    path = fastac.export(**given)
    click.echo(f"Wrote {given['out']}, {size_text(path.stat().st_size)}.")


@click.command("solve")
@click.argument("model")
@options.discount
@options.average
@options.horizon
@options.assignments
@click.option(
    "--policy",
    metavar="ACTIONS",
    help="Evaluate this policy: a CSV file, an action for each state with commas, or one for "
    "all. For lqr: W1,SIGMA.",
)
@options.as_json
def solve(as_json: bool, **given: Any) -> None:
    """Give a model's exact optimum, or the value of a policy."""
    solved = fastac.solve(**options.with_horizon(given))
    click.echo(json.dumps(solved.as_json()) if as_json else solved)


@click.command("evaluate")
@click.argument("source", metavar="FILE")
@click.option("--episodes", metavar="N", help="For each policy. [default: about 10,000 in all]")
@click.option("--time-limit", metavar="N", help="Cut episodes after N steps. [default: the run's]")
@options.seed
@options.own_code
@click.option(
    "--policy",
    metavar="ACTIONS",
    help="Play this policy, and take FILE for a model: the name of one of its rules, random, "
    "a rule as FILE.py:NAME, a CSV file, an action for each state with commas, or one "
    "for all.",
)
@options.discount
@options.average
@options.horizon
@options.assignments
@options.threads
@options.backend
@options.as_json
def evaluate(as_json: bool, **given: Any) -> None:
    """Play a trace's final policies, frozen, and say what they earn."""
    with options.progress_bar("episodes") as progress:
        found = fastac.evaluate(**options.with_horizon(given), progress=progress)
    click.echo(json.dumps(found.as_json()) if as_json else found)


@click.command("policy")
@click.argument("trace", metavar="FILE")
@click.option(
    "--replica", default="0", metavar="R|best", show_default=True, help="Counted from 0, or best."
)
@click.option("--episodes", metavar="N", help="To choose the best by, for each replica.")
@options.seed
@options.own_code
@options.out("The CSV file.")
@options.overwrite
def policy(out: str, overwrite: bool, **given: Any) -> None:
    """Write one replica's final policy as a table."""
    Destination(out, overwrite).check()  # before the replicas are played
    with options.progress_bar("episodes") as progress:
        found = fastac.policy(**given, progress=progress)
    found.to_csv(out, overwrite)
    if found.best:
        click.echo(found.best)


@click.command("compress")
@click.argument("path", metavar="FILE")
@options.out("The compressed copy.")
@options.overwrite
def compress(path: str, out: str, overwrite: bool) -> None:
    """Make a compressed copy of a finished trace."""
    fastac.compress(path, out, overwrite=overwrite)
    click.echo(f"Wrote {out}, {size_text(expanded(out).stat().st_size)}.")


@click.command("sweep")
@click.argument("study", metavar="STUDY.toml")
@options.out("The folder for the traces and their index.", required=False)
@click.option("--dry-run", is_flag=True, help="Check it, and give the runs and the disk space.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@options.threads
@options.backend
@click.option(
    "--overwrite", is_flag=True, help="Run again where a file is damaged or has other settings."
)
def sweep(**given: Any) -> None:
    """Run every setting of a study.

    Run it again to finish what is missing.
    """
    with options.progress_bar() as progress:
        result = fastac.sweep(**given, progress=progress)
    click.echo(repr(result))


@click.command("compare")
@click.argument("sources", metavar="DIR_OR_FILES...", nargs=-1, required=True)
@options.measure
@click.option(
    "--better", metavar="higher|lower", help="For a measure with no direction of its own."
)
@options.statistic
@click.option(
    "--level",
    default="0.05",
    metavar="P",
    show_default=True,
    help="The most that the chance of any false claim may be.",
)
@options.against
@click.option(
    "--top", default=30, type=click.IntRange(1), metavar="N", help="Rows to print. [default: 30]"
)
@options.as_json
@options.table
@options.out("Also draw curves, sensitivity and a heat map: .png, .svg or .pdf.", required=False)
@click.option("--axes", metavar="X[,Y]", help="The swept names to draw the result against.")
@click.option(
    "--kind", metavar="NAMES", help="Panels, among curves,sensitivity,heat. [default: all]"
)
@options.look
@click.option(
    "--model", multiple=True, metavar="FILE.py:NAME", help="Your own model, again. Repeatable."
)
@click.option(
    "--learner", multiple=True, metavar="FILE.py:NAME", help="Your own learner, again. Repeatable."
)
@options.same_code
@options.overwrite
def compare(
    sources: tuple[str, ...], top: int, as_json: bool, table: str | None, **given: Any
) -> None:
    """Rank settings, and test their differences.

    Give the folder of a sweep, or trace files. Files that differ only in seed are pooled.
    """
    if as_json and table:
        raise fastac.InputError("give --json or --table, not both.")
    found = fastac.compare(*sources, **given)
    click.echo(
        json.dumps(found.to_dict(), indent=2) if as_json else options.written(found, table)(top)
    )


@click.command("results")
@click.argument("sources", metavar="DIR_OR_FILES...", nargs=-1, required=True)
@options.measures
@options.statistic
@options.table
def results(
    sources: tuple[str, ...], measure: tuple[str, ...], statistic: str, table: str | None
) -> None:
    """Tabulate measures, with a row for each setting."""
    click.echo(options.written(fastac.results(*sources), table)(*measure, statistic=statistic))


@click.command("reproduce")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.out("The folder for traces, figures and claims. Without it, only print.", required=False)
@options.seed
@click.option("--format", default="png", metavar="png|svg|pdf", help="Of figures. [default: png]")
@options.as_json
@options.threads
@options.overwrite
def reproduce(as_json: bool, **given: Any) -> None:
    """Rerun the papers, and judge their claims.

    A NAME is an experiment, or a paper for all of its own. The default is all of them.

    \b
    gosavi  table-1 figure-2 exploration q-learning growth classical linear
    kimura  figures-4-8 figure-9 td-lambda equation-5 figure-11
    sutton  baird w-2w random-walk cliff

    The exit status is 1 if a result leaves its reference range, not if a paper's claim fails.
    """
    with options.progress_bar("runs") as progress:
        found = fastac.reproduce(**given, progress=progress)
    click.echo(json.dumps(found.records(), indent=2) if as_json else repr(found))
    found.check()


@click.command("list")
@click.argument("name", required=False)
def listing(name: str | None) -> None:
    """Show the models, learners, parameters and defaults."""
    click.echo(fastac.list(name))
