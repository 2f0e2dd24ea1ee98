"""Options and displays that several commands share."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import click

import fastac
from fastac.errors import InputError


def _parsed(context: click.Context, option: Any, given: tuple[str, ...]) -> dict[str, str]:
    for item in given:
        if "=" not in item:
            raise InputError(f'{option.opts[0]} takes NAME=VALUE, not "{item}".')
    return {name.strip(): value.strip() for name, _, value in (i.partition("=") for i in given)}


def _pairs(name: str, meaning: str) -> Any:
    return click.option(
        name, multiple=True, metavar="NAME=VALUE", callback=_parsed, help=f"{meaning} Repeatable."
    )


discount = click.option(
    "--discount", metavar="G", help="From 0 to 1, per unit time. 1 is the total reward."
)
horizon = click.option("--horizon", metavar="N", help="End each episode after N periods.")
average = click.option("--average", is_flag=True, help="Use the long-run average reward.")
against = _pairs("--against", "Compare with this setting, not the best.")
at = _pairs("--at", "Draw a policy with this coordinate at this value.")
seed = click.option("--seed", default="0", metavar="S", show_default=True)
threads = click.option("--threads", metavar="T", help="[default: one for each core]")
backend = click.option(
    "--backend",
    type=click.Choice(["cpu", "cuda", "python"]),
    default="cpu",
    help="cuda runs on an NVIDIA GPU. python runs uncompiled, for print and breakpoint.",
)
same_code = click.option(
    "--same-code", is_flag=True, help="Take your word that it has not changed."
)
play = click.option(
    "--play/--no-play",
    default=True,
    help="End by trying out the learned policies, if the model is a simulator or has a rule. "
    "[default: play]",
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _if_given(context: click.Context, option: Any, value: Any) -> None:
    if value not in (None, ()):
        context.params[option.name] = ",".join(value) if option.multiple else value


def assignments(command: Any) -> Any:
    """What changes a model, or says how to read it."""
    for name, metavar, meaning in (
        ("--columns", "NAMES", "A model file's columns in order, or NAME=HEADING, with commas."),
        ("--rewards", "FILE", "A second file, with the reward of a state, pair or transition."),
    ):
        given = click.option(
            name,
            metavar=metavar,
            help=meaning,
            multiple=name == "--columns",
            expose_value=False,
            callback=_if_given,
        )
        command = given(command)
    return _pairs("--set", "Change a parameter that `fastac list` shows.")(command)


def own_code(command: Any) -> Any:
    """A trace holds no code, so the user gives it again."""
    model = click.option("--model", metavar="FILE.py:NAME", help="Your own model, again.")
    learner = click.option("--learner", metavar="FILE.py:NAME", help="Your own learner, again.")
    return model(learner(same_code(command)))


_MEASURES = (
    "a name, an array, an entry as J[2], FILE.py:NAME, area(M), first_within(M,EPS) or rate(M)"
)
measure = click.option(
    "--measure",
    metavar="M",
    help=f"What to rank by: {_MEASURES}. "
    "[default: the study's, the loss, or the frozen policy's result]",
)
measures = click.option("--measure", multiple=True, metavar="M", help=f"Repeatable: {_MEASURES}.")
statistic = click.option("--statistic", default="mean", metavar="mean|median", show_default=True)
table = click.option(
    "--table", type=click.Choice(["markdown", "latex"]), help="Print the table in this form."
)


def look(command: Any) -> Any:
    """What may be set of a figure."""
    each = [
        click.option("--size", metavar="W,H", help="Of the figure, in inches."),
        click.option("--font-size", metavar="POINTS", help="Of its labels. [default: 10]"),
        click.option("--title", metavar="TEXT"),
        *(click.option(f"--{axis}label", metavar="TEXT") for axis in "xy"),
        *(click.option(f"--{axis}scale", metavar="linear|log") for axis in "xy"),
        *(click.option(f"--{axis}lim", metavar="LOW,HIGH") for axis in "xy"),
        click.option(
            "--label",
            "labels",
            multiple=True,
            metavar="OLD=NEW",
            callback=lambda *given: _parsed(*given) or None,
            help="Replace these words in the figure. Repeatable.",
        ),
    ]
    for option in reversed(each):
        command = option(command)
    return command


def written(found: Any, table: str | None) -> Any:
    """The method that gives a table in this form."""
    return {None: found.text, "markdown": found.to_markdown, "latex": found.to_latex}[table]


def with_horizon(given: dict[str, Any]) -> dict[str, Any]:
    """--horizon is always fastac's, even where --set horizon=N is a model's."""
    if (periods := given.pop("horizon")) is not None:
        given["set"] |= {"task.horizon": periods}
    return given


def out(meaning: str, required: bool = True) -> Any:
    return click.option("-o", "--out", metavar="PATH", required=required, help=meaning)


@contextlib.contextmanager
def progress_bar(unit: str = "steps") -> Iterator[Callable[[int, int], None]]:
    """A bar on stderr, and the function that moves it. It appears when first moved."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(bar_width=30),
        progress.TaskProgressColumn(),
        progress.TextColumn(f"{unit}: {{task.completed:,}}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=False,
    )

    def move(done: int, total: int) -> None:
        if not bar.task_ids:
            bar.add_task("", total=total, completed=done)
            bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)

    try:
        yield move
    finally:
        if bar.task_ids:
            with contextlib.suppress(OSError):  # the terminal may be gone, or the log's disk full
                bar.stop()


def summarise(trace: Any) -> None:
    """A run that is done has succeeded, even if it cannot be judged."""
    try:
        click.echo(fastac.inspect(trace, short=True))
    except InputError as error:
        click.echo(f"{trace}\nNo summary: {error}")
