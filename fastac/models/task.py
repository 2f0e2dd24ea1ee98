"""A model with a criterion and a way of cutting its run into episodes."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastac.errors import InputError, unknown
from fastac.language.blame import blaming
from fastac.language.parameters import (
    Parameters,
    changed,
    checked,
    count,
    flag,
    meanings,
    parameter,
    real,
)
from fastac.language.spaces import Discrete
from fastac.models.ends import ended
from fastac.models.mdp import FiniteMDP
from fastac.models.model import Model, availability, has_arrays, may_terminate
from fastac.models.stages import MAX_PERIODS
from fastac.models.tabular import Tabular

KEEP_EPISODES = 2000


def switch(name: str, given: Any) -> bool:
    """An argument that is on or off, so that "false" is never taken for on."""
    return given is not None and bool(checked(name, flag, given))


class Task(Parameters):
    """A model with a criterion and a way of cutting its run into episodes.

    fastac makes one for each run, and gives it to the `declare` of the model and of the learner.
    """

    model: Model = dataclasses.field(repr=False)
    """The model, whose `states` and `actions` give the sizes of tables."""
    discount: float = dataclasses.field(repr=False)
    """The discount per unit time. It is 1 for the total reward, and for the average."""
    average: bool = dataclasses.field(default=False, repr=False)
    """Whether the criterion is the long-run average reward."""
    base: "Task | None" = dataclasses.field(default=None, repr=False)
    """Internal: under a horizon, the same with the user's model, whose state lacks the period."""
    horizon: int = parameter(None, "periods in an episode, as --horizon", count(1, MAX_PERIODS))
    restart: float = parameter(
        None, "chance, each step, of starting a new episode; auto: as the learner likes", real(0, 1)
    )
    restart_fading: float = parameter(
        None, "steps after which restarts are half as frequent; 0: never", real(0)
    )
    revisit: float = parameter(
        None, "share of episodes that begin at a random state that was met before", real(0, 1)
    )
    time_limit: int = parameter(None, "steps after which an episode is cut; 0: never", count())
    keep_episodes: int = parameter(
        None,
        f"episodes whose length and return are kept; auto: {KEEP_EPISODES}, or 0 if none ends",
        count(),
    )

    followed: ClassVar[FiniteMDP | None] = None
    """Internal: a simulator's tables, if they were found to judge a run by."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.average and self.mdp:
            self.require_no_end(self.mdp)
        if self.total and isinstance(self.model, Tabular) and self.mdp:
            vars(self)["model"] = self.model.with_table(self.mdp)

    def require_no_end(self, mdp: FiniteMDP) -> None:
        """Internal: refuse a model that terminates, under average reward."""
        if self.average and mdp.terminal.any():
            raise InputError(
                f"{self.model.name} terminates, so it has no long-run average reward. "
                "For its total reward, give --discount 1."
            )

    @classmethod
    def of(
        cls,
        model: Model,
        discount: float | str | None = None,
        average: bool | str = False,
        **parameters: Any,
    ) -> Self:
        """Internal: under the criterion that the user asked for, or else the model's own."""
        average, finite = switch("average", average), parameters.get("horizon") is not None
        if average and (finite or discount is not None):
            raise InputError(
                f"give {'--horizon' if finite else 'a discount'} or --average, not both."
            )
        if average or (discount is None and model.default_average and not finite):
            return cls(model=model, discount=1.0, average=True, **parameters)
        if discount is None and not finite:  # a horizon is a criterion of its own
            discount = model.default_discount
        if discount is None and not finite:
            raise InputError(
                f"{model.name} states no discount. Give --discount G (1 for the total reward), "
                "--average or --horizon N."
            )
        factor = 1.0 if discount is None else checked("discount", real(0, 1), discount)
        return cls(model=model, discount=factor, **parameters)

    @classmethod
    def asked(
        cls, model: Model, discount: Any, average: Any, horizon: Any, changes: Mapping[str, Any]
    ) -> Self:
        """Internal: with changes to the model, which keeps a parameter named `horizon`."""
        own = dict(changes) if horizon is None else {"horizon": horizon, **changes}
        periods = None if "horizon" in meanings(model) else own.pop("horizon", None)
        periods = own.pop("task.horizon", periods)
        for name in own.keys() - meanings(model).keys():
            raise unknown("parameter", name, dict.fromkeys([*meanings(model), "horizon"]))
        return cls.of(changed(model, own), discount, average, horizon=periods)

    def judged_by(self, followed: FiniteMDP | None) -> Self:
        vars(twin := copy.copy(self))["followed"] = followed
        return twin

    @property
    def source(self) -> Model:
        """The model as you gave it. Under a horizon, `model` has the period added to its states."""
        return (self.base or self).model

    @property
    def total(self) -> bool:
        """Whether the criterion is an episode's total reward."""
        return self.discount == 1 and not self.average

    @property
    def limit(self) -> int:
        """The time limit that is set, or else the model's; 0 for none."""
        return self.model.default_time_limit if self.time_limit is None else self.time_limit

    @property
    def limit_is_end(self) -> bool:
        """A simulator's total reward is what it earns within its time limit, if it has one."""
        return self.total and bool(self.limit) and not self.mdp

    @cached_property
    def mdp(self) -> FiniteMDP | None:
        """The model's tables, if it gives any."""
        mdp = self.model.exact(self.discount)
        return ended(mdp) if mdp and self.total and not self.horizon else mdp

    @cached_property
    def available(self) -> NDArray[np.bool_] | None:
        """An array `[state, action]` of what can be done where; None if all can, everywhere."""
        table = availability(self.model)
        if self.total and (mdp := self.mdp) and not (live := mdp.live).all():
            return (mdp.available if table is None else table) & live[:, None]
        return table

    @property
    def may_end(self) -> bool:
        """False if `step` is known never to terminate, and every state has an action."""
        if may_terminate(self.model):
            return True
        return self.available is not None and not self.available.any(axis=1).all()

    @cached_property
    def choices(self) -> list[int]:
        """Internal: the values that a schedule's A takes."""
        if self.available is None:
            return [len(self.model.actions) if isinstance(self.model.actions, Discrete) else 0]
        return [count for count in np.unique(self.available.sum(axis=1)).tolist() if count]

    @property
    def constants(self) -> dict[str, float]:
        """Internal: the variables of formulas that are known before the run."""
        same = {"A": float(self.choices[0])} if len(self.choices) == 1 else {}
        return {"discount": self.discount} | same

    @property
    def reward_bound(self) -> float | None:
        """The largest size of any transition's reward, or None if the model states none."""
        return self.model.largest_reward(self.discount)

    def tuning(self, learner: str, paper: bool) -> dict[str, Any]:
        with blaming():
            return self.model.tuning(learner, paper) or {}

    @cached_property
    def has_memory(self) -> bool:
        """Whether the model keeps anything beside its state, such as a calendar."""
        return has_arrays(self.source, self.base or self)

    @property
    def can_revisit(self) -> bool:
        """Internal: whether an episode can begin at any state."""
        return isinstance(self.model.states, Discrete) and not self.has_memory

    def completed(self, restarts: Callable[["Task"], Mapping[str, float]] | None = None) -> "Task":
        """Internal: with a default for whatever was not set.

        `restarts` gives those that the learner likes. Whoever sets `restart` gets just that.
        """
        if self.revisit and not self.can_revisit:
            raise InputError(
                f"revisit needs a model with finite states and no Array or event of its own, and "
                f"{self.model.name} is not one."
            )
        task = changed(self, {"time_limit": self.limit}) if self.time_limit is None else self
        with blaming():
            liked: Mapping[str, float] = restarts(task) if restarts and self.restart is None else {}
        kept = KEEP_EPISODES if self.model.terminates or self.limit else 0
        defaults = {"restart": 0.0, "keep_episodes": kept, **liked}
        return changed(task, {k: v for k, v in defaults.items() if getattr(task, k) is None})
