"""Each mistake in users' code gets a short message that points at its function and line."""

import inspect
import random
import re
from random import gauss

import numpy as np
import pytest

import fastac
from fastac import InputError, RunError
from fastac.engine import commands, settings
from fastac.learners.learner import formulas as formulas_of
from fastac.models.admission import Admission

GENERATOR = np.random.default_rng(0)
TABLE = np.zeros(3)
NAMES = {0: "low"}


class Idle(fastac.Learner):
    """It compiles quickly."""

    choice: int = 0

    def act(self, state, rng):
        return self.choice

    def update(self, t, rng):
        pass


class Sound(fastac.Model):
    states = fastac.Discrete(3)
    actions = fastac.Discrete(2)
    default_discount = 0.9
    total = 0.0
    counts = fastac.Array({"state": 3, "action": 2})

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        return state, 0.0, False


def marked(function):
    """How a message names the line that ends in "# here", or else the function's first."""
    lines, first = inspect.getsourcelines(function)
    line = next((first + i for i, text in enumerate(lines) if text.endswith("# here\n")), first)
    return f"{function.__name__} (test_own_mistakes.py, line {line})"


def message_of(kind, model, learner=Idle, **options):
    with pytest.raises(kind) as caught:
        commands.start(settings.configure(model, learner, steps=50, replicas=1, **options), lanes=4)
    message = str(caught.value)
    assert len(message) < 420 and message.count("\n") <= 1, message
    return message


def numpy_random(self, state, action, rng):
    return state, np.random.rand(), False  # here


def module_random(self, state, action, rng):
    return state, random.random(), False  # here


def imported_random(self, state, action, rng):
    return state, gauss(0, 1), False  # here


def own_generator(self, state, action, rng):
    return state, GENERATOR.normal(), False  # here


def undeclared(self, state, action, rng):
    self.seen = state  # here
    return state, 0.0, False


def constant(self, state, action, rng):
    self.total += 1  # here
    return state, 0.0, False


def global_table(self, state, action, rng):
    TABLE[state] = 1  # here
    return state, 0.0, False


def misspelt(self, state, action, rng):
    return state, self.totl, False  # here


def no_such_draw(self, state, action, rng):
    return state, rng.rand(), False  # here


def undefined(self, state, action, rng):
    return state, cost, False  # noqa: F821  # here


def dictionary(self, state, action, rng):
    return state, len(sorted(NAMES)), False  # here


def unsupported(self, state, action, rng):
    return state, np.einsum("i->", TABLE), False  # here


def text_sum(self, state, action, rng):
    return state, "a" + state, False  # here


def by_label(self, state, action, rng):
    return state, 1.0 if action == "buy" else 0.0, False  # here


def among_labels(self, state, action, rng):
    return state, 1.0 if state in ("low", "high") else 0.0, False  # here


def counting(self, state, action, rng):
    self.counts[state][action] += 1
    return state, 0.0, False


def two_types(self, state, action, rng):
    found = 0
    if action:
        found = (1, 2)
    return found, 0.0, False  # here


def two_values(self, state, action, rng):
    return state, 0.0


def gymnasium_style(self, state, action, rng):
    return state, 0.0, False, False


def swapped(self, state, action, rng):
    return state, False, 0.5


def pair_for_state(self, state, action, rng):
    return (state, state), 0.0, False


def no_rng(self, state, action):
    return state, 0.0, False


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (numpy_random, "Draw from the `rng` argument"),
        (module_random, "Draw from the `rng` argument"),
        (imported_random, "Draw from the `rng` argument"),
        (own_generator, "Draw from the `rng` argument"),
        (undeclared, "put `seen = fastac.Array()` in the class"),
        (constant, "self.total is a constant"),
        (global_table, "it changes a global"),
        (misspelt, "self.totl is not a number"),
        (no_such_draw, "rng has no rand. It has"),
        (undefined, "cost is not defined"),
        (dictionary, "cannot use NAMES, a dict"),
        (unsupported, "einsum"),
        (text_sum, "add(str, int)"),
        (by_label, "compares a number with text"),
        (among_labels, "compares a number with text"),
        (two_types, "found is"),
        (two_values, "must return (next_state, reward, terminated)"),
        (gymnasium_style, "not (int, float, bool, bool)"),
        (swapped, "not (int, bool, float)"),
        (pair_for_state, "(int, int) for a next state, which has to be a number"),
        (no_rng, "must be declared as step(self, state, action, rng)"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_step_that_cannot_be_compiled(step, words):
    message = message_of(InputError, type("Broken", (Sound,), {"step": step}))
    assert marked(step) in message and words in message, message


def test_a_mistake_in_a_helper_points_at_the_helper():
    def helper(state):
        return state.size_of  # here

    class Broken(Sound):
        def step(self, state, action, rng):
            return helper(state), 0.0, False

    for _ in range(2):  # Numba remembers its failures
        assert marked(helper) in message_of(InputError, Broken)


def test_a_mistake_in_a_learner():
    class Field(Idle):
        def update(self, t, rng):
            return t.done  # here

    message = message_of(InputError, "gosavi-1", Field)
    assert marked(Field.update) in message and "has no done. It has state, action" in message


def test_termination_has_no_average_reward():
    class Ending(Sound):
        def step(self, state, action, rng):
            return state, -1.0, self.k == 5

    message = message_of(RunError, Ending, "bounded", average=True)
    assert "at step 5, Ending terminated, so it has no long-run average reward" in message


def test_a_variant_that_would_leave_rho_at_zero():
    class Forgetful(fastac.Bounded):
        def update(self, t, rng):
            self.H[t.state, t.action] = self.target(t, self.J[t.next_state])

    message = message_of(InputError, "gosavi-1", Forgetful, average=True)
    assert "Forgetful.update never calls self.learn_gain" in message


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"reset": None}, "Broken needs a method reset(self, rng)"),
        ({"states": 3}, "Broken needs `states = fastac.Discrete(n)`"),
        ({"tuning": [1, 2]}, "Broken.tuning hides a method of Model"),
        ({"available": lambda self: [True]}, "must return a NumPy array of bools"),
        ({"declare": lambda self, task: 1 / 0}, ") raised ZeroDivisionError"),
        ({"time_limit": 9}, "Name it default_time_limit"),
        ({"counts": fastac.Array(5), "step": counting}, "Broken.counts needs named axes"),
        ({"counts": fastac.Array({"i": 3}, [1, 2]), "step": counting}, "values that fit"),
        ({"tuning": lambda self, learner, paper: {"choise": 1}}, 'Did you mean "choice"?'),
        ({"__init__": lambda self, size: None}, "cannot be made without arguments"),
    ],
)
def test_a_class_that_lacks_a_part(members, words):
    assert words in message_of(InputError, type("Broken", (Sound,), members))


