"""The loop is open: models and learners defined here run through it as they run in Python."""

import dataclasses
import enum
import math
import types
from collections import namedtuple

import numba
import numpy as np
import pytest

import fastac
from fastac import where
from fastac.engine import commands, settings
from fastac.engine.job import Job
from fastac.kernels.generator import seeds
from fastac.kernels.primitives import fma

STEPS = 3000


class Queue(fastac.Model):
    states = fastac.Discrete(6)
    actions = fastac.Discrete(["wait", "serve"])
    default_discount = 0.9
    arrival: float = 0.4

    def reset(self, rng):
        return 0

    def step(self, waiting, action, rng):
        tries = 0
        while tries < 3:
            tries += 1
            if rng.random() < self.arrival and waiting < 5:
                waiting += 1
        if action == 1 and waiting > 0:
            waiting -= 1
        if waiting == 5:
            return waiting, -10, True
        return waiting, -waiting - 0.5 * action, False


class LaneQueue(Queue):
    def reset(self, rng):
        return 0

    def step(self, waiting, action, rng):
        for _ in range(3):
            waiting += (rng.random() < self.arrival) & (waiting < 5)
        waiting -= (action == 1) & (waiting > 0)
        return waiting, where(waiting == 5, -10, -waiting - 0.5 * action), waiting == 5


class Sampler(fastac.Learner):
    rate: float = 0.1

    def declare(self, task):
        axes = {"state": task.model.states.labels, "action": task.model.actions.labels}
        return {"Q": fastac.Array(axes, record=True, peak=True)}

    def act(self, state, rng):
        explore, other = rng.random() < 0.2, int(rng.random() * 2)
        if explore:
            return other
        return np.argmax(self.Q[state])

    def update(self, t, rng):
        error = t.reward + t.discount * max(self.Q[t.next_state]) - self.Q[t.state, t.action]
        self.Q[t.state, t.action] += self.rate * error


class LaneSampler(Sampler):
    def act(self, state, rng):
        explore, other = rng.random() < 0.2, fastac.to_index(rng.random() * 2)
        return fastac.where(explore, other, self.Q[state].argmax())

    def update(self, t, rng):
        Sampler.update(self, t, rng)


class PlainRandom:
    def __init__(self, replica):
        self.bits = np.random.SFC64()
        words = seeds(0, replica + 1)[replica].view(np.uint64)
        self.bits.state = self.bits.state | {"state": {"state": words}}

    def random(self):
        return (int(self.bits.random_raw()) >> 12) / 2**52


def in_python(model, replica, position=lambda state: state, action_for=lambda action: action):
    """The same methods, uncompiled."""
    rng = PlainRandom(replica)
    me = types.SimpleNamespace(Q=np.zeros((len(model.states), len(model.actions))), rate=0.1)
    state = model.reset(rng)
    for _ in range(STEPS):
        action = Sampler.act(me, position(state), rng)
        following, reward, ended = model.step(state, action_for(action), rng)
        seen = {"state": position(state), "next_state": position(following), "action": action}
        discount = 0.0 if ended else 0.9
        Sampler.update(me, types.SimpleNamespace(**seen, reward=reward, discount=discount), rng)
        state = model.reset(rng) if ended else following
    return me.Q


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize(("model", "learner"), [(Queue, Sampler), (LaneQueue, LaneSampler)])
def test_a_model_and_a_learner_run_as_they_do_in_python(model, learner, lanes):
    chosen = settings.configure(model, learner, steps=STEPS, replicas=6, restart=0)
    assert Job(chosen, lanes=lanes).simulation.lanes == lanes
    trace = commands.start(chosen, lanes=lanes)
    assert trace.episodes[-1].min() > 10
    for replica in (0, 5):
        np.testing.assert_array_equal(trace.Q[-1, replica], in_python(Queue(), replica))


class Side(enum.IntEnum):
    LEFT = 0
    RIGHT = 1


@dataclasses.dataclass
class Costs:
    bump: float = 2.0


MOVES = [-1, 1]
WALLS = {(1, 1), (2, 3)}
WIND = {"chance": 0.25, "push": 1}
SCORES = [[0, 0.5, 1, 1.5]] * 3
COSTS = Costs()
Size = namedtuple("Size", "rows columns")


@numba.njit
def held(x, top):
    return min(max(x, 0), top - 1)


def blown(row, rng):
    return row + WIND["push"] if rng.random() < WIND["chance"] else row


def bonus(self, row):
    return self.heights[row].sum() + self.heights[-1, 0]


