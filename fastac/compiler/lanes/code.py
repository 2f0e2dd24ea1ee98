"""LLVM instructions on Numbers. Whatever is known already is worked out instead."""

import contextlib
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from llvmlite import ir

from fastac.compiler import processor
from fastac.compiler.lanes.values import (
    ELEMENT,
    F64,
    I1,
    I32,
    I64,
    TYPES,
    Number,
    Unsupported,
    common_kind,
    kind_of,
    varies,
)
from fastac.compiler.layout import SMALL, Layout

COSTLY = 10**6
"""The cost of code that must not run when no lane needs it."""
STACK_BYTES = (1 if sys.platform == "win32" else 4) << 20
"""For all of a kernel's arrays: half of a thread's stack."""

_B = ir.IRBuilder
_INSTRUCTIONS = {
    operator.add: {"i": _B.add, "f": _B.fadd},
    operator.sub: {"i": _B.sub, "f": _B.fsub},
    operator.mul: {"i": _B.mul, "f": _B.fmul},
    operator.truediv: {"f": _B.fdiv},
    operator.and_: {"b": _B.and_, "i": _B.and_},
    operator.or_: {"b": _B.or_, "i": _B.or_},
    operator.xor: {"b": _B.xor, "i": _B.xor},
    operator.lshift: {"i": _B.shl},
    operator.rshift: {"i": _B.ashr},
}
COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
    operator.ne: "!=",
}


def constant_bytes(module: ir.Module, content: bytes, space: int = 0) -> ir.GlobalVariable:
    kind = ir.ArrayType(ir.IntType(8), len(content))
    found = ir.GlobalVariable(module, kind, module.get_unique_name("constant"), space)
    found.initializer, found.global_constant = kind(bytearray(content)), True
    found.linkage, found.align = "internal", 8
    return found


@dataclass
class Build:
    """One kernel as it is compiled, and what is found out on the way."""

    layout: Layout
    lanes: int
    name: str
    register: int = field(default_factory=lambda: processor.register())
    """How many numbers one of the processor's vectors holds."""
    assumed: dict[int, int] = field(default_factory=dict)
    """The words whose present values have been compiled in after all."""
    faults: list[Any] = field(default_factory=list)
    tapes: dict[Any, Any] = field(default_factory=dict)
    """The branches of formulas that are worked out ahead, and the Schedule of each."""
    scattered: dict[str, bool] = field(default_factory=dict)
    """For each Array in use, whether some index reaches another entry in each lane."""
    swept: set[str] = field(default_factory=set)
    """Those that none does, and that are better kept with their lanes side by side."""
    carried: set[Any] = field(default_factory=set)
    """(loop, name) of each variable that one round first sets, and a later one reads."""
    widenings: dict[Any, list[Any]] = field(default_factory=dict)
    """For each loop, what its rounds have been found to make of its variables."""
    kept: dict[str, Any] = field(default_factory=dict)
    """For each Shelf, the forms of its variables."""
    recalled: set[tuple[str, Any]] = field(default_factory=set)
    """What they were taken to be when it was read. If they are wider now, all is emitted anew."""
    constants: list[Any] = field(default_factory=list)
    """Large arrays that the kernel reads in place."""
    workspace: int = 0
    """On a GPU, the words that each replica needs for the arrays that functions make."""
    translator: Any = None
    """What gives functions to Numba's own front end, once one has needed it."""
    left_to_numba: dict[Any, str] = field(default_factory=dict)
    """The functions that need Numba's own front end, and why."""


