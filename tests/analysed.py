"""Runs that the tests of inspect, plot, report and export share, on as few kernels as will do."""

import functools
import itertools
import shlex

import numpy as np
from click.testing import CliRunner

import fastac
from fastac.analysis.learning_run import LearningRun
from fastac.cli import cli
from fastac.reports.panels import maps, panels

HOSTILE = ["<script>alert(1)</script>", "$\\frac{a$ & b", "_hidden", '=1+1,"é"\n']
"""State labels that HTML, Matplotlib and spreadsheets would each like to interpret."""


def run(model, learner=None, **options):
    return fastac.run(model, learner, **{"replicas": 32, "threads": 1, "steps": 10_000} | options)


def paper(model="gosavi-2", learner=None, **options):
    return run(model, learner, preset="paper", **options)


case_2 = functools.cache(paper)


@functools.cache
def runaway():
    """Some replicas overflow, and some do not."""
    return run("lqr", steps=2000, actor_step=1e306)


def labelled(**options):
    """The last state has no action "-x", and "end" has none at all."""
    rows = [(s, a, t, 0.5, s - a + 0.1) for s in range(4) for a in range(2) for t in (s, s + 1)]
    state, action, next_state, probability, reward = zip(*rows[:-2], strict=True)
    mdp = fastac.FiniteMDP.from_transitions(
        [*HOSTILE, "end"],
        ["@go", "-x"],
        state=state,
        action=action,
        next_state=next_state,
        probability=probability,
        reward=reward,
    )
    return run(mdp, **{"discount": 0.9, "replicas": 3, "steps": 300} | options)


def kinds(trace):
    """Every plot that it has the data for."""
    opened = LearningRun(trace)
    return [*maps(opened, is_asked=True), *panels(opened)]


def tables(mdp, discount):
    """Dense discounted P[state, action, next] and R[state, action], written out plainly."""
    states, actions = mdp.shape
    P, R = np.zeros((states, actions, states)), np.zeros((states, actions))
    for s, a in itertools.product(range(states), range(actions)):
        for k in range(*mdp.first[s * actions + a :][:2]):
            time = 1 if mdp.time is None else mdp.time[k]
            R[s, a] += mdp.probability[k] * mdp.reward[k]
            P[s, a, mdp.next_state[k]] += mdp.probability[k] * discount**time * ~mdp.terminal[k]
    return P, R


def value_of(policy, P, R):
    every = np.arange(len(policy))
    return np.linalg.solve(np.eye(len(policy)) - P[every, policy], R[every, policy])


def fastac_(line):
    return CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)
