"""Where paths meet: a place for each variable, and which arrays are then aliases."""

import functools
import itertools
from typing import Any

from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.places import MASK, SURE, UNSET, Keep, Place, alias, always, place_for
from fastac.compiler.lanes.storage import Local, Storage
from fastac.compiler.lanes.values import is_known, kind_of


def _cannot_change(value: Any) -> bool:
    """A loop is likely to change a number, and to give one a place at once saves a second try."""
    return not (kind_of(value) or isinstance(value, tuple))


def _is_everywhere(old: Any, value: Any) -> bool:
    """Whether a value exists even on a path that has not worked it out."""
    return value is old or is_known(value)


class Meeting:
    """Places for several versions of a set of variables. None is a path that brings no lanes.

    A version lacks the variables that are as in `base`. `changing` ones get a place regardless.
    """

    def __init__(
        self,
        code: Code,
        scope: Any,
        versions: list[dict[Any, Any] | None],
        base: dict[Any, Any],
        changing: Any = (),
        varying: bool = False,
    ) -> None:
        self.scope, self.base, self.places = scope, base, dict[Any, Place]()
        present = [version for version in versions if version is not None]
        for key in dict.fromkeys(key for version in present for key in version):
            old = base.get(key, UNSET)
            values = [version.get(key, old) for version in present]
            keep: Keep = _cannot_change if key in changing else always
            if len(present) < len(versions):
                values += [False] * _is_flag(key)
                keep = functools.partial(_is_everywhere, old)
            self.places[key] = place_for(code, values, keep=keep, varying=varying)
        for version in present:
            for _, copy, other in self._aliases(version):
                alias(copy, other)

    def _aliases(self, version: dict[Any, Any]) -> list[tuple[Any, Storage, Storage]]:
        """(variable, its copy, another array): the two are one to Python, on this path."""
        held = [
            (key, *pair)
            for key, place in self.places.items()
            for pair in place.arrays(self._value(version, key))
        ]
        if not (copied := [each for each in held if each[1] is not each[2]]):
            return []
        rest = [value for key, value in self.base.items() if key not in self.places]
        rest += [x for call in self.scope.stack[1:] for x in (call.variables or {}).values()]
        for _, source, _ in copied:  # a table or an Array is always within reach
            held += [(None, x, x) for x in (source, *source.aliases) if not isinstance(x, Local)]
        held += [(None, *pair) for pair in Place(None).arrays(tuple(rest))]
        return [
            (key, copy, other)
            for (key, source, copy), (_, its_source, other) in itertools.product(copied, held)
            if other is not copy and its_source in (source, *source.aliases)
        ]

    def misfits(self, version: dict[Any, Any]) -> dict[Any, Any]:
        """The variables of another version that have no place, or too narrow a one."""
        values = {key: self._value(version, key) for key in version.keys() | self.places.keys()}
        found = {
            k: x for k, x in values.items() if k not in self.places or not self.places[k].fits(x)
        }
        return found or {
            key: values[key] for key, copy, x in self._aliases(version) if x not in copy.aliases
        }

    def _value(self, version: dict[Any, Any], key: Any) -> Any:
        return version.get(key, self.base.get(key, UNSET))

    def store(self, version: dict[Any, Any] | None, keep_others: bool = False) -> None:
        for key, place in self.places.items():
            if version is not None:
                place.store(self._value(version, key), version[MASK], keep_others)
            elif _is_flag(key):
                place.store(False, True, False)

    def load(self) -> dict[Any, Any]:
        lanes = self.places[MASK].load(True)
        found = {key: place.load(lanes) for key, place in self.places.items() if key != MASK}
        return found | {MASK: lanes}


def _is_flag(key: Any) -> bool:
    return key in (MASK, SURE)
