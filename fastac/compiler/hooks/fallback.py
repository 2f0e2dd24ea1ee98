"""Users' functions that do not run in lanes, compiled by Numba's own front end for one.

Whatever such a function asks of `self`, `rng` or one of our rules comes back to our compiler, so
no rule is written twice and the bits are the same.
"""

import contextlib
import functools
import inspect
import math
import operator
from collections.abc import Callable, Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, typeof, types
from numba.core.errors import NumbaError, TypingError
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, lower_setattr_generic

from fastac.compiler import meanings
from fastac.compiler.fingerprints import readable
from fastac.compiler.hooks import integers, on_arrays, writes
from fastac.compiler.hooks.crossing import Held, from_numba, to_numba, type_for
from fastac.compiler.hooks.explanations import Marked, because
from fastac.compiler.hooks.pipeline import UsersCompiler
from fastac.compiler.hooks.respelling import respelt
from fastac.compiler.lanes import operators, rules
from fastac.compiler.lanes.flow import Again
from fastac.compiler.lanes.group import Group
from fastac.compiler.lanes.natives import NATIVES
from fastac.compiler.lanes.storage import CHANGES_SHARED
from fastac.compiler.lanes.values import Unreachable, Unsupported
from fastac.compiler.layout import Frame, Schedule, State, not_state
from fastac.compiler.nested_lists import as_table
from fastac.compiler.source import (
    Refusal,
    names_in,
    outside,
    python_function,
    refuse_other_randomness,
)
from fastac.kernels import algebra, primitives
from fastac.language.blame import Mistake, is_ours, place
from fastac.language.spaces import MAX_DIMENSIONS

# No fastmath: it would hide NaN, and make bits depend on the lane count.
_OPTIONS = {"forceinline": True, "error_model": "numpy", "boundscheck": True}
_OPTIONS |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_LONGEST_TUPLE = 100
"""A longer list of numbers becomes an array, because Numba unrolls tuples."""
_TOTALS = {sum, math.prod}
_ON_NUMBERS = {int, float, abs, round, divmod, pow, np.int64, np.power, np.clip}
_ON_NUMBERS |= {operator.pow, operator.ipow} | {
    function
    for function in (*NATIVES, *rules.FUNCTIONS)
    if getattr(function, "__self__", 0) is math
}
_AS_WRITTEN = algebra.__name__, meanings.__name__, on_arrays.__name__, __name__
"""The modules of ours whose functions take Numba's arrays, and so are compiled by it."""


_ROUTED = _ON_NUMBERS | _TOTALS | {key[0] for key in on_arrays.ON_ARRAYS}


class _Exact(Group):
    """For arithmetic that is all on the user's behalf."""

    exact = True


class _Called(Group):
    """For a rule of ours that the user's code calls at the place `where`."""

    def __init__(self, where: str, *given: Any) -> None:
        super().__init__(*given)
        self.where = where

    def stop(self, kind: type, arguments: tuple[Any, ...]) -> None:
        known = len(self.build.faults)
        super().stop(kind, arguments)
        for fault in self.build.faults[known:]:
            fault[1] = fault[1] or self.where


def _on_numbers(callee: Any, kinds: Any) -> bool:
    """Whether the call is one that our compiler emits."""
    kinds = [kind.type if isinstance(kind, types.Optional) else kind for kind in kinds]
    if callee in _TOTALS:
        is_sequence = len(kinds) == 1 and isinstance(kinds[0], types.List | types.UniTuple)
        return is_sequence and integers.is_integer(kinds[0].dtype)
    numbers = all(isinstance(kind, types.Float) or integers.is_integer(kind) for kind in kinds)
    return numbers and callee in _ON_NUMBERS and not (callee is round and len(kinds) > 1)


