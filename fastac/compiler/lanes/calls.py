"""Calls. Each function is written out where it is called, for the values that it gets there."""

import ast
import enum
import functools
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np

from fastac.compiler import meanings
from fastac.compiler.lanes import operators, products, rules, sequences, singles
from fastac.compiler.lanes.code import COSTLY
from fastac.compiler.lanes.expressions import Call, Inner, Parent
from fastac.compiler.lanes.natives import NATIVES
from fastac.compiler.lanes.places import MASK, RESULT, present, usable
from fastac.compiler.lanes.statements import Statements
from fastac.compiler.lanes.values import Unreachable, Unsupported, View, is_known, kind_of, noun
from fastac.compiler.layout import Frame
from fastac.compiler.source import (
    Refusal,
    assigned,
    is_derived,
    is_library,
    python_function,
    refuse_call_of_process,
    refuse_other_randomness,
    syntax,
)
from fastac.kernels import algebra
from fastac.language.blame import Mistake, is_ours, place

_RULES = meanings.IN_ORDER | rules.FUNCTIONS
_NOT_IN_A_PROCESS = (
    "which a process cannot do itself. Move that to a plain method and call it from the process, "
    "or use --backend python."
)
_IMMUTABLE = str, int, float, tuple, frozenset
_STAND_INS = rules.__name__, meanings.__name__, "fastac.kernels.algebra"
"""The modules that do Python's and NumPy's arithmetic on users' behalf."""
_SLIPS = TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError
"""What doing at compile time what the code does may raise. Numba then has the last word."""


@dataclass(frozen=True)
class Entrywise:
    """What `np.vectorize` makes of a function of numbers."""

    rule: Any


