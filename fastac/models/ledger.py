"""A model's fixtures: each run's own copies of them, and the clock that its statistics go by."""

import copy
from typing import Any, TypeVar

from fastac.compiler.class_bodies import under_parameters
from fastac.compiler.layout import SWEPT
from fastac.errors import InputError
from fastac.kernels import generator
from fastac.kernels.primitives import Floats
from fastac.language.compiled import Array, Fixture, Link, Part, Sealed
from fastac.language.component import Component, attributes, contents, holds
from fastac.language.rng import Rng
from fastac.language.roles import Role
from fastac.language.streams import Stream
from fastac.models.tallies import CLEARED, NOW, Count, Tally, TimeAverage

T = TypeVar("T", bound=Part)


def links(parts: Any, kind: type[T]) -> tuple[T, ...]:
    """To those of this kind. Compiled code finds the parts themselves."""
    found: Any = tuple(Link(part) for part in parts if isinstance(part, kind))
    return found


class Ledger(Sealed):
    span: Floats = Array({"end": 2}, role=Role.SPAN)
    """Its time runs on through episodes."""
    began: float = Array()
    """When this episode did."""
    episodes: int = Array(integer=True)
    secret: int = Array(integer=True)
    """Drawn once, so that an episode's streams do not depend on what the last ones drew."""

    def __init__(self, fixtures: dict[str, Fixture], has_clock: bool) -> None:
        """An EventModel `has_clock`. Any other's time passes after each step."""
        self.has_clock, parts = has_clock, [*fixtures.values()]
        self.counts, self.tallies = links(parts, Count), links(parts, Tally)
        self.averages, self.streams = links(parts, TimeAverage), links(parts, Stream)
        self.is_seeded = bool(self.streams)
        for name, fixture in fixtures.items():
            fixture.fit(name, self)

    def begin(self, rng: Rng) -> None:
        """An episode."""
        if self.is_seeded and self.episodes == 0:
            self.secret = rng.bits()
        self.began, self.episodes = self.span[NOW], self.episodes + 1
        for i in range(len(self.averages)):
            self.averages[i].move(self.averages[i].initial)
        for i in range(len(self.streams)):
            self.streams[i].word = self.seed(self.streams[i].salt, 0)  # type: ignore[arg-type]

    def seed(self, salt: int, number: int) -> int:
        return generator.offspring(generator.offspring(self.secret, 0, self.episodes), salt, number)

    def clear(self) -> None:
        """Forget all that the statistics have seen, as at the end of a warm-up."""
        self.span[CLEARED] = self.span[NOW]
        for group in (self.counts, self.tallies, self.averages):
            for i in range(len(group)):
                group[i].clear()


def own_fixtures(model: Component) -> dict[str, Fixture]:
    """Give a model its own copy of each, and of the parts that hold them. Returns them by name."""
    found: dict[str, Fixture] = {}

    def adopt(owner: Any, prefix: str, copies: dict[int, Any]) -> None:
        """Two names for one fixture stay so, but each part has its own of those on its class."""
        own = copies if owner is model else {}
        held = {name: x for name, x in attributes(owner).items() if _has_fixtures(x)}
        for name in sorted(held, key=lambda name: (not isinstance(held[name], Part), name)):
            known = copies if name in vars(owner) else own
            vars(owner)[name] = copied(held[name], prefix + name, known)

    def copied(value: Any, name: str, copies: dict[int, Any]) -> Any:
        if isinstance(value, tuple | list | dict) and len(value) > SWEPT:
            raise InputError(f"{name} has {len(value):,} parts, and the limit is {SWEPT}.")
        if isinstance(value, dict):
            return {key: copied(item, f"{name}.{key}", copies) for key, item in value.items()}
        if isinstance(value, tuple | list):
            items = (copied(item, f"{name}.{i}", copies) for i, item in enumerate(value))
            return getattr(type(value), "_make", tuple)(items)
        if _has_fixtures(value) and id(value) not in copies:
            copies[id(value)] = twin = copy.copy(value)
            if isinstance(twin, Fixture):
                found[name] = twin
            elif vars(twin).get("_ledger"):  # a model inside this one, whose time is this one's
                vars(twin)["_ledger"] = None
            adopt(twin, f"{name}.", copies)
        return copies.get(id(value), value)

    vars(model).update(under_parameters(model))
    adopt(model, "", {})
    return found


def _has_fixtures(value: Any, inside: tuple[int, ...] = ()) -> bool:
    def has(part: Any) -> bool:
        ledger = getattr(part, "__dict__", {}).get("_ledger")
        if not isinstance(part, Part) or id(part) in inside or getattr(ledger, "has_clock", False):
            return False
        members = attributes(part).values()
        return isinstance(part, Fixture) or any(
            _has_fixtures(x, (*inside, id(part))) for x in members
        )

    return holds(value, Part) and any(map(has, contents(value)))
