"""Comparing a run with its plain twin, step for step, on the same random numbers."""

import math

import numpy as np
import twins

import fastac
from fastac.engine.settings import configure
from fastac.models.alias_cells import AliasCells

SEED = 7


def ragged_model(states=20, actions=5, timed=False, terminal=True):
    """Unavailable actions, terminal states, ties, and from 1 to 6 successors a pair."""
    rng, rows = np.random.default_rng(1), []
    for state in range(states - 2 * terminal):
        for action in rng.permutation(actions)[: 1 + state % actions]:
            chances = rng.dirichlet(np.ones(rng.integers(1, 7)))
            rows += [(state, action, rng.integers(states), p, rng.integers(-2, 3)) for p in chances]
    names = ("state", "action", "next_state", "probability", "reward")
    columns = dict(zip(names, np.transpose(rows), strict=True))
    time = rng.uniform(0.2, 3, len(rows)) if timed else None
    return fastac.FiniteMDP.from_transitions(states, actions, **columns, time=time, discount=0.9)


def finite_twin(task):
    """A twin that samples from the model's own alias cells. test_sampling.py checks those."""
    tables, (states, actions) = AliasCells(task.mdp, task.discount), task.mdp.shape

    def unpack(cell):
        outcomes = cell[1:2].view(np.uint32).tolist()
        rewards, times = cell[2:4].tolist() or [0, 0], cell[4:6].tolist() or [1, 1]
        both = zip(outcomes, rewards, times, strict=True)
        return cell[0], *((to % 2**31, reward, time, to >= 2**31) for to, reward, time in both)

    cells, width = (
        [unpack(cell) for cell in tables.cells.reshape(-1, tables.cells.shape[-1])],
        tables.width,
    )
    spans = [(pair * width, width) for pair in range(states * actions)]
    if tables.spans is not None:
        spans = zip(tables.spans[:, 0].view(int), tables.spans[:, 1].astype(int), strict=True)
    by_pair = {divmod(p, actions): cells[at : at + count] for p, (at, count) in enumerate(spans)}
    return twins.Finite(by_pair, [unpack(cell) for cell in tables.starts])


def follows(make_twin, model, learner, names, *, steps=1500, model_twin=None, atol=1e-9, **options):
    """Compare the last of five replicas with its twin at every step, peaks and episodes too."""
    options |= {"steps": steps, "replicas": 5, "seed": SEED, "keep_episodes": 50}
    trace = fastac.run(model, learner, every=1, threads=1, **options)
    task = configure(model, learner, **options).task
    twin = make_twin(task)
    rng, history, peaks = twins.Random(SEED, 4), {name: [] for name in names}, {}
    loop = (steps, task.discount, task.restart, task.time_limit, task.revisit)
    for _, lengths in twins.run(model_twin or finite_twin(task), twin, rng, *loop):
        for name in names:
            history[name].append(np.copy(getattr(twin, name)))
        history.setdefault("episodes", []).append(len(lengths))
    for name in set(names) & {"J", "H", "w"} if learner != "neural" else ():
        sizes = np.abs(np.nan_to_num(history[name], neginf=0)).reshape(steps + 1, -1)
        peaks[f"peak_{name}"] = np.maximum.accumulate(sizes.max(axis=1))
    for name, expected in (history | peaks).items():
        np.testing.assert_allclose(trace[name][:, 4], expected, 1e-9, atol, err_msg=name)
    assert trace.episode_length[:, 4].tolist() == [*lengths, *[0] * 50][:50]
    return trace


COUNTED = {
    "actor_step": lambda k, n, m, A: 1 / (1 + 0.5 * n),
    "critic_step": lambda k, n, m, A: 1 / (1 + 0.1 * m),
    "exploration": lambda k, n, m, A: (A - 1) / A / math.sqrt(1 + m / 50),
}
COUNTED_TEXT = {
    "actor_step": "1/(1+0.5*n)",
    "critic_step": "1/(1+0.1*m)",
    "exploration": "(A-1)/A/sqrt(1+m/50)",
}
