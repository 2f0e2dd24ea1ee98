"""The tables of a simulator, over the states that `reset` leads to."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.exact import policy_values
from fastac.analysis.exact.totals import require_end
from fastac.engine.following.steps import Batch, Stepper
from fastac.engine.following.walk import MOST_ROWS, Crowded, Impasse, Overload, Places
from fastac.errors import InputError
from fastac.kernels.primitives import Floats
from fastac.language.blame import Fault, Mistake, cause_of, last_line, place
from fastac.language.spaces import Discrete, MultiDiscrete
from fastac.models.ends import distances, ended
from fastac.models.events.event_model import EventModel
from fastac.models.mdp import FiniteMDP, check_size
from fastac.models.outside.environment import Environment
from fastac.models.task import Task

MOST_WORK, MOST_TRANSITIONS = 10**9, 3 * 10**7
BATCH_WORK = 1 << 19
"""What a batch of pairs is sized to cost, so that its columns stay near the processor."""
LEVEL_PAIRS = 2000
"""A batch costs as much as this many pairs, however few it has."""
LEAP_WORK = 500_000
"""A leap needs SciPy, whose import takes longer than this much work."""
SAMPLE = 32
"""From so many pairs it is foreseen whether twice a limit would be passed."""
HEAVY = 1e-7
"""A tail is too heavy to cut if its last outcomes earn this share of a step's mean |reward|."""


@dataclass(frozen=True)
class Followed:
    mdp: FiniteMDP
    """Over the states that can be reached and that have an action."""
    positions: Places
    """Of those, among all the model's states."""
    tail: float
    """The most chance that was cut from one step."""
    largest: float
    """The largest |reward| of an outcome beside those."""

    def slack(self, task: Task, policy: Any, values: Floats) -> float:
        """How far the cut outcomes can move a value or the gain, if on average they earn no more
        than twice `largest`, and lead to values within the range of these."""
        if not self.tail:
            return 0.0
        shortest = 1.0 if self.mdp.time is None else float(self.mdp.time.min())
        if task.horizon or not task.total:
            steps = task.horizon or 1 / (shortest if task.average else 1 - task.discount**shortest)
        else:
            counting = dataclasses.replace(self.mdp, reward=np.ones(len(self.mdp.reward)))
            lengths = policy_values(counting, 1.0, policy[None])
            steps = np.max(lengths, where=np.isfinite(lengths), initial=1)
        span = np.ptp(np.r_[0, values[np.isfinite(values)]])
        return float(self.tail * (3 * self.largest + span) * steps)

    def among_all(self, task: Task) -> FiniteMDP:
        """Over all the model's states. The others lead straight to a start, which changes the
        value of none that can be reached."""
        mdp, states = self.mdp, task.model.states
        assert isinstance(states, Discrete)
        shape = len(states), len(mdp.actions)
        counts = np.broadcast_to(True if task.available is None else task.available, shape)
        counts, start = counts.astype(np.int64), np.zeros(len(states))
        counts[self.positions] = np.diff(mdp.first).reshape(mdp.shape)
        start[self.positions] = mdp.start
        own = np.repeat(np.isin(np.arange(len(states)), self.positions), counts.sum(axis=1))
        found = mdp.columns | {"next_state": self.positions[mdp.next_state].astype(np.int32)}
        others = {"next_state": self.positions[np.argmax(mdp.start * mdp.live)], "reward": 0}
        columns: Any = {}
        for name, column in found.items():
            columns[name] = np.full(len(own), others.get(name, name != "terminal"), column.dtype)
            columns[name][own] = column
        first = np.r_[0, np.cumsum(counts)]
        return dataclasses.replace(mdp, states=states.labels, first=first, start=start, **columns)


def follow(task: Task, work: float = MOST_WORK, transitions: float = MOST_TRANSITIONS) -> Followed:
    """The task's model is the user's own, whose state lacks any period."""
    return _Search(task, work, transitions).run()


