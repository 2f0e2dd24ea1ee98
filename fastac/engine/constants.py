"""Named constants in formulas: `actor_step=k**-p` with `p=0.7`.

Their values are written into the formulas before a run begins.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from fastac.engine.heritage.origin import AGE
from fastac.engine.identity import parent
from fastac.errors import InputError
from fastac.language.component import C, Component
from fastac.language.formula import free_names, schedules, with_constants
from fastac.language.parameters import changed, checked, meanings, real
from fastac.learners.learner import TABLES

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
    """The names that formulas leave to be constants: those among some settings, or a class's."""
    found: list[str] = []
    for kind, owner in {"model": model, "learner": learner}.items():
        tables = [getattr(owner, table, {}) for table in TABLES]
        for name in schedules(owner):
            usual = getattr(owner, name), *(table.get(name) for table in tables)
            typed = changes.get(f"{kind}.{name}", changes.get(name))
            texts = (str(text) for text in (usual if typed is None else [typed]) if text)
            names = (n for text in texts for n in free_names(re.sub(r"{\w+}", "1", text)))
            found += [n for n in names if n not in _own(owner)]
    return list(dict.fromkeys(found))


def _own(owner: Component) -> set[str]:
    """The parameters that a user's class adds to ours. Its formulas may name them."""
    return meanings(owner).keys() - meanings(parent(owner)).keys()


def constants_of(given: Mapping[str, Any], owners: Mapping[str, Any]) -> Constants:
    taken = {name: owner for owner in owners for name in meanings(owners[owner])}
    for name in sorted(given.keys() & {*taken, *ARGUMENTS, AGE}):
        whose = taken[name] if taken.get(name) in ("model", "learner") else "run"
        raise InputError(
            f"{name} is a setting of the {whose}, so it cannot also be a constant in a formula. "
            "Call the constant something else."
        )
    return Constants({name: checked(name, real(), given[name]) for name in sorted(given)}, {})


def settled(kind: str, owner: C, constants: Constants, changes: dict[str, Any]) -> C:
    """The "model" or "learner" with numbers for the names in its formulas.

    Each such formula is noted among the `constants`, and among its `changes` for a resume to find.
    """
    for name, uses in schedules(owner).items():
        if (formula := getattr(owner, name)) and (free := free_names(formula.text)):
            own = {n: checked(n, real(), getattr(owner, n)) for n in _own(owner) & {*free}}
            write = partial(with_constants, values=constants.constants | own, uses=uses)
            constants.formulas[f"{kind}.{name}"] = formula.text
            changes[name] = checked(name, write, formula.text)
            owner = changed(owner, {name: changes[name]})
    return owner