def test_a_subclass_changes_defaults_by_plain_assignment():
    class Small(Admission):
        capacity = 5

        def tuning(self, learner, paper):
            pass

    class Steady(fastac.Bounded):
        actor_step = 0.25
        critic_step: float = 0.125
        defaults = {"exploration": 0.5}  # noqa: RUF012

    chosen = settings.configure(Small, Steady, discount=0.9)
    assert len(chosen.task.model.states) == 6
    formulas = {name: formula.tree for name, formula in formulas_of(chosen.learner).items()}
    assert formulas.pop("gain_step")
    assert formulas == {"actor_step": 0.25, "critic_step": 0.125, "exploration": 0.5}
    assert "must be at least 1" in message_of(InputError, Small, capacity=0)


def test_a_bare_function_is_no_model():
    assert "subclass of fastac.Model" in message_of(InputError, two_values)
    assert "not a learner" in message_of(InputError, Sound, Sound)


class Faulty(Sound):
    """One kernel that goes wrong, at step 7, in the way that `fault` picks."""

    fault: int = 0
    reward_bound = 10
    costs = (1.0, 2.0)

    def reset(self, rng):
        return 3 if self.fault == 1 else 0

    def step(self, state, action, rng):
        fault = self.fault if self.k == 7 else 0
        if fault == 7:
            raise ValueError("no stock")
        if fault == 8:
            return state, TABLE[fault], 1.0, False
        if fault == 9:
            return state, self.costs[fault], 1.0, False
        if fault == 10:
            return state, fault // state, 1.0, False
        if fault == 11:
            raise ValueError("fault", fault)
        if fault == 14:
            return state, 2**-fault, 1.0, False
        if fault != 13:
            floor = -1
        if fault != 12:
            reward = np.nan if fault == 4 else 11 * float(fault == 5)
            following = np.clip(-5, floor, 0) if fault in (2, 13) else 0.5 if fault == 3 else 0
            return following, reward, -1.0 if fault == 6 else 1.0, False


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (1, r"at step 0, Faulty.reset .* a state of 3; states are whole numbers from 0 to 2"),
        (2, r"at step 7, Faulty.step .* a state of -1;"),
        (3, r"at step 7, Faulty.step .* a state of 0.5;"),
        (4, r"at step 7, Faulty.step .* a reward of nan"),
        (5, r"at step 7, Faulty.step .* past reward_bound = 10"),
        (6, r"at step 7, Faulty.step .* an elapsed time of -1"),
    ],
)
def test_a_wrong_value_stops_the_run(fault, words):
    assert re.match(words, message_of(RunError, Faulty, fault=fault))


@pytest.mark.parametrize(
    ("fault", "source", "words"),
    [
        (7, "no stock", "ValueError: no stock"),
        (8, "TABLE[", "IndexError"),
        (9, "self.costs[", "IndexError"),
        (10, "//", "ZeroDivisionError"),
        (11, '"fault"', "ValueError: ('fault', 11)"),
        (13, "np.clip", "UnboundLocalError"),
        (14, "2**", "ValueError: an int to a negative power"),
        (12, "!= 12", "TypeError: it came to its end with no return value"),
    ],
)
def test_an_exception_gives_its_line(fault, source, words):
    lines, first = inspect.getsourcelines(Faulty.step)
    line = first + next(i for i, text in enumerate(lines) if source in text)
    message = message_of(RunError, Faulty, fault=fault)
    assert f"Faulty.step (test_own_mistakes.py, line {line}) raised {words}" in message


@pytest.mark.parametrize("choice", [-1, 2, 2**40])
def test_an_action_out_of_range_points_at_the_learner(choice):
    message = message_of(RunError, Faulty, choice=choice)
    assert f"{marked(Idle.act)} chose action {choice:.12g}" in message
