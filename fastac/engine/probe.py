"""What a learner's `act` and `update` would do from given weights, found by calling them.

Each replica of a loop stands for one of the model's transitions, so one step tries them all.
"""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact.bellman import pairs_of
from fastac.analysis.exact.rows import Positions
from fastac.analysis.learning_run import LearningRun
from fastac.analysis.theory.chain import Withheld
from fastac.engine.settings import Settings
from fastac.engine.simulation import Simulation
from fastac.errors import RunError
from fastac.kernels import generator
from fastac.kernels.primitives import Floats, Integers
from fastac.language.compiled import Array, sized
from fastac.language.component import Members
from fastac.language.parameters import changed
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.learners.frozen_form import OTHER_STREAMS, Frozen
from fastac.learners.learner import Learner, Transition, formulas
from fastac.models.task import Task

DRAWS, CLOSE_DRAWS = 4096, 1 << 23
"""Of `act`: in each state along a path, and in all states together for a fixed policy."""
COPIES = 64
"""Of each transition, if `update` draws random numbers."""
MOST_WORDS = 1 << 22
_OWN = "learner.policy."


class Prober(Frozen):
    """Its step calls `update`; or else `act`, so many times or until that gives what is sought."""

    harmless: Integers = dataclasses.field(repr=False)
    """An available action for each state, for the loop's own step."""

    state: int = Array(integer=True)
    action: int = Array(integer=True)
    reward: float = Array()
    elapsed: float = Array()
    following: int = Array(integer=True)
    ends: int = Array(integer=True)
    discount: float = Array()
    is_cut: int = Array(integer=True)

    updates: int = Array(integer=True)
    tries: int = Array(integer=True)
    seeks: int = Array(integer=True)
    goes_on: int = Array(integer=True)
    counts: Floats = Array()

    def declare(self, task: Task) -> Members:
        self.actions = len(task.model.actions)
        self.counts = sized(self.counts, {"action": self.actions})
        return super().declare(task)

    def act(self, state: int, rng: Rng) -> Any:
        for _ in range(self.tries):
            if not self.goes_on:
                self.policy.begin(self.state)
            choice = int(self.policy.act(self.state, rng))
            if 0 <= choice < self.actions:
                self.counts[choice] += 1.0
            if self.seeks and choice == self.action:
                break
        if self.updates:
            outcome = self.reward, self.elapsed, self.following, self.ends != 0, self.discount
            self.policy._learn(Transition(self.state, self.action, *outcome, self.is_cut != 0), rng)
        return self.harmless[state]

    def update(self, t: Transition, rng: Rng) -> None:
        pass


