"""`fastac policy`: what one replica has learned, as a Python callable and as a table."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.analysis.learning_run import LearningRun
from fastac.engine.driver import check_progress
from fastac.engine.play.learned import Learned, has_values
from fastac.engine.simulation import checked_seed
from fastac.errors import InputError
from fastac.files import PathLike, spare, writing
from fastac.language.parameters import checked, count
from fastac.language.spaces import Box, Discrete, MultiDiscrete
from fastac.learners.roster import LearnerSource
from fastac.models.catalog import ModelSource
from fastac.models.mdp import quoted
from fastac.models.stages import label_of
from fastac.models.task import switch
from fastac.reports import policy_table
from fastac.reports.text import cell
from fastac.studies import given
from fastac.studies.best import Best, best
from fastac.trace import reader


class Policy:
    """What one replica has learned, from `fastac.policy`. Call it with a state to get an action.

    States and actions are labels, tuples or numbers, as the model declares them.
    """

    def __init__(self, learned: Learned, best: Best | None, inputs: tuple[object, ...]) -> None:
        self._learned = learned
        self._inputs = inputs  # what it was made from, which its table must not replace
        self.states, self.actions, self.learner = learned.states, learned.actions, inputs[2]
        self.trace = learned.run.trace
        """The trace that it came from."""
        self.replica = learned.replica
        """The number of its replica there."""
        self.best = best
        """With `replica="best"`, how it was chosen; otherwise None. `best.value` is what it earns,
        and `best.evaluation` has the details, unless that value is exact."""
        self.chances = learned.chances
        """The chance of each `[state, action]`, for a softmax actor on finite states."""
        arrays = learned.policies.arrays if learned.policies else {}
        self.arrays = {path.rpartition(".")[2]: values[0] for path, values in arrays.items()}
        """An actor's arrays, such as the weights `"w"`, by name."""

    def __call__(self, state: Any) -> Any:
        if not self._learned.live(held := self._read(state))[0]:
            raise InputError(f"state {quoted(state)} is terminal: it has no action.")
        return self._written(self._learned.act(held)[0])

    def value(self, state: Any) -> float:
        """The learner's estimate of a state's value."""
        if not has_values(self._learned.run):
            raise InputError("this learner has no array in the role of a state's value.")
        return float(self._learned.values(self._read(state))[0])

    def seen(self, state: Any) -> bool:
        """Whether the learner ever acted in a state, or for a `Box` in a grid's cell around it."""
        if self._learned.mark != "seen":
            raise InputError("this learner keeps no count of the states that it has seen.")
        return bool(self._learned.marked(self._read(state))[0])

    @cached_property
    def positions(self) -> NDArray[Any]:
        """For each state, the position of its action, or -1 where there is none to take."""
        learned = self._learned
        if isinstance(self.states, Discrete) and isinstance(self.actions, Discrete):
            found = np.full(len(self.states), -1)
            live = np.flatnonzero(learned.live(np.arange(len(found))))
            found[live] = learned.act(live)
            if not learned.drew:
                return found
        raise AttributeError("this policy is not one action for each state, so it has no table.")

    @cached_property
    def table(self) -> dict[Any, Any]:
        """The action for each state that has one."""
        live = np.flatnonzero(self.positions >= 0).tolist()
        assert isinstance(self.states, Discrete)
        return {self.states.item(s): self._written(self.positions[s]) for s in live}

    def rows(self) -> Iterator[Iterable[Any]]:
        """The rows of `to_csv`, with the header first."""
        return policy_table.rows(self._learned)

    def to_csv(self, path: PathLike, overwrite: bool = False) -> None:
        """Write it as a table of states and their actions."""
        given.path("the file to write", path)
        spare(path, *self._inputs)
        with writing(path, switch("overwrite", overwrite)) as draft, draft.open("wb") as out:
            for row in self.rows():
                cells = (cell(x) if isinstance(x, str) else str(x).encode() for x in row)
                out.write(b",".join(cells) + b"\n")

    @cached_property
    def _by_label(self) -> dict[str, int]:
        assert isinstance(self.states, Discrete)
        return {str(label): i for i, label in enumerate(self.states.labels.tolist())}

    def _read(self, state: Any) -> NDArray[Any]:
        """A state as the loop holds it, alone in an array."""
        states = self.states
        try:
            if isinstance(states, Discrete) and not isinstance(states, MultiDiscrete):
                return np.array([self._by_label[label_of(state)]])
            flat = _flat(state, states.names)
            if isinstance(states, MultiDiscrete):
                return np.array([np.ravel_multi_index([*map(operator.index, flat)], states.sizes)])
            if np.isfinite(point := np.asarray(flat, float).reshape(1, len(states))).all():
                return point
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError(f"{quoted(state)} is not among the states, {states}.")

    def _written(self, action: Any) -> Any:
        """An action as its model takes it."""
        if isinstance(self.actions, Box):
            return action.item() if self.actions.plain else action
        return self.actions.item(int(action))

    def __repr__(self) -> str:
        kind = "an actor" if self._learned.positions is None else "a table"
        return f"<Policy: {kind} from {self.states} to {self.actions}>" + (
            f"\n{self.best}" if self.best else ""
        )


def _flat(state: Any, names: Any) -> Any:
    """The coordinates of a state as Gymnasium may give it: in dictionaries, tuples and arrays."""
    if isinstance(state, Mapping):
        return [*map(_named(state, ()).__getitem__, names)]
    return [*_named(state, ()).values()] if isinstance(state, tuple) else np.ravel(state)


def _named(part: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(part, Mapping | tuple) and len(part := np.ravel(part).tolist()) == 1:
        return {"_".join(keys): part[0]}
    items = part.items() if isinstance(part, Mapping) else enumerate(part)
    return {n: x for key, inner in items for n, x in _named(inner, (*keys, str(key))).items()}


def policy(
    trace: PathLike | reader.Trace,
    replica: int | str = 0,
    *,
    seed: int | str = 0,
    episodes: int | str | None = None,
    model: ModelSource | None = None,
    learner: LearnerSource | None = None,
    same_code: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Policy:
    """One replica's policy at the end of a run, as a function from a state to an action.

    - `replica`: its number, from 0, or `"best"`. The best is chosen by exact values if the model
      has tables, and else by playing. `best` of the result then says what it earns.
    - `episodes`: how many to play for each replica, in choosing the best.
    - `seed`: governs those episodes, and a random actor's draws.
    - `model`, `learner`: your own code. Playing needs both, and your own actor needs its learner.
    """
    run, key = (
        LearningRun(given.trace(trace).of_learning()),
        checked_seed(seed),
    )
    code = given.code(model), given.code(learner), same_code
    check_progress(progress)
    if isinstance(replica, str) and replica == "best":
        chosen = best(run, code, episodes, key, progress)
    elif episodes is not None:
        raise InputError("--episodes is for --replica best.")
    else:
        chosen = None
    index = chosen.replica if chosen else checked("replica", _number(run.trace), replica)
    return Policy(Learned(run, index, *code, key), chosen, (run.trace.path, *code[:2]))


def _number(trace: reader.Trace) -> Callable[[Any], int]:
    def read(replica: Any) -> int:
        try:
            return int(count(0, trace.replicas - 1)(replica))
        except ValueError as error:
            raise ValueError(f'{error}; or give "best"') from None

    return read
