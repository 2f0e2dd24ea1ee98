"""Another run's learner, made to fit this one: its arrays by path, on these states and actions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.compiler.layout import Layout
from fastac.engine.heritage.matching import Matching
from fastac.engine.heritage.refitting import Refit
from fastac.engine.settings import Settings, spaces
from fastac.engine.simulation import Simulation
from fastac.errors import InputError
from fastac.files import located
from fastac.language.blame import is_ours
from fastac.language.compiled import Array
from fastac.language.roles import GREEDY, Role
from fastac.learners.neural import Neural
from fastac.learners.parts.actors import LinearGaussian, TabularGaussian
from fastac.learners.parts.beginnings import ExploringStarts, FirstTries, Levelling
from fastac.learners.parts.senses import Coverage
from fastac.learners.parts.traces import Eligibilities

_POLICIES = {*GREEDY, Role.LOGITS, Role.CHANCES, Role.WEIGHTS, Role.GAUSSIAN_WEIGHTS}
_KINDRED = {Role.POLICY_Q: Role.OPTIMAL_Q, Role.POLICY_VALUE: Role.OPTIMAL_VALUE}
_COUNTS = Role.VISITS, Role.UPDATES


class Heritage:
    """Making one reads the other trace, and refuses it if it cannot fit."""

    def __init__(self, settings: Settings, layout: Layout) -> None:
        assert settings.origin and settings.start
        self._settings, self._layout, self._old = settings, layout, settings.origin
        self._is_changed = settings.start["changed"]
        self._owners = {frame.path: frame.source for frame in layout.frames}
        old, task = self._old, settings.task
        with located(f"cannot start from {old.name}: "):
            if not len(sound := np.flatnonzero(old.diverged_at < 0)):
                raise InputError("every one of its replicas diverged.")
            own = np.arange(settings.replicas)
            self._parents = np.where(np.isin(own, sound), own, sound[own % len(sound)])
            self._arrays = old.state_for(layout.fields, "learner.")[2]
            self._paths = [path for path in self._lasting() if path in self._arrays]
            self._check_learner()
            states, actions = spaces(old)
            periods = (task.horizon or 0) - old.settings.get("horizon", 0)
            self._states = Matching(states, task.model.states, "state", periods)
            self._actions = Matching(actions, task.model.actions, "action")
            self._refit = Refit(settings, self._owners, self._states, self._actions)
            self._refit.networks(self._arrays, states)
            self._forms = {path: self._form(path) for path in self._paths}

    def _lasting(self) -> Iterator[str]:
        """The learner's arrays, but for those that only serve the steps or episode under way."""
        is_network = isinstance(self._owners["learner."], Neural)
        for path, (_, array) in self._layout.fields.items():
            owner, name = self._owner(path), path.rpartition(".")[2]
            passing = array.hint or isinstance(owner, Eligibilities | ExploringStarts)
            passing |= is_network and "row" in (name, *array.axes)
            of_all_states = isinstance(owner, FirstTries) and name == "finished"
            passing |= (of_all_states or isinstance(owner, Levelling)) and self._is_changed
            if path.startswith("learner.") and not passing and not self._is_peak(path):
                yield path

    def _owner(self, path: str) -> Any:
        return self._owners.get(path[: path.rfind(".") + 1])

    def _is_peak(self, path: str) -> bool:
        return any(state.peak and state.peak.path == path for state in self._layout.states)

    def _check_learner(self) -> None:
        """Another learner will do, if it keeps its policy in the same way."""
        theirs, ours = self._old.settings["learner"]["name"], self._settings.learner.name
        fields, roles = self._layout.fields, self._old.state_layout
        described = self._old.settings, self._settings.description
        policy = [path for path in self._lasting() if fields[path].array.role in _POLICIES]
        kindred = (
            _kind(roles.get(path, {}).get("role")) == _kind(fields[path].array.role)
            for path in policy
        )
        if theirs != ours and not (policy and all(kindred)):
            raise InputError(f"{ours} cannot use the iterates of {theirs}. Give the same learner.")
        features = (each["learner"]["parameters"].get("features") for each in described)
        if len({*map(str, features)}) > 1:
            raise InputError("its features are not this run's. Give both runs the same.")
        if not self._paths:
            raise InputError(f"it holds none of the arrays of {ours}.")

    def _form(self, path: str) -> tuple[int, ...] | None:
        """For an array by state: its old shape, unflattened. The second axis may be the actions."""
        array, old = self._layout.fields[path].array, self._arrays[path].shape[1:]
        states, actions, owner = self._states, self._actions, self._owner(path)
        by_state = isinstance(owner, TabularGaussian) and not isinstance(owner, LinearGaussian)
        if by_state or _is_by_state(array, owner, states, actions):
            pairs = (states.old_size, actions.old_size), (states.new_size, actions.new_size)
            if actions.finite and [old, array.shape] in ([*pairs], [(a * b,) for a, b in pairs]):
                return pairs[0]
            each = np.prod(array.shape) // states.new_size
            if np.prod(old) == states.old_size * each and len(old) == len(array.shape):
                return states.old_size, int(each), 1
        if old != array.shape:
            about = self._old.settings["learner"]
            settings = " ".join(f"{name}={about['parameters'][name]}" for name in about["set"])
            raise InputError(
                f"its {path} has the shape {old}, and this run needs {array.shape}."
                + f" It was run with {settings}." * bool(settings)
            )
        in_place = states.keeps_places and actions.keeps_places
        if not in_place and array.axes and not is_ours(type(owner)):
            raise InputError(f"its labels are in another order, and {path} is not by state.")
        return None

    def hand_over(self, run: Simulation) -> None:
        """In place of what the learner has started with."""
        before = {path: self._arrays[path] for path in self._paths}
        for path, values in before.items():
            if (form := self._forms[path]) is None:
                run[path][:] = values[self._parents]
                continue
            array = self._layout.fields[path].array
            is_count = array.integer or array.role in _COUNTS
            for replica, parent in enumerate(self._parents):
                self._by_state(run[path][replica], values[parent].reshape(form), is_count)
        lasting = {path: self._layout.fields[path].array for path in self._lasting()}
        self._refit.experience(run, lasting, before)
        for state in self._layout.states:
            if state.peak and state.path in before:
                sizes = np.abs(run[state.path]).reshape(run.replicas, -1)
                run[state.peak.path][:] = sizes.max(axis=1, where=np.isfinite(sizes), initial=0)

    def _by_state(self, new: NDArray[Any], old: NDArray[Any], is_count: bool) -> None:
        """A state that is new takes its nearest's values, but no counts. An action that is new
        there stands at the worst of the others, so that it never wins on a guess."""
        states, is_by_action = self._states, old.ndim == 2
        new, old = new.reshape(states.new_size, -1), old.reshape(len(old), -1)
        known = old > -np.inf if old.dtype.kind == "f" else np.ones(old.shape, bool)
        is_same = states.is_same and (self._actions.is_same or not is_by_action)
        if is_same and np.array_equal(known, new > -np.inf):
            new[self._refit.live] = old[self._refit.live]
            return
        has_any = known.any(axis=1)
        usual = np.median(old[known]) if known.any() and not is_count else 0
        worst = np.where(has_any, old.min(axis=1, where=known, initial=old.max()), usual)
        rows, has_row = np.maximum(states.source, 0), states.source >= 0
        values, known = old[rows], known[rows] & (states.matched if is_count else has_row)[:, None]
        if is_by_action:
            columns = np.maximum(self._actions.source, 0)
            values, known = values[:, columns], known[:, columns] & self._actions.matched
        guess = 0 if is_count else np.where(has_row, worst[rows], usual)[:, None]
        wanted = (new > -np.inf) & self._refit.live[:, None]
        new[wanted] = np.where(known, values, guess)[wanted]


def _kind(role: Any) -> Any:
    return _KINDRED.get(role, role)


def _is_by_state(array: Array, owner: Any, states: Matching, actions: Matching) -> bool:
    """Ours say so. A user's may only have the length, or that of all pairs."""
    if not (states.finite and array.axes) or array.linear or isinstance(owner, Coverage):
        return False
    if array.role is Role.LOGITS or next(iter(array.axes)) == "state":
        return True
    lengths = states.new_size, states.new_size * actions.new_size
    return not is_ours(type(owner)) and array.role is not Role.WEIGHTS and array.shape[0] in lengths