class Probe:
    """An `OwnRule`. Its iterates are the recorded arrays of floats, and any counts that matter."""

    def __init__(self, run: LearningRun, settings: Settings) -> None:
        learner, self._run, self._settings = settings.learner, run, settings
        is_periodic = run.parameters.get("levelling") or run.parameters.get("warm_up")
        if is_periodic or type(learner).end is not Learner.end:  # too seldom to be caught at it
            raise Withheld("memory")
        steps = [n for n, f in formulas(learner).items() if not f.variables & {"n", "m", "A"}]
        steps = [name for name in steps if name.endswith("step")]
        self.clock = "critic_step" if "critic_step" in steps else next(iter(steps), None)
        self._build(1)
        own = {n: _OWN + p[8:] for n, p in run.paths.items() if p.startswith("learner.")}
        arrays = {
            n: self._loop.layout.fields[p].array for n, p in own.items() if n not in run.peaks
        }
        floats = [n for n, array in arrays.items() if not array.integer and run.iterate(n) == n]
        iterates = [name for name in floats if arrays[name].record or name in run.trace]
        counts = [name for name in floats if arrays[name].role in (Role.VISITS, Role.UPDATES)]
        if not iterates:
            raise Withheld("iterates")
        for names in (iterates, iterates + counts):
            self._take({name: own[name] for name in names})
            if not (remembers := self._remembers()):
                break
        if remembers:
            raise Withheld("memory")
        if self.is_random:
            self._build(COPIES)

    def _build(self, copies: int) -> None:
        task, learner = changed(self._settings.task, {"keep_episodes": 0}), self._settings.learner
        mdp = self._run.mdp
        assert mdp
        state, action = np.divmod(pairs_of(mdp), len(mdp.actions))
        how: Any = {"threads": 1, "lanes": 1, "chooser": learner.act}
        asker = Prober(policy=learner, harmless=mdp.available.argmax(axis=1))
        loop = Simulation(task, asker, copies * len(state), OTHER_STREAMS, **how)
        if (words := loop.replicas * loop.layout.width) > MOST_WORDS:
            raise Withheld("size")
        loop.advance(0)
        time = 1.0 if mdp.time is None else mdp.time
        given = {"state": state, "action": action, "following": mdp.next_state, "elapsed": time}
        given |= {"ends": mdp.terminal, "reward": mdp.rewards(task.discount)}
        for name, column in (given | {"discount": ~mdp.terminal * task.discount**time}).items():
            loop[f"learner.{name}"].reshape(copies, -1)[:] = column
        self._loop, self._copies, self._mdp = loop, copies, mdp
        self._states, self._askers, place = np.unique(state, True, True)
        self._streams = loop["rng.words"].copy()
        # What `act` has been seen to give in a state, it then gives for each transition there.
        loop["rng.words"][:] = np.tile(self._streams[self._askers[place]], (copies, 1))
        self._blank, self.cost = loop.state.copy(), words + 4 * DRAWS * len(self._states)

    def _take(self, paths: dict[str, str]) -> None:
        run, self.names, self._paths = self._run, [*paths], [*paths.values()]
        count = min(min(run.recorded(name) or 1000 for name in paths), run.trace.replicas)
        self._loop.state[:] = self._blank

        def first(name: str, path: str) -> Floats:
            if run.recorded(name):
                return run.read(name, np.array([0]), count)[0]
            if "start_from" in run.trace.settings:
                raise Withheld("start")
            return self._loop[path][:1].repeat(count, axis=0)

        whole = np.hstack([first(*own).reshape(count, -1) for own in paths.items()]).astype(float)
        self._unavailable = np.where(np.isfinite(whole[0]), 0.0, whole[0])
        self.first = np.where(self._unavailable == 0, whole, 0.0)

    def _weights(self) -> Floats:
        return np.hstack([self._loop[path].reshape(len(self._blank), -1) for path in self._paths])

    def _put(self, weights: Floats, others: dict[str, Any] | None = None) -> None:
        self._loop.state[:], rest = self._blank, weights + self._unavailable
        for path, values in (others or {}).items():
            self._loop[path][:] = values
        for own in map(self._loop.__getitem__, self._paths):
            own[:], rest = rest[: own[0].size].reshape(own.shape[1:]), rest[own[0].size :]

    def _step(self, step: int) -> None:
        self._loop.done = self._run.trace.age + step - 1
        try:
            self._loop.advance(self._loop.done + 1)
        except RunError:
            raise Withheld("raised") from None

    def answers(self, weights: Floats, step: int, is_close: bool = False) -> Floats:
        self._put(weights)
        draws = max(CLOSE_DRAWS // len(self._states) * is_close, DRAWS)
        self._loop["learner.tries"][self._askers] = draws
        self._step(step)
        counts = np.zeros(self._mdp.shape)
        counts[self._states] = self._loop["learner.counts"][self._askers]
        return counts * self._mdp.available

    def moves(self, weights: Floats, step: int, rows: Positions) -> Floats:
        self._put(weights)
        tries = np.zeros(len(self._blank) // self._copies, int)
        tries[rows] = CLOSE_DRAWS // len(self._states)
        moves = self._moves(step, np.tile(tries, self._copies), self._streams)
        return np.nan_to_num(moves.reshape(self._copies, len(tries), -1).mean(axis=0))

    @np.errstate(all="ignore")
    def _moves(self, step: int, tries: Any, streams: NDArray[Any]) -> Floats:
        """[replica, weight]; NaN where `act` did not give the action."""
        loop, before = self._loop, self._weights()
        loop["learner.tries"][:], loop["learner.seeks"][:] = tries, 1
        self._step(step)
        if not np.array_equal(self._weights(), before, equal_nan=True):
            raise Withheld("memory")
        found = loop["learner.counts"][np.arange(loop.replicas), loop["learner.action"]] > 0
        loop["learner.tries"][:], loop["learner.updates"][:] = 0, found
        loop["rng.words"][:] = streams
        self._step(step)
        moves = np.where(self._unavailable == 0, self._weights() - before, 0.0)
        return np.where(found[:, None], moves, np.nan)

    def _remembers(self) -> bool:
        """Whether the moves differ after another transition, or with what the run ended with."""
        run, loop = self._run, self._loop
        weights = np.abs(self.first[0]) + np.random.default_rng(0).uniform(
            1, 2, self.first[0].shape
        )
        own = {_OWN + path[8:]: path for path in run.trace.state_layout if path[:8] == "learner."}
        sound = np.flatnonzero(run.trace.diverged_at < 0)[:1]
        ended = {path: run.trace.final(own[path])[i] for path in own for i in sound}

        def moves(others: dict[str, Any], step: int, streams: Any = self._streams) -> Floats:
            self._put(weights, others)
            return self._moves(step, DRAWS, streams)

        def differ(a: Floats, b: Floats) -> bool:
            return bool((np.abs(a - b) > 1e-12 * np.maximum(np.abs(a), weights)).any())

        self.is_random = False
        for step in (2, max(run.trace.steps_done, 3)):
            usual = moves({}, step)
            after = [
                {p: np.roll(loop[p], by, axis=0) for p in own} for by in (0, 1, len(usual) // 2)
            ]
            others = [past | {"learner.goes_on": 1} for past in (*after, ended)]
            if any(differ(usual, moves(each, step)) for each in (*others, {"learner.is_cut": 1})):
                return True
            streams = (generator.seeds(seed, loop.replicas) for seed in range(16))
            self.is_random |= any(differ(usual, moves({}, step, each)) for each in streams)
        return False
