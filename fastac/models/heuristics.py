"""Rules: policies in plain Python, which are compiled and played beside those that are learned."""

import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar, NamedTuple, TypeVar

from fastac.errors import InputError
from fastac.language import loading
from fastac.language.blame import place
from fastac.language.compiled import Fixed
from fastac.language.component import Component, made, require
from fastac.language.parameters import count, flag, meanings, parameter, real, reals
from fastac.language.rng import Rng
from fastac.language.spaces import Discrete

F = TypeVar("F", bound=Callable[..., Any])
RANDOM = "random"
"""The name of a policy that every model has: each available action alike."""
_FORMS = "(model, state, rng), (state, rng) or (state), and then any parameters with defaults"


def rule(method: F) -> F:
    """Mark a method `(self, state, rng)` of a model as a policy, which goes by the method's name.

    It takes a state and returns an action in the forms that `step` takes them. Any further
    arguments have defaults, and are its parameters.
    """
    vars(method)["is_rule"] = True
    return method


def is_rule(method: object) -> bool:
    return getattr(method, "is_rule", False) is True


def rules_of(model: object) -> list[str]:
    """Their names, in the order written. A method that overrides a rule is one too."""
    classes = reversed(type(model).__mro__)
    marked = (name for cls in classes for name, member in vars(cls).items() if is_rule(member))
    return [n for n in dict.fromkeys(marked) if inspect.isfunction(getattr(type(model), n))]


class Rule(Component):
    """The base class of policies that are written by hand, apart from any model.

    A subclass gives `act`. Its annotated attributes are parameters, and its `Array`s are its
    memory.
    """

    @abstractmethod
    def act(self, model: Any, state: Any, rng: Rng) -> Any:
        """Return an action. It and the state are in the forms that the model's `step` takes."""

    @property
    def _code(self) -> Any:
        """The function to blame."""
        return self.act


class Called(Rule):
    """A function as a Rule."""

    _code: ClassVar[Any]
    _takes: ClassVar[int]
    _defaults: ClassVar[dict[str, Any]]

    def act(self, model: Any, state: Any, rng: Rng) -> Any:
        leading = (model, state, rng)[3 - self._takes :] if self._takes > 1 else (state,)
        return self._function(*leading, *self._rest[1:])

    def _finish(self, task: Any) -> None:
        """Its arguments are read at run time, but for keyword-only ones, which are compiled in."""
        code, own = self._code, {name: getattr(self, name) for name in meanings(self)}
        values, keywords = self._defaults | own, code.__code__.co_kwonlyargcount
        names = [*inspect.signature(code).parameters][self._takes :]
        self._rest = None, *(values[name] for name in names[: len(names) - keywords])  # no table
        self._function: Any = code
        if keywords:
            parts = code.__code__, code.__globals__, None, code.__defaults__, code.__closure__
            self._function = FunctionType(*parts)
            self._function.__kwdefaults__ = {name: values[name] for name in names[-keywords:]}


class NamedRule(NamedTuple):
    name: str
    rule: Rule
    is_apart: bool
    """Whether it is not one of the model's own."""


def rule_in(model: Any, policy: Any, tabulated: int) -> NamedRule | None:
    """The rule that a policy is, if it is one. A function that takes the state alone is none if it
    can be called for each of at most `tabulated` states."""
    if inspect.ismethod(policy) and (is_rule(policy) or isinstance(policy.__self__, type(model))):
        policy = policy.__func__
    for name in rules_of(model):
        if policy is (own := getattr(type(model), name)) or (
            isinstance(policy, str) and policy == name
        ):
            return NamedRule(name, rule_from(own), False)
    if inspect.isfunction(policy) or isinstance(policy, functools.partial):
        is_finite = all(isinstance(space, Discrete) for space in (model.states, model.actions))
        is_plain = loading.accepts(policy, 1)
        if is_finite and model.states.size <= tabulated and is_plain and not is_rule(policy):
            return None
    elif not (loading.is_reference(policy) or isinstance(policy, Rule | type)):
        return None
    return NamedRule((found := rule_from(policy)).name, found, True)


def rule_from(source: Any) -> Rule:
    """A Rule or its class, a function, or "FILE.py:NAME" for any of those."""
    if loading.is_reference(source):
        source = loading.load(source, Rule)
    if isinstance(source, type) and issubclass(source, Rule):
        source = made(source)
    if isinstance(source, Rule):
        require(source, "act(self, model, state, rng)")
        return source
    given = {}
    if isinstance(source, functools.partial) and not source.args:
        source, given = source.func, source.keywords
    if not inspect.isfunction(source):
        name = getattr(source, "__name__", type(source).__name__)
        raise InputError(
            f"{name} is not a rule: a subclass of fastac.Rule, or a function that takes {_FORMS}."
        )
    return _of_function(source, given)


def _of_function(function: Any, given: dict[str, Any]) -> Rule:
    arguments = inspect.signature(functools.partial(function, **given)).parameters.values()
    needed = [each for each in arguments if each.default is each.empty]
    in_order = all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in needed)
    if not (in_order and 1 <= len(needed) <= 3) or (len(needed), needed[-1].name) == (2, "state"):
        raise InputError(f"{place(function.__code__)} must take {_FORMS}.")
    own: dict[str, Any] = {"_code": staticmethod(function), "_takes": Fixed(len(needed))}
    own |= {"_defaults": {each.name: each.default for each in arguments}, "__annotations__": {}}
    own["__module__"] = function.__module__  # so that a user's is checked as a user's
    for each in arguments:
        default = tuple(each.default) if isinstance(each.default, list) else each.default
        if read := _reader(default, each.annotation):
            if each.name in (*dir(Called), "name"):
                raise InputError(f"{place(function.__code__)}: rename its parameter {each.name}.")
            own[each.name], own["__annotations__"][each.name] = parameter(default, "", read), Any
    return made(type(function.__name__.strip("<>"), (Called,), own))


def _reader(default: Any, annotation: Any) -> Any:
    """None for what cannot be typed on a command line."""
    if isinstance(default, bool):
        return flag
    if annotation in (int, "int") and isinstance(default, int):
        return count(-(2**53))
    if isinstance(default, float) or (annotation in (float, "float") and isinstance(default, int)):
        return lambda given: default if given is default else real()(given)
    if isinstance(default, int):
        return lambda given: _whole_if_so(real()(given))
    if isinstance(default, tuple) and default and all(isinstance(x, int | float) for x in default):
        whole = all(isinstance(x, int) for x in default)
        return lambda given: tuple(map(_whole_if_so, reals(given))) if whole else reals(given)
    return str if isinstance(default, str) else None


def _whole_if_so(number: float) -> float:
    return int(number) if number.is_integer() else number