class _Search:
    def __init__(self, task: Task, work: float, transitions: float) -> None:
        self.task, model, self.most = task, task.model, transitions
        if isinstance(model, EventModel):
            self.refuse("it is an event model, whose calendar is no part of its state")
        if isinstance(model, Environment):
            self.refuse(model.why_no_table or "it is an environment with no table P")
        if not (isinstance(model.states, Discrete) and isinstance(model.actions, Discrete)):
            kind = "actions" if isinstance(model.states, Discrete) else "states"
            self.refuse(f"its {kind} are continuous")
        self.states, self.actions = model.states, model.actions
        self.done = np.zeros(len(self.states), bool)
        self.batches: list[Batch] = []
        self.asked: list[Places] = []
        self.faults: dict[int, BaseException] = {}
        self.transitions, self.size = 0, SAMPLE
        self.stepper = Stepper(task, work)

    def refuse(self, cause: str) -> NoReturn:
        raise InputError(
            f"{self.task.model.name} has no exact solution: {cause.rstrip('.')}. "
            "Learn it with fastac run."
        )

    def run(self) -> Followed:
        try:
            starts = self.stepper.starts()
            for error in starts.faults.values():
                self.blame(error, "")
            reached = self.reach(starts.next_state)
        except Crowded:
            self.refuse(f"one step has over {MOST_ROWS:,} outcomes, which is the limit")
        except Overload:
            self.refuse(
                f"following it would pass the limit of {self.most:,.0f} transitions, or of "
                f"{self.stepper.walk.budget:,.0f} outcomes on the way to them"
            )
        if self.stepper.has_changed_globals():
            self.refuse("it changes a global, which outlasts a step and is no part of the state")
        return self.tables(reached, starts)

    def reach(self, starts: Any) -> NDArray[np.bool_]:
        """Outwards from the starts. Once that has cost as much as all other states would, as in
        a long queue, they are followed at once, and what they lead to is sorted out afterwards."""
        front, spent, may_leap = starts, 0, True
        left = len(self.states)
        while len(front):
            new = self.visit(front)
            self.check(self.done)
            spent, left = spent + LEVEL_PAIRS, left - len(front)
            front = np.unique(new[(new >= 0) & ~self.done[new]])
            pays = spent >= left * len(self.actions) and self.stepper.walk.work > LEAP_WORK
            if may_leap and len(front) and pays:
                if (reached := self.leap(starts)) is not None:
                    return reached
                may_leap = False
        return self.done

    def leap(self, starts: Any) -> NDArray[np.bool_] | None:
        """None if there is too much to follow, which may be only from states that are never met."""
        from scipy.sparse import csr_array

        walk = self.stepper.walk
        before = self.done.copy(), [*self.batches], [*self.asked], self.transitions
        budget, work = walk.budget, walk.work
        try:
            self.visit(np.flatnonzero(~self.done))
        except Overload:
            self.done, self.batches, self.asked, self.transitions = before
            self.faults, walk.work = {}, min(walk.work, int(work + budget) // 2)
            return None
        pair, following = (np.concatenate([b[i] for b in self.batches]) for i in (0, 1))
        source = pair // len(self.actions)
        ends = np.where(following < 0, source, following), source
        back = csr_array((np.ones(len(pair)), ends), shape=(len(self.done),) * 2)
        reached = np.isfinite(distances(back, np.isin(np.arange(len(self.done)), starts)))
        self.check(reached)
        return reached

    def visit(self, states: Any) -> NDArray[Any]:
        """Follow each of their pairs, and return the states that they lead to."""
        count, available, walk = len(self.actions), self.task.available, self.stepper.walk
        if len(states) * count > self.most:
            raise Overload
        pairs = states.astype(np.intp)[:, None] * count + np.arange(count)
        pairs = pairs.ravel() if available is None else pairs[available[states]]
        pairs = np.random.default_rng(0).permutation(pairs)  # so that the first are a fair sample
        self.done[states], found = True, [states[:0]]
        before, for_rows, first = self.transitions, 0, 0
        while first < len(pairs):
            some, work = np.sort(pairs[first : first + self.size]), walk.work
            try:
                batch = self.stepper.steps(some, count)
            except Crowded:
                if len(some) == 1:
                    raise
                self.size = -(-len(some) // 8)
                continue
            self.batches.append(batch)
            self.asked.append(some)
            self.faults |= batch.faults
            found.append(batch.next_state)
            first, self.transitions = first + len(some), self.transitions + len(batch.pair)
            # Larger, until the rows cost more than the running of the code.
            rows = max(walk.work - work - walk.overhead, 1)
            wanted = max(BATCH_WORK, 8 * walk.overhead) / rows
            self.size = max(min(int(len(some) * wanted), 16 * max(self.size, len(some))), 1)
            ahead = 0.5 * (len(pairs) - first) / first * (first >= SAMPLE)
            if self.transitions + ahead * (self.transitions - before) > self.most:
                raise Overload
            if walk.work + ahead * (for_rows := for_rows + rows) > walk.budget:
                raise Overload
        return np.concatenate(found)

    def check(self, reached: NDArray[np.bool_]) -> None:
        for pair, error in self.faults.items():
            if reached[pair // len(self.actions)]:
                self.blame(error, self.named(pair))

    def named(self, pair: int) -> str:
        state, action = divmod(int(pair), len(self.actions))
        return f"in state {self.states.item(state)!r}, under action {self.actions.item(action)!r}, "

    def blame(self, error: BaseException, where: str) -> NoReturn:
        if isinstance(error, Impasse):
            line = last_line(error)
            self.refuse(f"{place(*line) if line else 'what it returns'} depends on {error}")
        is_ours = isinstance(error, Mistake) or (isinstance(error, Fault) and not last_line(error))
        text = f"{where}{error if is_ours else cause_of(error)}".rstrip(".")
        raise InputError(f"{text}.") from error

    def tables(self, reached: NDArray[np.bool_], starts: Batch) -> Followed:
        count, positions = len(self.actions), np.flatnonzero(reached)
        check_size(len(positions), count, 0)
        parts = [*zip(*self.batches, strict=True)][:-1]
        self.batches.clear()
        pair, following, chance, reward, time, cut, faint, largest = map(np.concatenate, parts)
        asked = np.concatenate(self.asked)
        cut, faint, largest = (x * reached[asked // count] for x in (cut, faint, largest))
        kept, sizes = _in_order(pair, reached[pair // count])
        pair, following = pair[kept], following[kept]
        chance, reward, time = chance[kept], reward[kept], time[kept]
        del parts, kept

        def means(values: Floats) -> Floats:
            return np.add.reduceat(chance * values, np.cumsum(sizes) - sizes)

        if faint.max() > HEAVY * means(abs(reward)).max():
            where = self.named(asked[faint.argmax()])
            self.refuse(f"{where}too much is earned in the far tail of a draw")
        if self.task.average and not time.all():  # only its mean counts
            time = np.repeat(means(time), sizes)
        if not (self.task.total or time.all()):
            self.refuse(f"{self.named(pair[time.argmin()])}a step takes no time")
        number = np.cumsum(reached, dtype=np.int32) - 1
        state, action = np.divmod(pair, count)
        start = np.bincount(number[starts.next_state], starts.chance, len(positions))
        mdp = FiniteMDP.from_transitions(
            len(positions),
            self.actions.labels,
            state=number[state],
            action=action,
            next_state=number[np.where(following < 0, state, following)],
            probability=chance,
            reward=reward,
            terminal=following < 0,
            time=None if self.task.total else time,
            start=start,
        )
        mdp = dataclasses.replace(mdp, states=_labels(self.states, positions))
        mdp = ended(mdp) if self.task.total and not self.task.horizon else mdp
        self.task.require_no_end(mdp)
        require_end(self.task, mdp)
        return Followed(mdp, positions, float(max(cut.max(), starts.cut[0])), float(largest.max()))


def _in_order(pair: Any, wanted: NDArray[np.bool_]) -> tuple[Places, Places]:
    """The places of the wanted transitions, pair by pair, and how many each pair has.

    Each pair's lie together already, so only the pairs are sorted.
    """
    heads = np.flatnonzero(np.r_[True, pair[1:] != pair[:-1]])
    order = np.argsort(pair[heads])
    order = order[wanted[heads[order]]]
    heads, sizes = heads[order], np.diff(np.r_[heads, len(pair)])[order]
    return np.repeat(heads - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum()), sizes


def _labels(states: Discrete, positions: Places) -> NDArray[Any]:
    """A grid's are made only for these, which may be few of many."""
    if not isinstance(states, MultiDiscrete):
        return states.labels[positions]
    cells = np.column_stack(np.unravel_index(positions, states.sizes)).tolist()
    return np.array([f"({' '.join(map(str, cell))})" for cell in cells], object)
