"""What the built-in learners' parts need, besides their arrays, to go on from another run's."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.engine.heritage.matching import Matching
from fastac.engine.settings import Settings
from fastac.engine.simulation import Simulation
from fastac.errors import InputError
from fastac.language.compiled import Array
from fastac.language.roles import Role
from fastac.language.spaces import Space
from fastac.learners.classical import Classical
from fastac.learners.eligibility import Eligibility
from fastac.learners.neural import Neural
from fastac.learners.parts.beginnings import FirstTries
from fastac.learners.parts.criteria import Average, Paced
from fastac.learners.parts.senses import MOST_MARKS, Coverage, OfPositions, Senses
from fastac.learners.tabular_learner import TabularLearner

FEWEST = {Role.VISITS: 100, Role.UPDATES: 1000}
"""No count is cut below these, at which the usual step sizes are about 1/16."""
FEWEST_UPDATES = 50
"""Of a network, so that its frozen policy is still an average."""
HANDICAP = 2.0
"""A network's new action starts as its nearest does, with a logit that is lower by this."""
WIDEST_GAP = 3.0
"""In logits, on a changed problem: between a softmax's best action and the rest together."""

Arrays = dict[str, NDArray[Any]]


class Refit:
    def __init__(
        self, settings: Settings, owners: dict[str, Any], states: Matching, actions: Matching
    ) -> None:
        assert settings.start and settings.origin
        self._task, self._owners, self._learner = settings.task, owners, owners["learner."]
        self._states, self._actions, start = states, actions, settings.start
        self._theirs = settings.origin.settings["learner"]["parameters"]
        clock = max(settings.origin.age + start["steps"], 1)
        self._share, self._ageing = start["weight"] / clock, start["age"] / clock
        self._has_floor, self._is_changed = "age_given" not in start, start["changed"]

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """[state]: a terminal one keeps its first values."""
        available = self._task.available
        live = np.ones(self._states.new_size, bool) if available is None else available.any(axis=1)
        return np.asarray(live)

    def networks(self, old: Arrays, old_states: Space) -> None:
        """Bring an old network's arrays to this run's shapes, where they differ by the model's."""
        learner, states, actions = self._learner, self._states, self._actions
        if not isinstance(learner, Neural):
            return
        for name in ("layers", "width", "bins"):
            if (theirs := self._theirs.get(name)) != (ours := getattr(learner, name)):
                raise InputError(f"its network has {name}={theirs}, and this run's has {ours}.")
        before = learner.senses_for(old_states)
        if isinstance(learner.senses, OfPositions) and (
            states.more_periods or not states.keeps_places or before.count != learner.senses.count
        ):
            raise InputError(
                "a network knows states by their positions in binary, and these have moved or "
                "have other lengths."
            )
        for name in ["centre"] + ["low"] * (not states.finite):
            old[f"learner.senses.{name}"][:, 0] += states.more_periods
        outputs = actions.old_size if actions.finite else learner.head.outputs
        actor = learner.actor_for(before, outputs)
        fits = old["learner.w"].shape[1] == actor.size
        for name in ("w", "played", "actor.mean", "actor.square") if fits else ():
            layers = [np.array([*map(each.of, old[f"learner.{name}"])]) for each in actor.layers]
            if states.finite:
                layers[0] = layers[0][:, _rows(before, learner.senses, states.more_periods)]
            if not actions.is_same:
                usual = layers[-1].mean(axis=2, keepdims=True)
                layers[-1] = np.where(actions.source >= 0, layers[-1][..., actions.source], usual)
                layers[-1][:, -1] -= HANDICAP * ~actions.matched * ("." not in name)
            old[f"learner.{name}"] = np.hstack([each.reshape(len(each), -1) for each in layers])
        old["learner.coverage.marks"] = self._marks(old["learner.coverage.marks"], old_states)

    def _marks(self, old: NDArray[Any], old_states: Space) -> NDArray[Any]:
        """Those of a Box that has changed, or of a vast grid that has, begin anew."""
        before, now, states = Coverage(old_states), self._learner.coverage, self._states
        if states.is_same and repr(old_states) == repr(self._task.model.states):
            return old
        new = np.zeros((len(old), *now.marks.shape), np.int64)
        if states.finite and max(states.old_size, states.new_size) <= MOST_MARKS:
            cells = np.flatnonzero(states.matched)
            (word, bit), (to, as_bit) = before.mark_of(states.source[cells]), now.mark_of(cells)
            for own, marks in zip(new, old, strict=True):
                np.bitwise_or.at(own, to, as_bit * (marks[word] & bit != 0))
        return new

    def experience(self, run: Simulation, arrays: dict[str, Array], old: Arrays) -> None:
        """Make the counts say how much the iterates are to be trusted."""
        is_built_in = isinstance(self._learner, Classical | Eligibility)
        for path, array in arrays.items() if is_built_in and self._is_changed else ():
            if array.role in (Role.PREFERENCES, Role.LOGITS) and not array.linear:
                for table in run[path]:
                    _soften(table.reshape(self._states.new_size, -1))
        if isinstance(self._learner, Neural):
            self._cut(run["learner.actor.updates"], FEWEST_UPDATES)
            both = [*run["learner.w"], *run["learner.played"]]
            for w in both if self._is_changed and self._actions.finite else ():
                _soften_network(self._learner, w)
        if not isinstance(self._learner, TabularLearner):
            return
        for path, array in arrays.items():
            if array.role is Role.UPDATES and path not in old and not array.linear:
                run[path][:] = run["learner.visits"].sum(axis=2)
        for path, owner in self._owners.items():
            if isinstance(owner, FirstTries) and "learner.H" in old:
                tried, were_kept = run[f"{path}tried"], f"{path}tried" in old
                self._first_tries(tried, run["learner.visits"], were_kept, old["learner.H"])
            elif isinstance(owner, Average):
                run[f"{path}time_so_far"][:] *= self._ageing  # it is divided by k
            elif isinstance(owner, Paced):
                for name in ("greedy_steps", "extra_pace"):
                    run[path + name][:] *= self._share
        for path, array in arrays.items():
            if array.role in FEWEST:
                self._cut(run[path], FEWEST[array.role])

    def _first_tries(self, tried: Any, visits: Any, were_kept: bool, old_h: Any) -> None:
        """A first try replaces a value, so a state that has been met is due none, unless it was
        part of the way through the same actions."""
        available, states = self._task.available, self._states
        menus = np.ones(visits.shape[1:], bool) if available is None else available
        goes_on = np.zeros(len(menus), bool)
        if were_kept and self._actions.is_same:
            goes_on = states.matched & (menus == (old_h[0, states.source] > -np.inf)).all(axis=1)
        tried[:] = np.where(goes_on, tried, visits.any(axis=2) * menus.sum(axis=1))

    def _cut(self, counts: NDArray[Any], fewest: int) -> None:
        floor = np.minimum(counts, fewest * self._has_floor)
        counts[:] = np.maximum(np.round(counts * self._share), floor)


