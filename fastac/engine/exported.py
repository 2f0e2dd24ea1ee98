"""A model as a Gymnasium environment: the one loop, taken a step at a time."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from fastac.compiler.blocks import Block
from fastac.engine.simulation import Simulation
from fastac.errors import InputError
from fastac.kernels import generator
from fastac.kernels.primitives import Floats
from fastac.language.compiled import Array, sized
from fastac.language.component import Members
from fastac.language.rng import Rng
from fastac.language.spaces import Box, Lattice, MultiDiscrete, Space
from fastac.learners.learner import Learner, Transition
from fastac.models.task import Task


class Puppet(Learner):
    """It takes the action that it is handed, and keeps what came of it."""

    handed: Floats = Array()
    outcome: Floats = Array()
    """The reward, the time, whether it terminated or was cut, and then the next state."""

    def declare(self, task: Task) -> Members:
        states, actions = task.model.states, task.model.actions
        self.continuous, self.has_point = isinstance(actions, Box), isinstance(states, Box)
        self.handed = sized(self.handed, {"dimension": len(actions) if self.continuous else 1})
        self.outcome = sized(self.outcome, {"item": 4 + (len(states) if self.has_point else 1)})
        return super().declare(task)

    def act(self, state: Any, rng: Rng) -> Any:
        return tuple(self.handed) if self.continuous else int(self.handed[0])

    def update(self, t: Transition, rng: Rng) -> None:
        following = t.next_state if self.has_point else (t.next_state,)
        self.outcome[:] = (t.reward, t.elapsed, t.terminated, t.truncated, *following)


def _space(space: Space, is_held_to_it: bool) -> Any:
    if isinstance(space, Box):
        low, high = (space.low, space.high) if is_held_to_it else (-np.inf, np.inf)
        return spaces.Box(low, high, (len(space),), np.float64)
    if isinstance(space, MultiDiscrete):
        return spaces.MultiDiscrete([*space.sizes])
    return spaces.Discrete(len(space))


class ModelEnv(gymnasium.Env[Any, Any]):
    """States and actions are positions, cells or points: `model.states.labels` names positions."""

    def __init__(self, task: Task) -> None:
        self.model, self._task, self._menus = task.model, task, task.available
        self._states, self._actions = states, actions = task.model.states, task.model.actions
        self.observation_space = _space(states, getattr(states, "strict", True))
        self.action_space = _space(actions, True)
        self._grid = Lattice(states.sizes) if isinstance(states, MultiDiscrete) else None
        limit = task.time_limit or None
        self.spec = EnvSpec(
            "fastac/Model", f"{__name__}:ModelEnv", max_episode_steps=limit, kwargs={"task": task}
        )
        self._loop = loop = Simulation(task, Puppet(), 1, 0, threads=1)
        self._kernel, self._blank = loop.compiled.kernels[1], loop.state.copy()
        nothing = np.zeros((0, 6), np.int64)
        self._words, self._stops = loop.state[0].view(np.int64), np.zeros(1, np.int64)
        self._unrecorded = nothing.ravel(), nothing
        self._handed, self._outcome = loop["learner.handed"][0], loop["learner.outcome"][0]
        self._now: list[Any] = []
        """The state as the loop holds it. Empty once the episode is over."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """After a whole episode, the loop has begun the next. Any other reset starts it afresh."""
        super().reset(seed=seed)
        loop = self._loop
        if seed is not None or self._now or loop.done < 0:
            loop.state[:], loop.done = self._blank, -1
            loop["rng.words"][:] = generator.seeds(int(self.np_random.integers(2**63)), 1)
            loop.advance(0)
        self._now = loop["state"][0].tolist()
        return self._observed({})

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._now:
            raise gymnasium.error.ResetNeeded("The episode is over, or has not begun: call reset.")
        held, info = self._held(action), dict[str, Any]()
        if self._menus is not None and not (menu := self._menus[int(self._now[0])])[held]:
            held, info["replaced"] = menu.argmax(), True
        self._handed[:], self._now = held, []
        self._advance()
        reward, info["elapsed"], terminated, truncated, *self._now = self._outcome.tolist()
        observation, info = self._observed(info, bool(terminated))
        if terminated or truncated:
            self._now = []
        return observation, reward, bool(terminated), bool(truncated), info

    def _advance(self) -> None:
        """As `Simulation.advance`, whose preparations would take longer than the step."""
        loop = self._loop
        done, loop.done = loop.done, -1  # if it fails, the next reset starts afresh
        self._stops[0] = done + 1
        block = Block(self._words, loop.layout.width, done, self._stops, *self._unrecorded)
        if stopped := self._kernel(loop.layout, 0, 1, block):
            raise loop.failure(stopped, stopped.step)
        loop.done = done + 1

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions can be taken now, by position."""
        if self._menus is None or not self._now:
            return np.ones(len(self._actions), bool)
        return np.array(self._menus[int(self._now[0])])

    def _held(self, action: Any) -> Any:
        """A point is truncated to its Box, as in a run."""
        actions = self._actions
        try:
            if isinstance(actions, Box):
                point = np.asarray(action, float).reshape(len(actions))
                if not np.isnan(point).any():
                    return point.clip(actions.low, actions.high)
            elif isinstance(actions, MultiDiscrete):
                return np.ravel_multi_index(tuple(action), actions.sizes)
            elif 0 <= action < actions.size and action == int(action):
                return int(action)
        except (TypeError, ValueError):
            pass
        raise InputError(f"the action {action!r} is not in {self.action_space}.")

    def _observed(self, info: dict[str, Any], ended: bool = False) -> tuple[Any, dict[str, Any]]:
        if self._menus is not None:
            info["action_mask"] = self.action_masks().view(np.int8)
        if isinstance(self._states, Box):  # a model may end outside its own box
            space: Any = self.observation_space
            point = np.array(self._now)
            return (point.clip(space.low, space.high) if ended else point), info
        position = int(self._now[0])
        return (np.array(self._grid.cell(position)) if self._grid else position), info

    def __reduce__(self) -> tuple[Any, ...]:
        """The loop has addresses in it, so a copy gets its own."""
        own = {name: x for name, x in vars(self).items() if name.startswith(("_np_", "_now"))}
        return ModelEnv, (self._task,), (own, self._loop.state, self._loop.done)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        own, self._loop.state[:], self._loop.done = state
        vars(self).update(own)