class Maze(fastac.Model):
    """As many habits of ordinary Python as will fit."""

    default_discount = 0.9
    actions = fastac.MultiDiscrete([1, 2])

    def __init__(self, rows, columns=4):
        self.size = Size(rows, columns)
        self.states = fastac.MultiDiscrete([rows, columns])
        self.heights = np.arange(2.0 * rows).reshape(rows, 2)

    @staticmethod
    def shaped(x):
        return math.sqrt(x) + np.floor(x / 2)

    def reset(self, rng):
        return 0, 0

    def step(self, state, action, rng):
        row, column = state
        cell = held(blown(row, rng), self.size.rows), held(column + MOVES[action[1]], 4)
        if cell in WALLS:
            return state, -COSTS.bump, rng.random() < 0.1
        elif action[1] == Side.RIGHT or action[1] == Side.LEFT:
            reward = self.shaped(SCORES[row][column]) + bonus(self, row)
            return cell, reward, cell == (2, 0)


def test_ordinary_python_means_what_it_does_uncompiled():
    maze = Maze(3)
    trace = fastac.run(maze, Sampler, steps=STEPS, replicas=1, restart=0)
    expected = in_python(maze, 0, lambda cell: 4 * cell[0] + cell[1], lambda action: (0, action))
    np.testing.assert_array_equal(trace.Q[-1, 0], expected)
    assert np.count_nonzero(expected) > 12
    assert trace.labels("state")[5] == "(1 1)"


class Drift(fastac.Model):
    states = fastac.Box([-9, -9], [9, 9])
    actions = fastac.Box([-1, -1], [1, 1])
    default_discount = 0.9
    pull = np.array([0.5, 0.25])

    def reset(self, rng):
        return np.ones(2)

    def step(self, state, action, rng):
        moved = state * self.pull + action
        return [moved[0], moved[1]], np.sum(moved), 2, False


class Constant(fastac.Learner):
    def act(self, state, rng):
        return np.array([5.0, -0.75])

    def update(self, t, rng):
        pass


def test_arrays_and_lists_serve_as_states_and_actions_are_truncated():
    trace = fastac.run(Drift, Constant, steps=2, replicas=1)
    np.testing.assert_array_equal(trace.final("state"), [[1.75, -0.875]])
    assert trace.reward[-1, 0] == (1.5 - 0.5) + (1.75 - 0.875)
    assert trace.time[-1, 0] == 4


class Doubled(fastac.Bounded):
    """With twice the rewards and a start at 0, every number is exactly doubled."""

    def target(self, t, next_value):
        return fma(t.discount, next_value, 2 * t.reward)

    def update(self, t, rng):
        if t.elapsed > 0:
            fastac.Bounded.update(self, t, rng)


def test_a_variant_calls_its_parent_and_replaces_its_parts():
    options = {"steps": STEPS, "replicas": 1, "initial": 0}
    ours, theirs = (fastac.run("gosavi-1", learner, **options) for learner in (None, Doubled))
    np.testing.assert_array_equal(2 * ours.H[:], theirs.H[:])


def test_a_variant_cannot_lose_a_value_to_a_name_of_its_parents():
    with pytest.raises(fastac.InputError, match="something that Bounded keeps for itself"):
        fastac.run("gosavi-1", type("Variant", (fastac.Bounded,), {"best": 3.0}))


class LaneGrid(fastac.Model):
    states, actions = fastac.MultiDiscrete([7, 3, 5]), fastac.MultiDiscrete([1, 2])
    default_discount = 0.9
    worth = np.arange(35.0).reshape(7, 5)

    def reset(self, rng):
        return 6, 2, 4

    def step(self, state, action, rng):
        x, y, z = state
        x, z = fastac.to_index(7 * rng.random()), where(z == 0, 4, z - action[1])
        return (x, 2 - y, z), self.worth[x, z] + y, rng.random() < 0.05


class Scheduled(LaneSampler):
    pace: str = fastac.schedule("the step size")
    defaults = {"pace": "0.1 + n"}  # noqa: RUF012

    def declare(self, task):
        return fastac.Learner.declare(self, task) | super().declare(task)

    def update(self, t, rng):
        error = t.reward + t.discount * self.Q[t.next_state].max() - self.Q[t.state, t.action]
        self.Q[t.state, t.action] += self.pace(0.0, 0.0, 2.0) * error


def test_a_grid_in_lanes_with_a_schedule_of_the_learners_own():
    class Plain(LaneGrid):
        def step(self, state, action, rng):
            x, z = int(7 * rng.random()), state[2] - action[1] if state[2] else 4
            return (x, 2 - state[1], z), self.worth[x, z] + state[1], rng.random() < 0.05

    chosen = settings.configure(LaneGrid, Scheduled, steps=STEPS, replicas=4, restart=0)
    expected = in_python(
        Plain(), 3, lambda cell: np.ravel_multi_index(cell, (7, 3, 5)), lambda action: (0, action)
    )
    np.testing.assert_array_equal(commands.start(chosen, lanes=4).Q[-1, 3], expected)