@np.errstate(invalid="ignore")  # a terminal state's row is all -inf
def _soften(logits: NDArray[Any]) -> None:
    """A softmax that has grown certain never tries anything else. Each row keeps its order."""
    best, allowed = logits.max(axis=1, keepdims=True), logits > -np.inf
    widest = WIDEST_GAP + np.log(np.maximum(allowed.sum(axis=1, keepdims=True) - 1, 1))
    gaps = best - logits
    logits[allowed] = (best - np.minimum(gaps, widest + 1e-6 * gaps))[allowed]


def _rows(old: Senses, new: Senses, more_periods: int) -> list[int]:
    """For each row of a first layer, the old one. A new value takes its nearest's bin."""
    bins = np.zeros(sum(new.bins), int)
    for i, (size, count) in enumerate(zip(new.sizes, new.bins, strict=True)):
        shift = more_periods * (i == 0)
        values = np.arange(count) + np.clip(shift, 0, size - count)  # one in each bin
        olds = np.clip(values - shift, 0, old.sizes[i] - 1)
        bins[new.first_bins[i] + new.bin(i, values)] = old.first_bins[i] + old.bin(i, olds)
    return [*range(new.count), *(new.count + bins), -1]


def _soften_network(learner: Neural, w: NDArray[Any]) -> None:
    """The same for a network's, as they are on typical inputs. The likeliest actions stay."""
    rng, firsts = np.random.default_rng(0), learner.senses.first_bins
    shape = 32, learner.senses.count
    inputs = np.hstack([rng.standard_normal(shape), rng.integers(firsts[:-1], firsts[1:], shape)])
    spread = np.ptp(learner.actor.forward(w, inputs)[-1], axis=1).mean()
    widest = WIDEST_GAP + 2 * np.log(max(learner.head.outputs - 1, 1))  # from best to worst
    learner.actor.layers[-1].of(w)[:] *= widest / max(spread, widest)
