"""A model from arrays that have names, as in .npz and .mat files."""

import difflib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastac.errors import InputError
from fastac.files import located
from fastac.models.mdp import FiniteMDP, quoted
from fastac.models.readers.arrays import LAYOUTS, from_arrays, positions, real_array, shape_of
from fastac.models.readers.naming import NAMES, OPTIONS, Naming, key, quantity, role_of

_ALIASES = {
    **dict.fromkeys(("q", "transition", "transitions"), "probability"),
    **dict.fromkeys(("beta", "gamma", "discountfactor"), "discount"),
    **{key(name): name for name in OPTIONS},
}
_SHOWN = {"probability": "P", "reward": "R"}
_WEIGHTY = ("terminal", "discount", "reward_rate")
"""To pass over an array that was meant for one of these would change the model unseen."""


@dataclass(frozen=True)
class Archive:
    origin: str
    arrays: dict[str, Any]
    is_matlab: bool = False


def meaning(name: str) -> str:
    """A role, one of OPTIONS, or "unknown"."""
    last = name.rpartition(".")[2]
    return _ALIASES.get(key(last)) or role_of(last)


def from_archive(archive: Archive, paid: Archive | None, naming: Naming) -> FiniteMDP:
    """`paid` holds the rewards, if they are arrays in a second file."""
    with located(f"{archive.origin}: "):
        found = _by_role(archive, naming)
        if "reward" not in naming.needs and "reward" in found:
            raise InputError("both this file and --rewards give the reward. Keep one.")
    origin = archive.origin
    if paid:
        with located(f"{paid.origin}: "):
            found["reward"] = _by_role(paid, naming.for_rewards())["reward"]
        origin += f" with {paid.origin}"
    found.setdefault("reward", 0.0)
    with located(f"{origin}: "):
        for name in found.keys() & {"layout", "discount"}:
            value = np.asarray(found[name], object)
            found[name] = value.item() if value.size == 1 else str(value)
        if "next_state" not in found:
            return _from_grids(found, naming, archive.is_matlab)
        if not archive.is_matlab and all(_shape(found[role]) for role in NAMES):
            return _from_positions(found)
        if "start" in found:
            raise InputError("a start distribution needs states that are positions from 0.")
    return _from_labels(origin, found)


def _shape(value: Any) -> tuple[int, ...] | None:
    """None if it is no array of real numbers."""
    try:
        return shape_of(real_array("", value))
    except InputError:
        return None


def _by_role(archive: Archive, naming: Naming) -> dict[str, Any]:
    arrays, names = archive.arrays, [*archive.arrays]
    chosen = naming.chosen(names)
    naming.used.update(chosen.values())
    roles = {name: meaning(name) for name in names}
    if naming.is_second and len(names) == 1 and roles[names[0]] != "cost":
        roles[names[0]] = "reward"
    taken = {quantity(role) for role, _ in chosen.values()}
    roles = {name: "note" if quantity(role) in taken else role for name, role in roles.items()}
    roles |= {names[i]: role for i, (role, _) in chosen.items()}

    def having(role: str) -> list[str]:
        """Of several, those with most axes: a workspace may have a number p beside its P."""
        found = [name for name in names if quantity(roles[name]) == role]
        least = 3 if role == "probability" else 1
        full = (name for name in found if len(_shape(arrays[name]) or ()) >= least)
        return [*full] or found if len(found) > 1 else found

    is_grid = any(len(_shape(arrays[name]) or ()) > 1 for name in having("probability"))
    if is_grid or not having("next_state"):
        roles = {name: "note" if role in NAMES else role for name, role in roles.items()}
        needs = [role for role in naming.needs if role not in NAMES]
    else:
        needs = [*naming.needs]
        for role in (role for role in NAMES[:2] if not having(role)):
            roles |= dict.fromkeys(having(f"{role}s"), role)
    if lacking := [role for role in needs if not having(role)]:
        raise _lacks(lacking, {n: a for n, a in arrays.items() if roles[n] == "unknown"}, naming)

    found = {}
    for role in dict.fromkeys(map(quantity, roles.values())).keys() - {"note", "unknown"}:
        name, *others = having(role)
        if others:
            raise InputError(
                f"two arrays give {_SHOWN.get(role, role)}: {quoted(name)} and "
                f"{quoted(others[0])}. Choose one, as with {naming.option([(roles[name], name)])}"
            )
        is_sure = name == "R" or (name == role and not archive.is_matlab)
        is_sure |= names.index(name) in chosen or role in OPTIONS or "next_state" in needs
        if _shape(arrays[name]) == () and not is_sure:  # as a workspace's r, time or done
            raise _doubt(f"{quoted(name)} is one number.", name, roles[name], naming)
        if arrays[name] is None:
            raise InputError(
                f"{quoted(name)} holds Python objects or MATLAB's, which are not loaded. Save "
                "plain arrays: for a sparse model, state, action, next_state, probability, reward."
            )
        found[role] = (
            arrays[name] if role == roles[name] else _negative(real_array(name, arrays[name]))
        )
    unfound = [role for role in _WEIGHTY if role not in found]
    for name in (name for name in names if roles[name] == "unknown"):
        begun = (role for role in unfound if key(name).startswith(key(role)))
        for role in [*difflib.get_close_matches(name.lower(), unfound, 1, 0.8), *begun][:1]:
            raise _doubt(f"unknown array {quoted(name)}.", name, role, naming)
    return found


