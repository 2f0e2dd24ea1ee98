"""Every outcome of one step from each of some pairs, checked by the guard that a run has."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastac.compiler.fingerprints import survey
from fastac.compiler.layout import Frame, Layout
from fastac.compiler.python import Interpreted
from fastac.engine.following.containers import Loose, unchanging
from fastac.engine.following.continuous import Linear, Unknown
from fastac.engine.following.laws import Outcomes
from fastac.engine.following.library import Library
from fastac.engine.following.many import spread, varying
from fastac.engine.following.merging import Unmergeable, Variables, joined
from fastac.engine.following.walk import Places, Walk, distinct
from fastac.engine.guard import Guard
from fastac.kernels.primitives import Floats
from fastac.language.compiled import Fixture, Part
from fastac.language.component import prepared
from fastac.language.rng import Rng
from fastac.models.task import Task

TOLERATED = 1e-12
"""A step that fails with no more chance than this is cut. No run would meet the failure."""
FAINT = 1e-14
"""Outcomes that are less likely than this show what the cut ones would have earned."""


class Batch(NamedTuple):
    """The first five are by transition, and the rest by pair."""

    pair: NDArray[np.int32]
    next_state: NDArray[np.int32]
    """-1 if it terminates."""
    chance: Floats
    reward: Floats
    time: Floats
    cut: Floats
    faint: Floats
    """What the faint outcomes add to the mean of |reward|, if some were cut."""
    largest: Floats
    """The largest |reward| of any outcome, if some were cut."""
    faults: dict[int, BaseException]


class Unheeded(Part):
    """In place of a statistic. It takes whatever it is given, and none of it can be read."""

    def __init__(self, path: str) -> None:
        self._past = _outlasting(path.rstrip("."))

    def add(self, *given: Any, **named: Any) -> None:
        pass

    set = clear = add

    def __getattr__(self, name: str) -> Unknown:
        return Unknown(self._past)


class Subject(Part):
    def __init__(self, task: Task) -> None:
        self.model, self.guard = prepared(task.model, task), Guard(task, task.model.step)


class Stepper(Interpreted):
    """The Python back end, with nothing known of the step's number or of the model's Arrays.

    To the guard it is the model.
    """

    _ledger = None

    def __init__(self, task: Task, budget: float) -> None:
        super().__init__(Layout(Subject(task), ("reset", "step")))
        self.k = Unknown("self.k, the number of the step")  # type: ignore[assignment]
        self.walk, self._discount = Walk(budget), task.discount
        self._form: type = tuple
        self._library = library = Library(self.walk, self._stands_for)
        self._rng, root = Outcomes(self.walk, library.item), self.value(self.layout.root)
        self._model, self._guard = root.model, root.guard
        apart = tuple(f.path for f in self.layout.frames if isinstance(f.source, Fixture))
        states = [state for state in self.layout.states if not state.path.startswith(apart)]
        for state in states:
            shape = self.layout.fields[state.path].array.shape
            self._arrays[state.path] = Loose(shape, object)
        library.memory = [*self._arrays.values()]
        self._unknown = [
            Unknown(_outlasting(x.path), int if x.kind == "i" else float) for x in states
        ]
        self._code = self._digest()

    def _digest(self) -> str:
        return survey(self.layout.functions).digest

    def has_changed_globals(self) -> bool:
        return self._digest() != self._code

    def _constant(self, member: Any) -> Any:
        if isinstance(member, Frame) and isinstance(member.source, Rng):
            return self._rng
        if isinstance(member, Frame) and isinstance(member.source, Fixture):
            return Unheeded(member.path)
        return unchanging(super()._constant(member))

    def value(self, member: Any) -> Any:
        found = super().value(member)
        return unchanging(found) if type(found) in (dict, set) else found

    def type_returned(self, method: Any, *arguments: Any) -> type:
        return self._form

    def _outcomes(self, method: Any, *arguments: Any) -> Any:
        """Of one of the model's methods, with all ways joined, so that the guard runs once."""
        walk, library = self.walk, self._library
        variables = Variables((), library.is_constant)

        def run() -> Any:
            for array, unknown in zip(library.memory, self._unknown, strict=True):
                array.flat[:] = [unknown]
            own = (library.meaning(np.array)(x) if type(x) is Loose else x for x in arguments)
            given = [[*x] if type(x) is list else x for x in own]
            result = library.meaning(method)(*given, self._rng)
            if not arguments:
                self._form = np.ndarray if isinstance(result, np.ndarray) else type(result)
            try:
                return variables.save(self._known(result, bool(arguments)))
            except Unmergeable:
                raise TypeError(f"{method.__name__} returned what is no number") from None

        def gather() -> Any:
            return walk.branch(joined(walk.rows, walk.paths(run), merge=False))

        return variables.load(walk.once(gather), walk)

    def _known(self, result: Any, is_step: bool) -> Any:
        """The reward at its mean, and the time too if nothing is discounted over it."""
        if isinstance(result, np.ndarray):
            return self._known(result.tolist(), False)
        if not isinstance(result, tuple | list):
            return result.settled() if type(result) in (Linear, Unknown) else result
        averaged = (1, 2) if len(result) == 4 and self._discount == 1 else (1,)
        parts = [*result]
        for i, x in enumerate(result):
            is_mean = is_step and i in averaged and type(x) is Linear
            parts[i] = x.mean() if is_mean else self._known(x, False)
        return parts if is_step and isinstance(result, list) else tuple(parts)

    def reset(self, rng: Any) -> Any:
        return self._outcomes(self._model.reset)

    def step(self, state: Any, action: Any, rng: Any) -> Any:
        return self._outcomes(self._model.step, state, action)

    def starts(self) -> Batch:
        """As transitions of pair 0."""
        self.walk.begin(1)
        reset = self._library.meaning(self._guard.reset)
        return self._batch(np.zeros(1, np.intp), lambda: (reset(self, None), 0.0, 1.0, False))

    def steps(self, pairs: Places, actions: int) -> Batch:
        self.walk.begin(len(pairs))
        state, action = (varying(self.walk, x) for x in np.divmod(pairs, actions))
        step = self._library.meaning(self._guard.step)
        return self._batch(pairs, lambda: step(self, state, action, None))

    def _batch(self, pairs: Places, run: Any) -> Batch:
        origin, chance, following, reward, time, ends = self._rows(run)
        following = np.where(ends, -1, following).astype(np.int32)
        cut, faults = self._losses(pairs)
        slight, was_cut = np.flatnonzero(chance < FAINT), cut > 0
        faint: Any = np.bincount(origin[slight], chance[slight] * abs(reward[slight]), len(pairs))
        largest = max(reward.max(initial=0), -reward.min(initial=0))
        if len(origin):  # outcomes that differ only in their rewards become one, of their mean
            kept, kinds = distinct([origin, following, *[time] * bool((time != time[0]).any())])
            total, base = np.bincount(kinds, chance), reward[kept]
            reward = base + np.bincount(kinds, chance * (reward - base[kinds])) / total
            origin, chance, following, time = origin[kept], total, following[kept], time[kept]
        by_pair = cut, faint * was_cut, largest * was_cut, faults
        return Batch(pairs.astype(np.int32)[origin], following, chance, reward, time, *by_pair)

    def _rows(self, run: Any) -> list[NDArray[Any]]:
        """Each outcome's place among the pairs, its chance, and the four results of its step."""
        walk = self.walk
        pieces = [[np.zeros(0, kind) for kind in (np.intp, float, np.intp, float, float, bool)]]
        with np.errstate(all="ignore"):
            for path, result in walk.paths(run):
                walk.rows = path
                piece = [path.within(walk.root), path.chance, *(spread(walk, x) for x in result)]
                pieces.append(piece if path.chance.all() else [x[path.chance > 0] for x in piece])
        return [*map(np.concatenate, zip(*pieces, strict=True))]

    def _losses(self, pairs: Places) -> tuple[Floats, dict[int, BaseException]]:
        """The chance that each pair lost, and the likeliest failure of those that fail."""
        cut, failing, faults = np.zeros(len(pairs)), np.zeros(len(pairs)), {}
        for rows, lost, cause in self.walk.losses:
            np.add.at(cut if cause is None else failing, rows, lost)
        for rows, _, cause in sorted(self.walk.losses, key=lambda loss: loss[1].max()):
            if cause is not None:
                faults.update(dict.fromkeys(pairs[rows[failing[rows] > TOLERATED]].tolist(), cause))
        return cut + failing, faults


def _outlasting(path: str) -> str:
    return f"self.{path.removeprefix('model.')}, which outlasts a step and is not in the state"
