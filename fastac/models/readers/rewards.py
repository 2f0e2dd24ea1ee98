"""Rewards from a second table, matched to a model's transitions by their labels."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.models.mdp import FiniteMDP, quoted
from fastac.models.readers.cells import number_in
from fastac.models.readers.columns import Gathered
from fastac.models.readers.labels import positions_among
from fastac.models.readers.naming import NAMES, Naming, Order


def assumed_orders(model: FiniteMDP, first: Order | None) -> list[Order]:
    """How rewards with no header are read: a state, a pair or a transition, and then the reward.

    The names stand as `--columns` has them for the first file. Without that, the labels must be
    words that no other reading would fit.
    """
    if first:
        return [(*(role for role in first if role in NAMES[:n]), "reward") for n in (1, 2, 3)]
    if model.states.dtype != object or {*model.states} & {*map(str, model.actions)}:
        return []
    return [("state", "reward"), ("state", "action", "reward")]


def with_rewards(model: FiniteMDP, table: Gathered, naming: Naming) -> FiniteMDP:
    roles = [role for role in NAMES if role in table.columns]
    labels = [model.actions if role == "action" else model.states for role in roles]
    sizes = [*map(len, labels)]
    given = [_positions(table, role, known) for role, known in zip(roles, labels, strict=True)]
    keys = np.ravel_multi_index(given, sizes)
    order = np.argsort(keys, kind="stable")
    keys, paid = keys[order], table.columns["reward"][order]

    def named(key: Any) -> str:
        parts = zip(roles, labels, np.unravel_index(key, sizes), strict=True)
        return ", ".join(f"{role.replace('_', ' ')} {quoted(known[i])}" for role, known, i in parts)

    for k in np.flatnonzero((keys[1:] == keys[:-1]) & (paid[1:] != paid[:-1]))[:1]:
        raise InputError(f"{table.place(order[k : k + 2])}{named(keys[k])} has two rewards.")

    sought = _keys(model, roles)
    match = np.searchsorted(keys, sought).clip(max=len(keys) - 1)
    is_met = keys[match] == sought
    # A table of every state and next state may well price a move that cannot happen.
    if roles != [*NAMES] and roles != ["state", "next_state"]:
        idle = np.ones(len(keys), bool)
        idle[match[is_met]] = False
        idle &= (paid != 0) & (np.diff(keys, prepend=-1) > 0)
        for k in np.flatnonzero(idle)[:1]:
            raise InputError(
                f"{table.place(order[k])}{named(keys[k])} has no transitions, so its reward would "
                "never be paid. "
                + (
                    "A state's reward is paid where a decision is taken; to pay on arrival, call "
                    "the column next_state."
                    if roles == ["state"]
                    else "Add them, or leave the row out."
                )
            )
    if not _allows_unlisted(table, naming) and not is_met.all():
        gap = f"{table.header.place(0)}there is no reward for {named(sought[np.argmin(is_met)])}"
        option = naming.option([("unlisted", "0")])
        # A table that lists a 0 was meant to be whole, and bare numbers may be a grid.
        if not paid.all() or not (any(table.header.titles) or model.states.dtype == object):
            raise InputError(f"{gap}. Add it, or if all that are missing are 0, give {option}")
        warnings.warn(f"{gap}, so all that are not listed are 0 ({option}).", stacklevel=1)
    return replace(model, reward=np.where(is_met, paid[match], 0.0))


def _positions(table: Gathered, role: str, known: np.ndarray) -> np.ndarray:
    names, codes = table.names(role)
    found = positions_among(known, names)
    for k in np.flatnonzero(found < 0)[:1]:
        raise InputError(
            f"{table.place(np.argmax(codes == k))}the transitions have no "
            f"{role.removeprefix('next_')} {quoted(names[k])}. They have "
            f"{', '.join(map(quoted, known[:4]))}{' and more' * (len(known) > 4)}."
        )
    return found[codes]


def _keys(model: FiniteMDP, roles: list[str]) -> np.ndarray:
    """For each transition, what `ravel_multi_index` gives of these roles."""
    states, actions = model.shape
    pairs = np.flatnonzero(model.available)
    keys = pairs // actions * ("state" in roles)
    keys = keys * actions + pairs % actions if "action" in roles else keys
    keys = np.repeat(keys, np.diff(model.first)[pairs])
    return keys * states + model.next_state if "next_state" in roles else keys


def _allows_unlisted(table: Gathered, naming: Naming) -> bool:
    for text in naming.setting("unlisted"):
        naming.used.add(("unlisted", text))
        if number_in(text) != 0:
            raise InputError(f"{table.header.place(0)}unlisted can only be 0, not {quoted(text)}.")
    return bool(naming.setting("unlisted"))
