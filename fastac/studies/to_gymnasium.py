"""`fastac.to_gymnasium`: a model for other libraries' learners."""

from collections.abc import Mapping
from typing import Any

from fastac.engine.timeline.scenario import Undiscounted, has_decisions
from fastac.errors import InputError, require
from fastac.language.parameters import changed
from fastac.models import catalog
from fastac.models.catalog import ModelSource
from fastac.models.outside.environment import Environment
from fastac.studies import given


def to_gymnasium(
    model: ModelSource,
    *,
    time_limit: int | str | None = None,
    set: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Any:
    """Make a `gymnasium.Env`, with a compiled `step`, of whatever `run` takes as a model.

    - `time_limit`: the steps after which an episode is truncated, or 0 for never. By default it is
      the model's.
    - `parameters`: changes to the model.
    """
    require("gymnasium", "gym")
    from fastac.engine.exported import ModelEnv

    changes = parameters | given.mapping("set", set)
    found = changed(catalog.find(model, changes), changes)
    if isinstance(found, Environment):
        raise InputError(f"{found.name} is a Gymnasium environment already.")
    if not has_decisions(found):
        raise InputError(f"{found.name} makes no decisions, so it is no environment.")
    own: Any = {"time_limit": time_limit, "restart": 0.0, "keep_episodes": 0}
    return ModelEnv(Undiscounted(model=found, discount=1.0, average=True, **own).completed())