class Code:
    """Subclasses add control flow and Python's syntax, and with them these members."""

    mask: Any
    """The lanes that the code at hand is for: True, or a Number."""
    checked: bool
    """Whether it is users' code, whose every index is checked."""
    exact: bool
    """Whether an int that outgrows 64 bits stops the run. Our own generator relies on wrapping."""
    call: Callable[..., Any]
    fail: Callable[..., None]
    throw: Callable[..., None]
    on_one_lane: Callable[[Number], contextlib.AbstractContextManager[None]]
    is_thread = False
    """Whether it is for a GPU's thread, which has no vectors, and several kinds of memory."""
    real: ir.Type = F64
    """The type in which floats are worked out: see `singles`."""

    def __init__(self, context: Any, builder: ir.IRBuilder, build: Build, lanes: int) -> None:
        self.context, self.builder, self.build, self.lanes = context, builder, build, lanes
        self.lane: Any = 0
        """Where `lanes` is 1, which of the group's this is."""
        self.extra_cost, self.stack_bytes = 0, 0
        self.stale: list[Any] = []
        """The arrays that have missed a change: see `storage.Local`."""
        self.tables: dict[Any, Any] = {}
        """The global tables that are compiled in."""
        self.enter(start := self.block())  # so that the entry block is left to `stack`
        self._start = start
        self.enter(self.block())

    @contextlib.contextmanager
    def at_start(self) -> Iterator[None]:
        """Emit what all the rest may use."""
        here, onward = self.builder.block, self._start.instructions.pop()
        self._start.terminator = None
        self.builder.position_at_end(self._start)
        yield
        self.builder.branch(onward.operands[0])
        self.builder.position_at_end(here)

    @property
    def register(self) -> int:
        return self.build.register

    def embedded(self, table: Any) -> ir.Value:
        """The address of a flat array that is compiled in."""
        if table.nbytes <= 10**6:
            found = constant_bytes(self.builder.module, table.tobytes())
        else:  # read in place, so the kernel is not cached
            self.build.constants.append(table)
            found = self.context.add_dynamic_addr(self.builder, table.ctypes.data, "table")
        return self.builder.bitcast(found, I64.as_pointer())

    def memory(self, address: Number) -> ir.Value:
        return self.builder.inttoptr(address.value, I64.as_pointer())

    def along_row(self, words: Any) -> Any:
        """How far in the state a replica's word is from the one so many before it."""
        return words

    def type(self, kind: str, varying: bool) -> ir.Type:
        element = self.real if kind == "f" else ELEMENT[kind]
        return ir.VectorType(element, self.lanes) if varying and self.lanes > 1 else element

    def number(self, value: ir.Value, kind: str) -> Number:
        return Number(self, value, kind)

    def emit(self, x: Any, kind: str, varying: bool = False) -> ir.Value:
        """As LLVM's value of this kind, and as a vector if it is or has to be one."""
        if not isinstance(x, Number):
            if kind == "i" and not -(2**63) <= x < 2**63:
                raise Unsupported("it has an integer of more than 64 bits")
            return self.type(kind, varying)(TYPES[kind](x))
        builder, value, target = self.builder, x.value, self.type(kind, varies(x))
        if kind == "b" and x.kind != "b":
            value = self.binary(operator.ne, x, 0).value
        elif x.kind == "b" and kind != "b":
            value = builder.select(value, target(1), target(0))
        elif x.kind != kind:
            value = (builder.sitofp if kind == "f" else builder.fptosi)(value, target)
        elif kind == "f" and value.type != target:
            value = (builder.fpext if self.real is F64 else builder.fptrunc)(value, target)
        if varies(x) or not varying or self.lanes == 1:
            return value
        return self.spread(value, self.lanes)

    def spread(self, value: ir.Value, count: int) -> ir.Value:
        """A vector of so many copies."""
        blank = ir.VectorType(value.type, count)(ir.Undefined)
        first = self.builder.insert_element(blank, value, I32(0))
        return self.builder.shuffle_vector(first, blank, ir.VectorType(I32, count)(None))

    def counted(self, kind: str) -> ir.Value:
        """Each lane's number."""
        numbers = [*map(TYPES[kind], range(self.lanes))]
        return self.type(kind, True)(numbers if self.lanes > 1 else numbers[0])

    def cast(self, x: Any, kind: str) -> Any:
        if not isinstance(x, Number):
            return TYPES[kind](x)
        return x if x.kind == kind else self.number(self.emit(x, kind), kind)

    def bits(self, x: Any, kind: str) -> Number:
        """The same 64 bits as the other kind of number."""
        value = self.emit(x, "f" if kind == "i" else "i")
        return self.number(self.builder.bitcast(value, self.type(kind, varies(x))), kind)

    def binary(self, function: Any, a: Any, b: Any) -> Any:
        is_known = not (isinstance(a, Number) or isinstance(b, Number))
        if is_known and (function is not operator.truediv or b):
            return function(a, b)
        instructions = _INSTRUCTIONS.get(function, {"i": None, "f": None})
        kind, wide = common_kind(a, b, at_least=next(iter(instructions))), varies(a, b)
        for known, other in ((a, b), (b, a)):
            if kind == "b" and isinstance(known, bool) and function is not operator.xor:
                return other if known is (function is operator.and_) else known
            neutral = {operator.add: 0, operator.mul: 1}.get(function)
            if kind == kind_of(other) == "i" and type(known) is int and known == neutral:
                return other
        x, y = self.emit(a, kind, wide), self.emit(b, kind, wide)
        if symbol := COMPARISONS.get(function):
            floats = _B.fcmp_unordered if symbol == "!=" else _B.fcmp_ordered
            compare = floats if kind == "f" else _B.icmp_signed
            return self.number(compare(self.builder, symbol, x, y), "b")
        if kind not in instructions:
            raise Unsupported(f"it applies {function.__name__} to a float")
        origin = (function, a, b) if kind == "i" else None
        return Number(self, instructions[kind](self.builder, x, y), kind, origin)

    def equal(self, a: Any, b: Any) -> Any:
        return self.binary(operator.eq, a, b)

    def negate(self, test: Any) -> Any:
        return self.binary(operator.xor, test, True)

    def select(self, test: Any, a: Any, b: Any) -> Any:
        kind, wide = common_kind(a, b), varies(test, a, b)
        if not isinstance(test, Number):
            return self.cast(a if test else b, kind)
        yes, no = self.emit(a, kind, wide), self.emit(b, kind, wide)
        return self.number(self.builder.select(test.value, yes, no), kind)

    def flags(self, mask: Any) -> ir.Value:
        """A bit for each lane."""
        return self.builder.bitcast(self.emit(mask, "b", True), ir.IntType(self.lanes))

    def any(self, mask: Any) -> ir.Value:
        if not varies(mask):
            return self.emit(mask, "b")
        return self.builder.icmp_unsigned("!=", flags := self.flags(mask), flags.type(0))

    def declare(self, name: str, result: ir.Type, *arguments: ir.Type) -> ir.Function:
        module = self.builder.module
        return module.globals.get(name) or ir.Function(
            module, ir.FunctionType(result, arguments), name
        )

    def intrinsic(self, name: str, *arguments: Any) -> Number:
        """One of LLVM's functions of floats."""
        wide = varies(*arguments)
        values = [self.emit(x, common_kind(x, at_least="f"), wide) for x in arguments]
        suffix, kind = f"v{self.lanes}" * wide + self.real.intrinsic_name, values[0].type
        function = self.declare(f"llvm.{name}.{suffix}", kind, *[kind] * len(values))
        return self.number(self.builder.call(function, values), "f")

    def stack(self, element: ir.Type, count: int = 1) -> ir.Value:
        """Room for `count` elements that lasts as long as the function."""
        self.stack_bytes += 8 * count * getattr(element, "count", 1)
        if count > SMALL and self.stack_bytes > STACK_BYTES:
            raise Unsupported("its arrays are too large to be worked on whole")
        entry = ir.IRBuilder()
        entry.position_at_start(self.builder.function.entry_basic_block)
        if count == 1:
            return entry.alloca(element)
        room = entry.alloca(ir.ArrayType(element, count or 1))
        room.align = 64 if element in (F64, I64) else None  # so that no vector spans two lines
        return entry.bitcast(room, element.as_pointer())

    def workspace(self, kind: str, size: int) -> tuple[ir.Value, int]:
        """Room for an array that a function makes, and how far apart a lane's entries are."""
        return self.stack(self.type(kind, True), size), self.lanes

    def block(self) -> ir.Block:
        return self.builder.append_basic_block()

    def enter(self, block: ir.Block) -> None:
        self.builder.branch(block)
        self.builder.position_at_end(block)

    def size(self, since: int) -> int:
        """The instructions in the blocks from `since` on."""
        return sum(len(block.instructions) for block in self.builder.function.blocks[since:])

    @contextlib.contextmanager
    def counting(self, count: Any, hint: str = "") -> Iterator[Number]:
        """A loop of the same length in every lane, whose body sets no variable."""
        self.extra_cost += COSTLY
        builder, end, room = self.builder, self.emit(count, "i"), self.stack(I64)
        builder.store(I64(0), room)
        self.enter(top := self.block())
        index, body, after = builder.load(room), self.block(), self.block()
        builder.cbranch(builder.icmp_signed("<", index, end), body, after)
        builder.position_at_end(body)
        yield self.number(index, "i")
        builder.store(builder.add(index, I64(1), flags=["nsw"]), room)
        back = builder.branch(top)
        if hint:  # a loop's metadata must be its own first item
            own = ir.MDValue(builder.module, [], str(len(builder.module.metadata)))
            own.operands = own, builder.module.add_metadata([f"llvm.loop.{hint}"])
            back.set_metadata("llvm.loop", own)
        builder.position_at_end(after)

    def repeat(
        self, count: Any, body: Callable[[Any], None], unroll: bool = True, hint: str = ""
    ) -> None:
        if unroll and isinstance(count, int) and count <= SMALL:
            for i in range(count):
                body(i)
        else:
            with self.counting(count, hint) as index:
                body(index)

    def lane_by_lane(self, body: Callable[..., Any], *given: Any) -> Any:
        """`body(*given)` as code for one lane, in a loop over those of the mask."""
        self.extra_cost += COSTLY
        if self.lanes == 1:
            return body(*given)
        builder, lanes, rooms = self.builder, self.lanes, dict[Number, ir.Value]()
        for x in filter(varies, given):
            value = self.emit(x, "f" if x.kind == "f" else "i")
            builder.store(value, rooms.setdefault(x, self.stack(value.type)))
        first, before, top = self.flags(self.mask), builder.block, self.block()
        self.enter(top)
        left = builder.phi(first.type)
        lane = builder.zext(builder.cttz(left, I1(1)), I64)

        def own(room: ir.Value) -> ir.Value:
            element = room.type.pointee.element
            return builder.gep(builder.bitcast(room, element.as_pointer()), [lane])

        def taken(x: Any) -> Any:
            if not varies(x):
                return x
            found = self.number(builder.load(own(rooms[x])), "f" if x.kind == "f" else "i")
            return self.cast(found, x.kind)

        def kept(found: Any) -> Callable[[], Any]:
            if isinstance(found, tuple):
                loaders = [*map(kept, found)]
                return lambda: tuple(load() for load in loaders)
            if not (kind := kind_of(found)):
                return lambda: found
            stored = "f" if kind == "f" else "i"  # a vector of bools has no address for each
            room = self.stack(ir.VectorType(ELEMENT[stored], lanes))
            builder.store(self.emit(found, stored), own(room))
            return lambda: self.cast(self.number(builder.load(room), stored), kind)

        with self.on_one_lane(self.number(lane, "i")):
            load = kept(body(*map(taken, given)))
        rest, after = builder.and_(left, builder.sub(left, first.type(1))), self.block()
        left.add_incoming(first, before)
        left.add_incoming(rest, builder.block)
        builder.cbranch(builder.icmp_unsigned("!=", rest, first.type(0)), top, after)
        builder.position_at_end(after)
        return load()

    def pinned(self, x: Any) -> int:
        """An int that has to be known now. The parameters that it comes from are compiled in."""
        terms = self.terms(x)
        if any(factor for key, factor in terms.items() if key is not None):
            raise Unsupported("it has an array whose size depends on a replica's values")
        return terms.get(None, 0)

    def terms(self, x: Any) -> dict[Number | None, int]:
        """An int as a sum of multiples of Numbers, and of 1 under the key None."""
        if not isinstance(x, Number):
            return {None: operator.index(x)}
        if isinstance(x.origin, int):
            value = self.build.assumed[x.origin] = int(self.build.layout.words[x.origin])
            return {None: value}
        if x.origin is None:
            return {x: 1}
        function, a, b = x.origin[0], self.terms(x.origin[1]), self.terms(x.origin[2])
        if function in (operator.add, operator.sub):
            return {key: function(a.get(key, 0), b.get(key, 0)) for key in a.keys() | b.keys()}
        if a.keys() == b.keys() == {None}:
            return {None: function(a[None], b[None])}
        for factor, terms in ((a, b), (b, a)):
            if function is operator.mul and factor.keys() == {None}:
                return {key: factor[None] * value for key, value in terms.items()}
        return {x: 1}
