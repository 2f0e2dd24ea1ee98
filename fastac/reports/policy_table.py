"""A learned policy as the rows of a table."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastac.engine.play.learned import Learned, has_values
from fastac.errors import InputError
from fastac.language.spaces import Box, Discrete, MultiDiscrete
from fastac.learners.parts.senses import MOST_MARKS, Coverage
from fastac.models.coordinates import Coordinate, coordinates, has_coordinates, members
from fastac.models.stages import unused

PIECE = 1 << 16
Columns = dict[str, NDArray[Any]]
_FIXED = "state", "action", "probability", "value", "seen", "changed"


def rows(learned: Learned) -> Iterator[Iterable[Any]]:
    """After a header."""
    arrays = learned.policies.arrays if learned.policies else {}
    weights = [values[0] for path, values in arrays.items() if path.rpartition(".")[2] == "w"]
    if weights and learned.chances is None and not learned.run.is_network:
        yield "weight", "value"
        yield from enumerate(weights[-1].ravel().tolist(), 1)
        return
    axes = _axes(learned)
    shape = [len(axis.values) for axis in axes]
    firsts = range(0, count := math.prod(shape), PIECE)
    places = (np.unravel_index(np.arange(i, min(i + PIECE, count)), shape) for i in firsts)
    pieces = (_columns(learned, axes, some) for some in places)
    yield list(first := next(pieces))
    for columns in itertools.chain([first], pieces):
        yield from zip(*(column.tolist() for column in columns.values()), strict=True)


def _axes(learned: Learned) -> list[Coordinate]:
    """A Box has a row for the centre of each cell in which a network notes what it has seen."""
    states = learned.states
    across = int(Coverage(states).across) if isinstance(states, Box) else 0
    too_many = learned.positions is None and learned.chances is None and len(states) > MOST_MARKS
    if across == 1 or too_many:
        raise InputError(
            f"{states} is too large for a table. In Python, `fastac.policy(trace)` gives the "
            "action in any state."
        )
    return coordinates(states, "state", across, bool(learned.run.horizon))


def _columns(learned: Learned, axes: list[Coordinate], places: Any) -> Columns:
    states = members(learned.states, axes, places)
    kept = np.flatnonzero(learned.live(states))
    extra: Columns = {}
    if learned.chances is not None:
        row, actions = np.nonzero(learned.chances[states[kept]])
        kept = kept[row]
        extra["probability"] = learned.chances[states[kept], actions]
    else:
        actions = learned.act(states[kept])
        if learned.drew:
            raise InputError("this policy is random, and has neither chances nor weights to write.")
    states, found = states[kept], dict[str, NDArray[Any]]()
    own = [(axis.name, axis.values[at[kept]]) for axis, at in zip(axes, places, strict=True)]
    names = [axis.name for axis in coordinates(learned.actions, "action", 1)]
    if isinstance(learned.states, Discrete):
        found["state"] = learned.states.labels[states]
    else:
        _add(found, own, _FIXED[1:])
    if isinstance(learned.actions, Discrete):
        found["action"] = learned.actions.labels[actions]
    else:
        _add(found, zip(names, actions.T, strict=True), _FIXED[2:])
    found |= extra
    if isinstance(learned.states, Discrete) and has_coordinates(learned.states):
        _add(found, own, _FIXED)
    if isinstance(learned.actions, MultiDiscrete):
        _add(
            found, zip(names, np.unravel_index(actions, learned.actions.sizes), strict=True), _FIXED
        )
    if has_values(learned.run):
        found["value"] = learned.values(states)
    if learned.mark:
        found[learned.mark] = learned.marked(states).astype(int)
    return found


def _add(found: Columns, columns: Iterable[tuple[str, Any]], reserved: Iterable[str]) -> None:
    """A name that is taken gets an underscore, whatever its case: readers may ignore that."""
    for name, values in columns:
        taken = {*map(str.lower, found), *reserved}
        found[name + unused(name.lower(), taken)[len(name.lower()) :]] = values