def call(group: Group, function: FunctionType, arguments: tuple[Any, ...]) -> Any:
    context, builder, build = group.context, group.builder, group.build
    translator = build.translator = build.translator or Translator(group)
    given = tuple(type_for(translator, value) for value in arguments)
    try:
        (dispatcher := translator.twin(function)).compile(given)
    except NumbaError as error:
        raise Refusal(Marked.within(error) or str(error)) from None
    compiled = dispatcher.overloads[given]
    context.add_linking_libs([compiled.library])
    values = [to_numba(group, *pair) for pair in zip(arguments, given, strict=True)]
    status, result = context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, values
    )
    with builder.if_then(status.is_error, likely=False):
        group.note_step()
        context.call_conv.return_status_propagate(builder, status)
    kind = compiled.signature.return_type
    try:
        found = from_numba(group, kind, result, MAX_DIMENSIONS)
    except Unsupported as cause:
        raise Refusal.at(function.__code__, None, str(cause)) from None
    for pair in (*zip(given, values, strict=True), (kind, result)):
        context.nrt.decref(builder, *pair)
    return found


class Translator:
    """For one kernel: each function's twin for Numba."""

    def __init__(self, group: Group) -> None:
        self.build, self.context, self.name = group.build, group.context, group.build.name
        self.pointers = [*group.pointers]
        self.held: dict[Any, int] = {}
        self.dictionaries: set[types.Type] = set()
        """The types of the records that stand for global dictionaries."""
        self._operations: dict[Any, Callable[..., Any]] = {}
        self._done: dict[Any, Any] = {}

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._done:
            self._done[key] = make()
        return self._done[key]

    def on_numbers(self, function: Any, kinds: Any) -> Any:
        """What `emitted` gives for an operator or a library function."""

        def operation(group: Group, *given: Any) -> Any:
            if function not in integers.CHECKED:
                return group.call(pow if function is operator.ipow else function, *given)
            apply: Any = operators.unary if len(given) == 1 else operators.binary
            return apply(group, function, *given)

        return self._once((function, kinds), lambda: self.emitted(operation, kinds, _Exact))

    def in_place(self, callee: Any, kinds: Any, code: CodeType, line: int) -> Any:
        """What `emitted` gives for a call on this line, if it is our compiler's work."""
        if (library := getattr(callee, "typing_key", None)) and _on_numbers(library, kinds):
            return self.on_numbers(library, kinds)  # it came in a variable, so it was not rerouted
        callee = callee.as_function()[0] if isinstance(callee, Held) else callee
        if not (operation := self._operations.get(getattr(callee, "dispatcher", None))):
            return None
        return self.emitted(operation, kinds, functools.partial(_Called, place(code, line)))

    def emitted(
        self, operation: Callable[..., Any], kinds: Any, emitter: Callable[..., Group] = Group
    ) -> tuple[Any, Callable[..., Any]]:
        """The type of `operation(group, *arguments)`, and a function that emits it."""

        def emit(context: Any, builder: ir.IRBuilder, values: Any) -> tuple[Group, Any]:
            group = emitter(context, builder, self.build, 1)
            try:
                return group, operation(
                    group, *(from_numba(group, *x) for x in zip(kinds, values, strict=True))
                )
            except Unreachable:
                builder.position_at_end(group.block())
                return group, None

        def lower(context: Any, builder: ir.IRBuilder, values: Any) -> ir.Value:
            return to_numba(*emit(context, builder, values), result)

        while True:
            try:
                with self._scratch(kinds) as (builder, values):
                    result = type_for(self, emit(self.context, builder, values)[1])
                return result, lower
            except Again as again:
                self.build.carried.add(again.args)
            except Refusal as refusal:
                raise Marked(str(refusal)) from None
            except (Mistake, Unsupported, TypeError, ValueError) as cause:
                raise because(cause) from None

    @contextlib.contextmanager
    def _scratch(self, kinds: Any) -> Iterator[tuple[ir.IRBuilder, list[ir.Value]]]:
        """Somewhere to emit code that is only looked at."""
        library = self.context.codegen().create_library("scratch")
        signature = self.context.call_conv.get_function_type(types.none, ())
        function = ir.Function(self.context.create_module("scratch"), signature, "scratch")
        values = [self.context.get_value_type(kind)(ir.Undefined) for kind in kinds]
        with self.context.push_code_library(library):
            yield ir.IRBuilder(function.append_basic_block()), values

    def _intrinsic(self, choose: Callable[..., Any]) -> Any:
        """A function of one tuple. `choose` is given its types, and returns what `emitted` does."""

        def typed(typing: Any, given: Any) -> Any:
            result, lower = choose(typing, *given)

            def unpacked(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
                items = [builder.extract_value(values[0], i) for i in range(len(given))]
                return lower(context, builder, items)

            return result(given), unpacked

        made = intrinsic(typed)
        self.context.typing_context.refresh()  # which a compilation does only as it begins
        return made

    def _passing_back(self, like: Callable[..., Any], operation: Callable[..., Any]) -> Any:
        """A function with the arguments of `like`, whose body is our compiler's work."""
        names, star = ", ".join(inspect.signature(like).parameters), _starred(like)
        head = names.removesuffix(star) + f"*{star}" if star else names
        scope = {
            "__name__": __name__,
            "body": self._intrinsic(lambda _, *kinds: self.emitted(operation, kinds)),
        }
        exec(f"def back({head}): return body(({names}{',' * bool(names)}))", scope)
        back: Any = scope["back"]
        back.__defaults__, back.__qualname__ = (
            like.__defaults__,
            f"back_{self.name}_{len(self._done)}",
        )
        self._operations[dispatcher := njit(back, **_OPTIONS)] = operation
        return dispatcher

    def method(self, callee: Any, bound: bool) -> Any:
        """A function that takes `self` first, even if the callee does not."""

        def schedule(self: Any, n: float = 0.0, m: float = 0.0, A: float = 0.0) -> None: ...

        def make() -> Any:
            if isinstance(callee, Schedule | Frame):
                return self._passing_back(schedule, Group.call)
            return self.twin(lambda self, *given: callee(*given))

        return self.twin(callee) if bound else self._once((callee, "method"), make)

    def route(self, callee: Any) -> Any:
        """What a twin calls in place of an operator or a library function, if anything."""

        def choose(typing: Any, *kinds: Any) -> Any:
            if _on_numbers(callee, kinds):
                return self.on_numbers(callee, kinds)
            if callee is on_arrays.fill and writes.is_read_only(kinds[0]):
                raise because(CHANGES_SHARED)
            rule = on_arrays.ON_ARRAYS.get((callee, *(getattr(kind, "ndim", 0) for kind in kinds)))
            function = typing.resolve_value_type(self.twin(rule) if rule else callee)
            signature: Any = None
            with contextlib.suppress(*() if rule else [TypingError]):
                signature = typing.resolve_function_type(function, kinds, {})
            if not signature:
                raise because(f"there is no {callee.__name__}({', '.join(map(str, kinds))})")

            def lower(context: Any, builder: ir.IRBuilder, values: Any) -> Any:
                if callee is on_arrays.fill:
                    writes.require_fit(context, builder, kinds, values)
                cast = [
                    context.cast(builder, *x)
                    for x in zip(values, kinds, signature.args, strict=False)
                ]
                for i, kind in [*enumerate(signature.args)][len(cast) :]:
                    default = [*signature.pysig.parameters.values()][i].default
                    cast.append(context.get_constant_generic(builder, kind, default))
                return context.get_function(function, signature)(builder, cast)

            return signature.return_type, lower

        if isinstance(callee, Hashable) and callee in _ROUTED:
            return self._once((callee, "route"), lambda: self._intrinsic(choose))
        return None

    def route_member(self, name: str, assigned: bool) -> Any:
        """The same for `array.name(...)`, or for `self.name = ...`. It takes the array first."""
        members = [f.members[name] for f in self.build.layout.frames if name in f.members]
        if not assigned:
            return None if members else self.route(on_arrays.METHODS.get(name))
        whole = members and all(isinstance(each, State) and each.shape for each in members)
        return self.route(on_arrays.fill) if whole else None

    def twin(self, source: Any) -> Any:
        if source in self._done:
            return self._done[source]
        if is_ours(source) and source.__module__ not in _AS_WRITTEN:

            def operation(group: Group, *given: Any) -> Any:  # Numba packs * arguments in a tuple
                return group.call(source, *(*given[:-1], *given[-1]) if _starred(source) else given)

            back = self._passing_back(source, operation)
            return self._once(source, lambda: back)
        code = respelt(source)
        try:
            refuse_other_randomness(source)
        except Refusal as refusal:
            raise Marked(str(refusal)) from None
        scope = {"__name__": __name__}  # which loading a kernel from the cache imports
        cells = tuple(CellType() for _ in code.co_freevars)
        twin: Any = FunctionType(code, scope, source.__name__, source.__defaults__, cells)
        twin.__kwdefaults__ = source.__kwdefaults__
        self._done[source] = self.compiled(twin)
        scope |= {name: self._converted(x, names_in(code)) for name, x in outside(source).items()}
        for cell, name in zip(cells, code.co_freevars, strict=True):
            cell.cell_contents = scope.get(name)
        return self._done[source]

    def compiled(self, twin: Any) -> Any:
        # Two cached kernels in one process would share any symbol that has the same name in both.
        twin.__qualname__ = f"{twin.__name__}_{self.name}_{len(self._done)}"
        twin.translator = self
        return self._once(twin, lambda: njit(twin, pipeline_class=UsersCompiler, **_OPTIONS))

    def _converted(self, value: Any, names: frozenset[str]) -> Any:
        """A global as Numba can freeze it: it takes tuples and arrays, but no list or dict."""
        if value is primitives.to_index:
            return int
        if source := python_function(value):
            return self.twin(source)
        if (attributes := readable(value, names)) is not None:
            if (key := (id(value), names)) not in self._done:
                module = self._done[key] = ModuleType(
                    getattr(value, "__name__", type(value).__name__)
                )
                vars(module).update({n: self._converted(x, names) for n, x in attributes.items()})
            return self._done[key]
        match value:
            case np.ndarray():
                return _frozen(value)
            case list() | set() | frozenset() | range() if (table := as_table([*value])).size:
                return _frozen(table) if len(table) > _LONGEST_TUPLE else _tuples(table.tolist())
            case list() | set() | frozenset() | tuple():
                make = getattr(value, "_make", tuple)
                return make(self._converted(item, names) for item in value)
            case dict() if integers.is_too_large((*value.values(),)):
                pass  # so it is refused
            case dict() if value and all(isinstance(key, str) for key in value):
                if all(np.ndim(item) == 0 and as_table([item]).size for item in value.values()):
                    fields = [(key, np.asarray(item).dtype) for key, item in value.items()]
                    record = np.array([tuple(value.values())], fields)[0]
                    self.dictionaries.add(typeof(record))
                    return record
        return value


def _starred(function: Any) -> str:
    return inspect.getfullargspec(function).varargs or ""


def _frozen(array: Any) -> Any:
    (copy := array.copy()).flags.writeable = False
    return copy


def _tuples(items: Any) -> Any:
    return tuple(map(_tuples, items)) if isinstance(items, list) else items


def _member(owner: Held, name: str) -> tuple[Any, Callable[..., Any]]:
    return owner.translator.emitted(lambda group, frame: group.attribute(frame, name), [owner])


@infer_getattr
class _Attributes(AttributeTemplate):
    key = Held

    def generic_resolve(self, owner: Held, name: str) -> Any:
        if isinstance(owner.value, Frame) and (name in owner.value.members or name == "k"):
            return owner.translator._once((owner, name), lambda: _member(owner, name))[0]
        return None


@lower_getattr_generic(Held)
def _get_attribute(context: Any, builder: Any, owner: Held, value: Any, name: str) -> Any:
    return owner.translator._once((owner, name), lambda: _member(owner, name))[1](
        context, builder, [value]
    )


@lower_setattr_generic(Held)
def _set_attribute(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    owner, kind = signature.args
    if not isinstance(state := owner.value.members.get(name), State):
        raise because(not_state(owner.value, name))
    if not state.shape:
        store = owner.translator.emitted(lambda g, f, x: g.set_member(f, name, x), signature.args)
        return store[1](context, builder, values)
    target = _get_attribute(context, builder, owner, values[0], name)
    context.compile_internal(builder, on_arrays.fill, types.none(kind, kind), [target, values[1]])