class Calls(Statements):
    fall_back: Callable[..., Any]
    stop: Callable[[type, tuple[Any, ...]], None]

    @property
    def checked(self) -> bool:  # type: ignore[override]
        return self.scope.is_users

    @property
    def exact(self) -> bool:  # type: ignore[override]
        stands_in = getattr(self.scope.function, "__module__", None) in _STAND_INS
        return self.scope.is_users or (stands_in and self.users_call is not None)

    @property
    def users_call(self) -> Call | None:
        """The innermost that is of users' code."""
        return next((call for call in self.scope.stack if call.is_users), None)

    def call(self, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(callee, MethodType) and callee.__name__ != "_replace":
            return self.call(callee.__func__, callee.__self__, *arguments, **keywords)
        if isinstance(callee, Entrywise):
            return sequences.entrywise(self, functools.partial(self.call, callee.rule), *arguments)
        if callee is np.vectorize and len(arguments) == 1 and not keywords:
            return Entrywise(*arguments)
        if isinstance(callee, Frame):
            return self.call(self.member(callee, "__call__"), *arguments, **keywords)
        if isinstance(callee, Inner):
            return self._written_out(callee.outer.function, callee, arguments, keywords)
        if is_ours(callee) or not (python_function(callee) or hasattr(callee, "_fields")):
            arguments = tuple(present(self, x) for x in arguments)
        if isinstance(callee, Hashable) and callee in NATIVES:
            with singles.as_numpy(self, *arguments) as given:
                return self._native(callee, given, keywords)
        if isinstance(callee, Hashable) and callee in _RULES:
            given = tuple(sequences.at_hand(self, x) for x in arguments)
            return self._written_out(_RULES[callee], None, given, keywords, like=callee)
        if callee is algebra.matrix_matrix and products.suits(self, *arguments):
            return products.product(self, *arguments)
        if function := python_function(callee):
            return self._function(function, arguments, keywords)
        return self._in_python(callee, arguments, keywords)

    def _native(self, callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if len(arguments) == getattr(callee, "nin", len(arguments)):  # or a ufunc has `out`
            try:
                return NATIVES[callee](self, *arguments, **keywords)
            except TypeError:
                if not self.scope.is_users:
                    raise
        given = [*map(noun, arguments), *(f"{name}=" for name in keywords)]
        raise Unsupported(f"it calls {callee.__name__} with {', '.join(given) or 'nothing'}")

    def _in_python(self, callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        owner, name = getattr(callee, "__self__", None), getattr(callee, "__name__", noun(callee))
        if callee is super and not arguments:
            first = self.scope.node.args.args[0].arg
            return Parent(self.look_up("__class__"), self.look_up(first))
        if callee is super:
            return Parent(*arguments)
        if callee is getattr and is_known(arguments[1]):
            missing = len(arguments) == 3 and not hasattr(arguments[0], arguments[1])
            return arguments[2] if missing else self.attribute(*arguments[:2])
        if callee is setattr and is_known(arguments[1]):
            return self._set_attribute(*arguments)
        if hasattr(callee, "_fields") or (hasattr(owner, "_fields") and name == "_replace"):
            return callee(*arguments, **keywords)
        if isinstance(callee, enum.EnumType) and issubclass(callee, int):
            return callee(*arguments) if is_known(arguments) else arguments[0]
        if isinstance(owner, dict) and name == "get":
            return operators.look_up(self, owner, *(*arguments, None)[:2])
        pure = isinstance(owner, _IMMUTABLE) and isinstance(callee, BuiltinMethodType)
        pure |= isinstance(owner, dict) and name in ("keys", "values", "items")
        if pure and is_known((*arguments, *keywords.values())):
            return callee(*arguments, **keywords)
        if kind_of(callee) or isinstance(callee, View | tuple):
            raise Mistake(f"it calls {noun(callee)}")
        if type(callee) is type and not (is_library(callee) or issubclass(callee, BaseException)):
            raise Mistake(f"it makes a {name}. Make that before the run, or use a NamedTuple")
        raise Unsupported(f"it calls {name}")

    def _function(self, function: FunctionType, arguments: Any, keywords: dict[str, Any]) -> Any:
        refuse_call_of_process(function)
        if self.lanes > 1 and getattr(function, "lane_by_lane", False):
            return self.lane_by_lane(lambda *own: self.call(function, *own, **keywords), *arguments)
        if is_derived(function):  # only its helpers can be left to Numba
            try:
                return self._written_out(function, None, arguments, keywords)
            except Unsupported as cause:
                raise Refusal(f"{cause.reason}, {_NOT_IN_A_PROCESS}") from None
        within = self.users_call and not is_derived(self.users_call.function)
        if self.build.lanes > 1 or is_ours(function) or within:
            return self._written_out(function, None, arguments, keywords)
        undo, key = self.checkpoint(), function.__code__
        if key not in self.build.left_to_numba:
            try:
                return self._written_out(function, None, arguments, keywords)
            except Unsupported as cause:
                self.build.left_to_numba[key] = cause.reason
                undo()
        try:
            return self.fall_back(
                function, *inspect.signature(function).bind(*arguments, **keywords).args
            )
        except Refusal as refusal:  # mending the line that left lanes may be the easier way
            reason = self.build.left_to_numba[key]
            if reason.partition("): ")[0] in str(refusal):
                raise
            raise Refusal(f"{refusal}\nIt is kept out of lanes by {reason}.") from None

    def _written_out(
        self,
        function: Any,
        inner: Inner | None,
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        like: Any = None,
    ) -> Any:
        """`like` is the library function that this one stands in for."""
        caller, is_users = self.scope, not is_ours(function)
        if is_users and not inner:
            refuse_other_randomness(function)
        if not (node := inner.node if inner else syntax(function)):
            error = Unsupported("Python keeps no source for it, or its file has changed since")
            error.where = place(function.__code__)
            raise error
        again = [call for call in caller.stack if call.node is node]
        if again and (len(again) > 3 or (is_users and not isinstance([*arguments, 0][0], Frame))):
            raise Unsupported("it calls itself")
        try:
            given = _bound(
                node.args, inner.defaults if inner else _defaults(function), arguments, keywords
            )
        except TypeError as error:
            if like:
                raise Unsupported(f"it calls {like.__name__} with other arguments") from None
            hint = ". Each call of rng draws one number" * ("size" in keywords)
            raise Mistake(f"a call of {function.__name__} has {error}{hint}") from None
        self.scope = scope = Call(
            {MASK: self.mask},
            function=function,
            node=node,
            names=assigned(node),
            caller=caller,
            outer=inner.outer if inner else None,
            is_users=is_users,
            line=node.lineno,
        )
        try:
            with self.label() as scope.end:
                for name, value in given.items():
                    self.variables[name] = operators.adopted(self, value)
                if isinstance(node, ast.Lambda):
                    self.leave(self.value(node.body))
                self.run(node.body)  # type: ignore[arg-type]
                self.leave(None)
            self.go_on()
            found = usable(self, self.variables[RESULT])
            if is_users and not (caller.is_users or caller.ignores_result):
                scope.line = (node.body[-1] if isinstance(node, ast.FunctionDef) else node).lineno
                return present(self, found, "it came to its end with no return value")
            return found
        except (Mistake, Unsupported, *_SLIPS) as error:
            raise self._located(error) from error
        finally:
            self.scope, scope.variables = caller, None

    def _located(self, error: Exception) -> Exception:
        """With the line of users' code that it comes from."""
        if isinstance(error, Refusal) or not (call := self.users_call):
            return error
        if isinstance(error, Mistake):
            return Refusal.at(call.function.__code__, call.line, str(error))
        found = error if isinstance(error, Unsupported) else Unsupported(str(error))
        found.where = found.where or place(call.function.__code__, call.line)
        return found

    def throw(self, kind: Any, *arguments: Any) -> None:
        if kind is Mistake:
            raise Mistake(*arguments)
        if kind is NotImplementedError and not self.scope.is_users:
            raise Unsupported(*arguments or ["it calls a method that is not implemented"])
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise Unsupported(f"it raises {noun(kind)}")
        self.extra_cost += COSTLY
        self.stop(kind, arguments)
        raise Unreachable

    def fail(self, wrong: Any, kind: type, *arguments: Any) -> None:
        """Raise in the lanes where something is wrong. It is safe to run for no lane."""
        if wrong is False:
            return
        if wrong is True and self.mask is True:
            self.throw(kind, *arguments)
        mask, lanes = self.mask, self.mask & wrong
        bad, good = self.block(), self.block()
        self.builder.cbranch(self.any(lanes), bad, good).set_weights([1, 2000])
        self.builder.position_at_end(bad)
        self.variables[MASK] = lanes
        self.stop(kind, arguments)
        self.variables[MASK] = mask
        self.builder.position_at_end(good)


def _defaults(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    found = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
    return found | (function.__kwdefaults__ or {})


def _bound(
    declared: ast.arguments,
    defaults: dict[str, Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> dict[str, Any]:
    if declared.kwarg:
        raise Unsupported("it calls a function that takes **keywords")
    names = [each.arg for each in (*declared.posonlyargs, *declared.args)]
    given = dict(zip(names, arguments, strict=False))
    if declared.vararg:
        given[declared.vararg.arg] = arguments[len(names) :]
    elif len(arguments) > len(names):
        raise TypeError("too many arguments")
    names += [each.arg for each in declared.kwonlyargs]
    for name in keywords:
        if name in given or name not in names:
            raise TypeError(f"an unexpected argument {name}")
    given = defaults | given | keywords
    for name in names:
        if name not in given:
            raise TypeError(f"no argument {name}")
    return given
