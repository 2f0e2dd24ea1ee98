"""Named constants in formulas: `actor_step=k**-p` with `p=0.7`.

Their values are written into the formulas before a model or learner sees them.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fastac.engine.heritage.origin import AGE
from fastac.errors import InputError
from fastac.language.component import Component
from fastac.language.formula import free_names, schedules, with_constants
from fastac.language.parameters import checked, meanings, real

ARGUMENTS = (
    *("model", "learner", "steps", "replicas", "seed"),
    *("discount", "average", "preset", "start_from"),
)
"""The names that are `configure`'s own. All others are parameters or constants."""


class Constants(NamedTuple):
    """As a trace's settings hold them."""

    constants: dict[str, float]
    formulas: dict[str, str]
    """As typed, by names such as "learner.actor_step"."""


def mentioned(changes: Mapping[str, Any], model: Component, learner: Component) -> list[str]:
    """The names that the formulas among some settings leave to be constants."""
    owners = {"model": model, "learner": learner}
    keys = (k for o in owners for name in schedules(owners[o]) for k in (name, f"{o}.{name}"))
    texts = (text for key in keys if isinstance(text := changes.get(key), str))
    return list(dict.fromkeys(name for text in texts for name in free_names(text)))


def settled(
    given: Mapping[str, Any], shares: dict[str, dict[str, Any]], owners: Mapping[str, Any]
) -> Constants | None:
    """Write the `given` constants into the formulas among each owner's share of the changes."""
    taken = {name: owner for owner in owners for name in meanings(owners[owner])}
    for name in sorted(given.keys() & {*taken, *ARGUMENTS, AGE}):
        whose = taken[name] if taken.get(name) in ("model", "learner") else "run"
        raise InputError(
            f"{name} is a setting of the {whose}, so it cannot also be a constant in a formula. "
            "Call the constant something else."
        )
    values, typed = {name: checked(name, real(), given[name]) for name in sorted(given)}, {}
    for owner in ("model", "learner"):
        for name in schedules(owners[owner]):
            text = shares[owner].get(name)
            if isinstance(text, str) and values.keys() & free_names(text):
                typed[f"{owner}.{name}"] = text.strip()
                shares[owner][name] = with_constants(text, values)
    return Constants(values, typed) if values else None