def _doubt(cause: str, name: str, role: str, naming: Naming) -> InputError:
    return InputError(
        f'{cause} Did you mean "{role}"? Give {naming.option([(role, name)])} if so, or '
        f"note={name} to leave it out."
    )


def _negative(values: Any) -> Any:
    return [*map(_negative, values)] if isinstance(values, list) else 0 - values.astype(float)


def _lacks(lacking: list[str], unknown: dict[str, Any], naming: Naming) -> InputError:
    axes = {name: len(_shape(array) or ()) for name, array in unknown.items()}
    likely = sorted((name for name in axes if axes[name]), key=lambda name: -axes[name])
    pairs = [(_SHOWN.get(role, role), name) for role, name in zip(lacking, likely, strict=False)]
    fixes = [naming.option(pairs)] * bool(pairs)
    fixes += ["--rewards FILE"] * (lacking[len(pairs) :] == ["reward"] and not naming.is_second)
    among = f" among {', '.join(map(quoted, [*unknown][:12]))}" * bool(unknown)
    fix = f" If it is right, give {' and '.join(fixes)}" * bool(fixes)
    return InputError(
        f'there is no array named "{_SHOWN.get(lacking[0], lacking[0])}"{among}.{fix}'
    )


def _from_grids(found: dict[str, Any], naming: Naming, is_matlab: bool) -> FiniteMDP:
    is_cells = is_matlab and isinstance(found["probability"], list)
    P = found["probability"] = real_array("P", found["probability"])
    if is_matlab and isinstance(P, np.ndarray) and P.ndim == 2 and "s_indices" not in found:
        P = found["probability"] = P[:, :, None]  # MATLAB drops a last axis of length 1
    shape = shape_of(P)
    named = [name for name, axes in LAYOUTS.items() if axes in naming.orders]
    naming.used.update(LAYOUTS[name] for name in named[:1])
    layout = named[0] if named else found.get("layout")
    is_cube = len(shape) == 3 and len({*shape}) == 1 and shape[0] > 1
    if is_matlab and not layout and not is_cells and len(shape) == 3 and shape[0] == shape[1]:
        layout = "matlab" if not is_cube or (_adds_up(P, 1) and not _adds_up(P, 2)) else None
    if is_cube and not layout and not is_cells and not isinstance(P, list):
        first, *others = (replace(naming, orders=()).option(order=o) for o in LAYOUTS.values())
        raise InputError(
            f"P has shape {shape}: there are as many states as actions, so its axes must be named. "
            f"Give {first} for MDPtoolbox's layout, {others[0]} for QuantEcon's, or {others[1]} "
            "for MATLAB's."
        )
    if is_matlab and (layout == "matlab" or (is_cells and not layout)):
        # A cell array has a matrix for each action, and a dense array may stand beside one.
        for role, value in found.items():
            if isinstance(value, np.ndarray) and value.ndim == 3:
                found[role] = np.moveaxis(value, 2, 0)
        found["probability"], layout = P if is_cells else found["probability"], "mdptoolbox"
    found["layout"] = layout
    return from_arrays(found.pop("probability"), found.pop("reward"), **found)


def _adds_up(P: np.ndarray, axis: int) -> bool:
    totals = P.sum(axis)
    return bool(((totals == 0) | (np.abs(totals - 1) < 0.03)).all())


def _from_positions(found: dict[str, Any]) -> FiniteMDP:
    states, actions = found.pop("states", None), found.pop("actions", None)
    for name in found.keys() & {"layout", "s_indices", "a_indices"}:
        raise InputError(f"{name} is for an array P, and here are a table's columns.")
    for name in found.keys() - {"discount"}:
        found[name] = (positions if name in NAMES else real_array)(name, found[name])
    _refuse_uneven({name: found[name] for name in found.keys() - {"discount", "start"}})
    counts = max(found["state"].max(), found["next_state"].max()), found["action"].max()
    names = [
        int(last) + 1 if given is None else np.asarray(given, object).ravel()
        for given, last in zip((states, actions), counts, strict=True)
    ]
    return FiniteMDP.from_transitions(*names, **found)


def _from_labels(origin: str, found: dict[str, Any]) -> FiniteMDP:
    from fastac.models.readers.columns import from_columns
    from fastac.models.readers.frames import from_frame

    given = {role: found[role] for role in found if role not in OPTIONS}
    columns = {r: np.asarray(c, getattr(c, "dtype", object)) for r, c in given.items()}
    with located(f"{origin}: "):
        _refuse_uneven(columns)
    whole = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
    table = from_frame(origin, [*columns], whole, Naming())
    return from_columns(replace(table, discount=found.get("discount")))


def _refuse_uneven(columns: dict[str, Any]) -> None:
    for name, column in columns.items():
        if np.shape(column) not in ((), np.shape(columns["state"])[:1]):
            raise InputError(f"{name} must have one entry for each entry of state.")
