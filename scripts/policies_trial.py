"""How good a policy `fastac run` finds with default settings, as a Markdown table.

    python scripts/policies_trial.py tuning control
    python scripts/policies_trial.py average.Battery --set width=64

Each name is a module of scripts/problems/, or one model in it. Where a simulator's outcomes can be
followed, its policies are valued exactly, and a cell is the loss in percent of the optimum.
Otherwise they are played; with no optimum, a cell is then the mean return of an episode.
"""

import dataclasses
import functools
import importlib
import inspect

import click
import numpy as np

import fastac
from fastac.analysis.exact import optimum, policy_values
from fastac.engine.following.tabulation import follow


def models(name):
    module, _, only = name.partition(".")
    members = vars(importlib.import_module(f"problems.{module}"))
    classes = [x for x in members.values() if inspect.isclass(x) and issubclass(x, fastac.Model)]
    chains = [getattr(cls, "chain", None) for cls in classes]
    return [members[only]] if only else [cls for cls in classes if cls not in chains]


@functools.cache
def solved(cls):
    """The model's table, whose states are their positions, and its optimal value; or None."""
    model = getattr(cls, "chain", cls)()
    if isinstance(model, fastac.EventModel) or isinstance(model.states, fastac.Box):
        return None
    found = follow(task := fastac.Task.of(model))
    mdp, discount = dataclasses.replace(found.mdp, states=found.positions), task.discount
    solution = optimum(mdp, discount)
    return mdp, discount, solution.gain if model.default_average else solution.value @ mdp.start


def values(cls, trace):
    """Of each replica's policy, under the model's criterion if there is an optimum to compare."""
    if not solved(cls):
        episodes = 1000 if cls.default_time_limit else 10_000
        return fastac.evaluate(trace, model=cls, episodes=episodes).episode_return.by_replica
    if hasattr(cls, "chain"):
        return fastac.evaluate(trace, model=cls, episodes=100).average_reward.by_replica
    mdp, discount, _ = solved(cls)
    policies = (fastac.policy(trace, replica=r, model=cls) for r in range(trace.replicas))
    tables = np.array([policy.positions[mdp.states] for policy in policies]).clip(0)
    return policy_values(mdp, discount, tables)[:, mdp.start > 0] @ mdp.start[mdp.start > 0]


def row(cls, learner, **options):
    trace = fastac.run(cls, learner, record="none", **options)
    found = values(cls, trace)
    cells = "", f"{np.median(found):.5g}", f"{found.min():.5g}"
    if solved(cls):
        losses = 100 * ((best := solved(cls)[2]) - found) / abs(best)
        cells = f"{best:.6g}", f"{np.median(losses):.2f}%", f"{losses.max():.2f}%"
    return f"| {cls.__name__} | {trace.settings['learner']['name']} | {' | '.join(cells)} |"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True)
@click.option("--learner")
@click.option("--set", "changes", multiple=True)
@click.option("--steps", default="5e6", show_default=True)
@click.option("--replicas", default=8, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(names, learner, changes, **options):
    print("| problem | learner | optimum | median replica | worst replica |")
    print("| --- " * 5 + "|")
    changes = dict(change.split("=", 1) for change in changes)
    for name in names:
        for cls in models(name):
            print(row(cls, learner, set=changes, **options), flush=True)


if __name__ == "__main__":
    main()
