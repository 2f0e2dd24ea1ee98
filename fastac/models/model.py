"""The interface of a problem, for built-in models and users' simulators alike."""

import ast
import copy
import inspect
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastac.compiler.fingerprints import mentions
from fastac.compiler.layout import Layout, State
from fastac.compiler.source import syntax
from fastac.errors import InputError
from fastac.language.blame import blaming
from fastac.language.compiled import Fixture
from fastac.language.component import Component, attributes, contents, require
from fastac.language.loading import accepts
from fastac.language.rng import Rng
from fastac.language.spaces import Discrete, MultiDiscrete, Space
from fastac.models.heuristics import rules_of
from fastac.models.ledger import Ledger, own_fixtures
from fastac.models.mdp import FiniteMDP, check_size


class Model(Component):
    """The base class of simulators.

    A subclass gives `reset` and `step`, and its spaces `states` and `actions`: each a `Discrete`, a
    `MultiDiscrete` or a `Box`. Its annotated attributes are parameters, which `--set` can change.
    """

    default_time_limit: ClassVar[int] = 0
    """The most steps in an episode when the user sets no `time_limit`; 0 for no limit."""
    default_average: ClassVar[bool] = False
    """Whether the long-run average reward is the criterion when the user names none."""

    _ledger: ClassVar[Ledger | None] = None
    """If it has statistics or streams."""

    if TYPE_CHECKING:  # a subclass may give each as a class attribute or as a property

        @property
        def states(self) -> Space:
            """The space of states."""

        @property
        def actions(self) -> Space:
            """The space of actions."""

        @property
        def default_discount(self) -> float | None:
            """The discount when the user names no criterion. 1 means an episode's total reward."""

        @property
        def reward_bound(self) -> float | None:
            """The largest size of any transition's reward, or None. Gosavi's bound needs it."""

        @property
        def timed(self) -> bool:
            """False promises that every transition takes one unit of time."""

        @property
        def terminates(self) -> bool:
            """False promises that no transition terminates."""

    else:
        default_discount = None
        reward_bound = None
        timed = True
        terminates = True

    @abstractmethod
    def reset(self, rng: Rng) -> Any:
        """Return the first state of an episode."""

    @abstractmethod
    def step(self, state: Any, action: Any, rng: Rng) -> tuple[Any, ...]:
        """Take an action in a state, and return `(next_state, reward, terminated)`.

        If steps take different times, return `(next_state, reward, elapsed, terminated)`.
        """

    def largest_reward(self, discount: float) -> float | None:
        """Return the `reward_bound`, for a model in which it depends on the discount."""
        return self.reward_bound

    available: ClassVar[Callable[..., Any]] = lambda self: None
    """Which actions can be taken where. Without it, all can be everywhere.

    `available(self, state)` returns a bool for each action, or `available(self)` a row of them for
    each state.
    """

    def exact(self, discount: float) -> FiniteMDP | None:
        """Return the same problem as tables, if you have them, for `solve` and `inspect`."""
        return None

    def tuning(self, learner: str, paper: bool) -> dict[str, Any]:
        """Return settings that suit the learner of that name on this model, as its defaults."""
        return {}

    def _finish(self, task: Any) -> None:
        if fixtures := own_fixtures(self):
            vars(self)["_ledger"] = Ledger(fixtures, has_clock=False)

    def _check(self) -> None:
        """Refuse a subclass that lacks a part."""
        require(self, "reset(self, rng)", "step(self, state, action, rng)")
        require(self, *(f"{name}(self, state, rng)" for name in rules_of(self)))
        stray = hasattr(self, "time_limit") and not self.default_time_limit
        if stray and "time_limit" not in mentions(
            self, *attributes(self).keys() - {*dir(Model)}, "reset", "step"
        ):
            raise InputError(
                f"{type(self).__name__}.time_limit would have no effect. "
                "Name it default_time_limit."
            )
        if type(self).exact is not Model.exact:
            return  # its spaces come from tables, which may be slow to build
        for name in ("states", "actions"):
            with blaming():
                given = inspect.getattr_static(self, name, None) and getattr(self, name)
            if not isinstance(given, Space):
                raise InputError(
                    f"{type(self).__name__} needs `{name} = fastac.Discrete(n)`, or a "
                    "fastac.MultiDiscrete or fastac.Box."
                )


def may_terminate(model: Model) -> bool:
    """False if it promises not to, or if every `return` of its `step` ends in False."""
    tree = inspect.isfunction(step := type(model).step) and syntax(step)
    returned = (
        [node.value for node in ast.walk(tree) if isinstance(node, ast.Return)] if tree else []
    )
    never = (isinstance(x, ast.Tuple) and ast.unparse(x).endswith(", False)") for x in returned)
    return bool(model.terminates) and not (returned and all(never))


def has_arrays(model: Model, task: Any) -> bool:
    """Whether it has state of its own. Statistics and streams are none, and a calendar is some."""
    twin = copy.copy(model)
    with blaming():
        vars(twin).update(twin.declare(task) or {})
    frames = Layout(twin, ("reset", "step")).frames
    members = (x for f in frames if not isinstance(f.source, Fixture) for x in f.members.values())
    return hasattr(model, "_calendar") or any(isinstance(x, State) for x in contents([*members]))


def availability(model: Model) -> NDArray[np.bool_] | None:
    """[state, action]: which actions can be taken where; None if all can, everywhere."""
    by_state = not accepts(model.available, 0)
    with blaming():
        if not by_state and (table := model.available()) is None:
            return None
        who, states, actions = f"{type(model).__name__}.available", model.states, model.actions
        if not (isinstance(states, Discrete) and isinstance(actions, Discrete)):
            raise InputError(f"{who} needs finitely many states and actions.")
        if by_state:
            check_size(len(states), len(actions), 0)
            grid = states.sizes if isinstance(states, MultiDiscrete) else None
            table = np.empty((len(states), len(actions)), bool)
            for position, state in enumerate(np.ndindex(grid) if grid else range(len(states))):
                row = np.asarray(model.available(state))
                if row.dtype.kind != "b" or row.size != len(actions):
                    raise InputError(
                        f"{who} must return a bool for each of the {len(actions):,} actions, and "
                        f"for state {state} it does not."
                    )
                table[position] = row.ravel()
    if not (isinstance(table, np.ndarray) and table.dtype.kind == "b") or table.shape != (
        len(states),
        len(actions),
    ):
        raise InputError(
            f"{who} must return a NumPy array of bools, with a row for each state and a column "
            "for each action."
        )
    return table
