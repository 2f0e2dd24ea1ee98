"""The interface of a problem, for built-in models and users' simulators alike."""

import inspect
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError
from fastac.kernels.parts import Part
from fastac.language.component import Component
from fastac.language.loading import blaming
from fastac.language.spaces import Discrete, Space
from fastac.models.mdp import FiniteMDP


class Model(Component):
    """A simulator. A subclass gives `states`, `actions` and two methods that are compiled:

        reset(self, rng) -> state
        step(self, state, action, rng) -> (next_state, reward, [elapsed,] terminated)

    Its annotated attributes are parameters, which `--set` can change.
    """

    default_time_limit: ClassVar[int] = 0
    default_average: ClassVar[bool] = False
    """Whether the long-run average reward is the criterion when the user names none."""

    if TYPE_CHECKING:  # a subclass may give each as a class attribute or as a property

        @property
        def states(self) -> Space: ...
        @property
        def actions(self) -> Space: ...
        @property
        def default_discount(self) -> float | None: ...
        @property
        def reward_bound(self) -> float | None: ...
        @property
        def timed(self) -> bool: ...
        @property
        def terminates(self) -> bool: ...

    else:
        default_discount = None
        reward_bound = None
        """The largest |reward| of any transition, if there is one. Theorem 2 needs it."""
        timed = True
        """False promises that every transition takes one unit of time."""
        terminates = True
        """False promises that no transition terminates."""

    def check_interface(self) -> None:
        """Refuse a subclass that lacks a part."""
        self.require(Model, "reset(self, rng)", "step(self, state, action, rng)")
        if self.exact.__func__ is not Model.exact:  # type: ignore[attr-defined]
            return  # its spaces come from tables, which may be slow to build
        for name in ("states", "actions"):
            with blaming():
                given = inspect.getattr_static(self, name, None) and getattr(self, name)
            if not isinstance(given, Space):
                raise InputError(
                    f"{type(self).__name__} needs `{name} = fastac.Discrete(n)`, or a "
                    "fastac.MultiDiscrete or fastac.Box."
                )
        with blaming():
            available: Any = self.available()
        if available is None:
            return
        finite = isinstance(self.states, Discrete) and isinstance(self.actions, Discrete)
        bools = isinstance(available, np.ndarray) and available.dtype.kind == "b"
        if not (finite and bools and available.shape == (len(self.states), len(self.actions))):
            raise InputError(
                f"{type(self).__name__}.available must return a NumPy array of bools, with a row "
                "for each of finitely many states and a column for each action."
            )

    def part(self, task: Any, called: Iterable[str]) -> Part:
        part = super().part(task, called)
        unread = hasattr(self, "time_limit") and "time_limit" not in part.members
        if unread and not self.default_time_limit:
            raise InputError(
                f"{type(self).__name__}.time_limit would have no effect. "
                "Name it default_time_limit."
            )
        return part

    def largest_reward(self, discount: float) -> float | None:
        """`reward_bound`, for models in which it depends on the discount."""
        return self.reward_bound

    def available(self) -> NDArray[np.bool_] | None:
        """[state, action]: which actions can be taken where; None if all can, everywhere."""
        return None

    def exact(self, discount: float) -> FiniteMDP | None:
        """The same problem as tables, if it has that form: what `solve` and `inspect` work from."""
        return None

    def tuning(self, learner: str, paper: bool) -> dict[str, Any]:
        """Settings that suit a learner on this model, in place of the learner's own defaults."""
        return {}
