"""How much of the optimal value each learner's default settings lose, as a Markdown table.

    python scripts/defaults_trial.py --discount 0.9 riverswim garnet my-model.csv
    python scripts/defaults_trial.py engines dam offers dice markdown
    python scripts/defaults_trial.py --average data/gosavi-timed.csv admission

A cell is the median replica's loss in percent: its greedy policy's exact value, averaged over the
start distribution. In brackets is the worst such median when the rewards are scaled by 1e6 or
1e-6 or, if the model never terminates, shifted by ±1,000. Each is scored on the original rewards.
"""

import dataclasses
from pathlib import Path

import click
import numpy as np
from problems import fresh_tables, tables

import fastac
from fastac.analysis.exact import optimum, policy_values
from fastac.language.parameters import changed
from fastac.learners.roster import BUILT_IN
from fastac.models import catalog
from fastac.models.task import Task


def variants(model, discount):
    """The model, then copies with other rewards and the same optimal policy."""
    yield model
    if not isinstance(model, fastac.Tabular):
        return
    mdp = model.mdp
    rewards = mdp.rewards(discount)
    others = [rewards * 1e6, rewards * 1e-6]
    if not mdp.terminal.any() and mdp.time is None:
        others += [rewards + 1000, rewards - 1000]
    for reward in others:
        yield dataclasses.replace(mdp, reward=reward, reward_rate=None)


def cell(task, learner, **options):
    mdp, discount = task.mdp, task.discount
    solution, start = optimum(mdp, discount), mdp.start * mdp.available.any(axis=1)
    weights = start[start > 0] / start.sum()
    best = solution.gain if task.average else solution.value[start > 0] @ weights
    options |= {"average": True} if task.average else {"discount": discount}
    losses, gain_errors = [], []
    for variant in variants(task.model, discount):
        trace = fastac.run(variant, learner, record="none", **options)
        preferences = trace.final("w" if learner == "eligibility" else "H")
        policies = preferences.reshape(-1, *mdp.shape).argmax(axis=2)
        values = policy_values(mdp, discount, policies)[:, start > 0] @ weights
        losses.append(abs(np.median(values) / best - 1) * 100)
        if task.average:
            gain_errors.append(np.median(abs(trace["rho"][-1] / best - 1)) * 100)
    text = f"{losses[0]:.2f}" + (f" ({max(losses[1:]):.2f})" if losses[1:] else "")
    return text + (f", ρ {gain_errors[0]:.2f}" if gain_errors else "")


@click.command(help=__doc__)
@click.argument("models", nargs=-1, required=True)
@click.option("--learner", "learners", multiple=True, type=click.Choice(list(BUILT_IN)))
@click.option("--discount", type=float)
@click.option("--average", is_flag=True)
@click.option("--set", "changes", multiple=True, help="A parameter of the model.")
@click.option("--steps", default="5e6", show_default=True)
@click.option("--replicas", default=8, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(models, learners, discount, average, changes, **options):
    learners = learners or ("bounded", "classical", "q-learning", "sarsa")
    print(f"| model | discount | {' | '.join(learners)} |")
    print("| --- " * (len(learners) + 2) + "|")
    written = vars(tables) | vars(fresh_tables)
    for source in models:
        model = catalog.find(written[source]() if source in written else source)
        task = Task.of(changed(model, dict(x.split("=") for x in changes)), discount, average)
        cells = [cell(task, learner, **options) for learner in learners]
        shown = "average" if task.average else f"{task.discount:g}"
        print(f"| {Path(source).name} | {shown} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
