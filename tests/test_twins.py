"""Every learner follows its plain twin, step for step, on the same random numbers."""

import math

import numpy as np
import pytest
import twins

import fastac
from fastac.engine.settings import configure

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
    tables, (states, actions) = task.model.declare(task), task.mdp.shape

    def unpack(cell):
        outcomes = cell[1:2].view(np.uint32).tolist()
        rewards, times = cell[2:4].tolist() or [0, 0], cell[4:6].tolist() or [1, 1]
        both = zip(outcomes, rewards, times, strict=True)
        return cell[0], *((to % 2**31, reward, time, to >= 2**31) for to, reward, time in both)

    cells, width = [unpack(cell) for cell in tables["cells"]], tables.get("width", 1)
    spans = [(pair * width, width) for pair in range(states * actions)]
    if "spans" in tables:
        spans = zip(tables["spans"][:, 0].view(int), tables["spans"][:, 1].astype(int), strict=True)
    by_pair = {divmod(p, actions): cells[at : at + count] for p, (at, count) in enumerate(spans)}
    return twins.Finite(by_pair, [unpack(cell) for cell in tables["starts"]])


def follows(make_twin, model, learner, names, *, steps=1500, model_twin=None, atol=1e-9, **options):
    """Compare the last of five replicas with its twin at every step, peaks and episodes too."""
    options |= {"steps": steps, "replicas": 5, "seed": SEED, "keep_episodes": 50}
    trace = fastac.run(model, learner, every=1, threads=1, **options)
    task = configure(model, learner, **options).task
    twin = make_twin(task)
    rng, history, peaks = twins.Random(SEED, 4), {name: [] for name in names}, {}
    loop = (steps, task.discount, task.restart, task.time_limit)
    for _, lengths in twins.run(model_twin or finite_twin(task), twin, rng, *loop):
        for name in names:
            history[name].append(np.copy(getattr(twin, name)))
        history.setdefault("episodes", []).append(len(lengths))
    for name in set(names) & {"J", "H", "w"}:
        sizes = np.abs(np.nan_to_num(history[name], neginf=0)).reshape(steps + 1, -1)
        peaks[f"peak_{name}"] = np.maximum.accumulate(sizes.max(axis=1))
    for name, expected in (history | peaks).items():
        np.testing.assert_allclose(trace[name][:, 4], expected, 1e-9, atol, err_msg=name)
    assert trace.episode_length[:, 4].tolist() == [*lengths, *[0] * 50][:50]
    return trace


PRINTED = {
    "actor_step": lambda k, n, m, A: math.log(k + 1) / (k + 1),
    "critic_step": lambda k, n, m, A: 150 / (300 + k),
}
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


@pytest.mark.parametrize(
    ("text", "exploration"),
    [(None, lambda k, n, m, A: 0.5 * 0.999 ** (k - 1)), ("0.5/k", lambda k, n, m, A: 0.5 / k)],
)
def test_bounded_as_printed(text, exploration):
    def twin(task):
        return twins.Bounded(task.mdp.available, **PRINTED, exploration=exploration)

    follows(twin, "gosavi-2", "bounded", ["J", "H"], preset="paper", exploration=text)


@pytest.mark.parametrize("timed", [False, True])
def test_bounded_with_terminals_restarts_and_a_time_limit(timed):
    def twin(task):
        return twins.Bounded(task.mdp.available, **COUNTED, initial=1.5)

    options = COUNTED_TEXT | {"restart": 0.05, "time_limit": 9, "initial": 1.5}
    trace = follows(twin, ragged_model(timed=timed), "bounded", ["J", "H"], **options)
    assert trace.episode_length.max() == 9


def test_classical_as_printed():
    def twin(task):
        settings = PRINTED | {"exploration": lambda *_: 0, "temperature": lambda *_: 1}
        return twins.Classical(task.mdp.available, **settings)

    follows(twin, "gosavi-1", "classical", ["J", "H"], preset="paper")


def test_classical_with_temperature_clipping_and_exploration():
    def twin(task):
        cooling = {"temperature": lambda k, n, m, A: 0.1 + 100 / (50 + k), "limit": 1.5}
        return twins.Classical(task.mdp.available, **COUNTED, **cooling)

    options = COUNTED_TEXT | {"temperature": "0.1+100/(50+k)", "clip": 1.5, "initial": 0}
    trace = follows(twin, ragged_model(), "classical", ["J", "H", "clipped"], **options)
    assert trace.clipped[-1].min() > 0


@pytest.mark.parametrize(
    ("boxes", "decay", "lam"), [(10, 0.9, 0), (3, 0, 0), (3, 0.5, 0.8), (0, 0.9, 0)]
)
def test_eligibility_on_lqr(boxes, decay, lam):
    def twin(task):
        start = {"initial": [-0.35, 0], "spread": [0.15, 0]}
        return twins.Eligibility([4], boxes, 0.001, 0.2, decay, lam=lam, **start)

    options = {"boxes": boxes, "trace_decay": decay, "critic_trace_decay": lam, "time_limit": 100}
    follows(twin, "lqr", "eligibility", ["J", "w"], model_twin=twins.LQR(), **options)


@pytest.mark.parametrize(("preset", "lam"), [(None, 0), ("paper", 0), (None, 0.5)])
def test_eligibility_on_cartpole(preset, lam):
    extent = np.array([2.4, 2, math.radians(12), 1.5])

    def twin(task):
        options = {"scale": 1 / extent, "floor": 0.1, "lam": lam}
        options |= {"eligibility_scale": 1.0} if preset else {}
        return twins.Eligibility(extent, 3, 0.001 if preset else 0.1, 0.5, 0.95, **options)

    options = {"preset": preset, "critic_trace_decay": lam, "time_limit": 70}
    follows(twin, "cartpole", "eligibility", ["J", "w"], model_twin=twins.CartPole(), **options)
