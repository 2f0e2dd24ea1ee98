"""Reading and writing arrays with a different index in each lane.

The same `H[i, a]` is a choice among registers for a tiny table, and a load for each lane for a
large one. A whole row is read a cache line a lane and transposed.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from fastac.compiler.lanes import peaks
from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.values import (
    ELEMENT,
    I32,
    I64,
    POINTER,
    Number,
    Offset,
    Text,
    Unsupported,
    kind_of,
    varies,
)
from fastac.compiler.lanes.vectors import (
    addresses,
    can_permute,
    columns,
    gather,
    permute,
    scatter,
)
from fastac.compiler.layout import LINE, SMALL
from fastac.language.blame import Mistake

CHANGES_SHARED = (
    "it changes a global or a table, which all replicas share. Keep what changes in an attribute "
    "such as `stock = fastac.Array()`"
)


def unchanging(load: ir.LoadInstr) -> ir.Value:
    """Promise that nothing writes here during the call, so the load may leave the loop."""
    load.set_metadata("invariant.load", load.module.add_metadata([]))
    return load


class Storage:
    """Numbers at `base`: a table that all the lanes share, unless a subclass says otherwise."""

    name = "an array"
    path = ""
    """For an Array, its field."""
    checked = False
    columns = ""
    """For a table of tuples that mix ints and floats, the kind of each place in them."""
    peak: "Storage | None" = None
    padded = True
    """Whether a whole cache line may be read from any entry on."""

    def __init__(self, code: Code, base: ir.Value, kind: str, size: int) -> None:
        """A negative `size` is known only at run time."""
        self.code, self.kind, self.size = code, kind, size
        self.stored = "f" if kind == "f" else "i"
        self.aliases: set[Storage] = set()
        """Those that Python would, on some path, have as this same array."""
        self.base = code.builder.bitcast(base, ELEMENT[self.stored].as_pointer())

    def flat(self, offset: Offset) -> Any:
        """An index that is in range in every lane, needed or not."""
        index, scattered = offset.total, self.code.build.scattered
        scattered[self.path] = scattered.get(self.path, False) or varies(index)
        return self.code.select(self.code.mask, index, 0) if varies(index) else index

    def places(self, index: Any) -> Any:
        """Where each lane's entry is, counted from `base`."""
        return index

    def address(self, offset: Offset) -> ir.Value:
        """Of an entry, in a kernel of one lane."""
        return addresses(self.code, self.base, self.places(self.flat(offset)))[0]

    def choices(self, offset: Offset) -> range | None:
        """The entries that an offset may mean, if it is quickest to go through them all."""
        is_own = isinstance(self, Own)
        entries = range(offset.fixed % offset.grain, self.size, offset.grain)
        if self.code.is_thread:  # its registers cannot be indexed, and its stack is far away
            moves, most = is_own and isinstance(offset.moving, Number), LINE
        else:
            few = not is_own and (len(entries) <= 4 or self.code.register == LINE)
            moves, most = varies(offset.moving), SMALL if few else LINE
        if moves and 0 < self.size <= most:
            return entries
        return None

    def options(self, offset: Offset) -> list[tuple[Any, Offset]]:
        """For each value of the last index: the lanes that have it, and the place that is left.

        Axis by axis, an entry is one more choice from the row that has just been read.
        """
        code, fixed, grain = self.code, offset.fixed, offset.grain
        if not offset.axes:
            entries = range(fixed % grain, self.size, grain)
            return [(code.equal(offset.moving, (i - fixed) // grain), Offset(i)) for i in entries]
        *others, (index, stride, length) = offset.axes
        rest = functools.reduce(lambda place, axis: place.moved(*axis), others, Offset(fixed))
        tests = [code.equal(index, i) for i in range(length)]
        tests[0] = code.negate(tests[1]) if length == 2 else tests[0]
        return [(test, rest.moved(i, stride)) for i, test in enumerate(tests)]

    def get(self, offset: Offset) -> Any:
        code = self.code
        if choices := self.choices(offset):
            if not isinstance(self, Own) and can_permute(code, len(choices)):
                index = offset.moving + offset.fixed // offset.grain
                picked = permute(code, [*map(self.load, choices)], index)
                return code.cast(code.number(picked, self.stored), self.kind)
            options = self.options(offset)
            found = self.get(options[0][1])
            for here, place in options[1:]:
                found = code.select(here, self.get(place), found)
            return found
        return code.cast(code.number(self.load(self.flat(offset)), self.stored), self.kind)

    def load(self, index: Any) -> ir.Value:
        value = gather(self.code, self.base, index)
        return unchanging(value) if 0 < self.size <= SMALL and not varies(index) else value

    def put(self, offset: Offset, value: Any, mask: Any) -> None:
        raise Mistake(CHANGES_SHARED)

    def lines(self, offset: Offset, count: int, keep: Callable[[Any, Any], None]) -> bool:
        """Hand over each of `count` entries in a row, and a few more, if there is a quick way."""
        code, builder = self.code, self.code.builder
        if count == 1 or self.choices(offset) or not self.padded:
            return False
        if not varies(places := self.places(self.flat(offset))):
            return False
        piece = min(LINE, 1 << (count - 1).bit_length())
        starts = addresses(code, self.base, places)

        def line(i: Any) -> None:
            done = [code.emit(i * piece, "i")]
            found = columns(code, [builder.gep(start, done) for start in starts], piece)
            for j, column in enumerate(found):
                keep(i * piece + j, code.number(column, self.stored))

        code.repeat(math.ceil(count / piece), line, unroll=count <= SMALL)
        return True

    def prefetch(self, index: Any) -> None:
        """Start to bring an entry's cache line in. It cannot fault, wherever it points."""
        if self.size < 0:
            builder = self.code.builder
            signature = ir.FunctionType(ir.VoidType(), [POINTER, I32, I32, I32])
            hint = builder.module.declare_intrinsic("llvm.prefetch", [POINTER], signature)
            manner = I32(int(isinstance(self, Own))), I32(3), I32(1)  # to be written, kept, data
            for place in addresses(self.code, self.base, self.places(index)):
                builder.call(hint, [builder.bitcast(place, POINTER), *manner])


class Written(Storage):
    """A shared table of ints in which no two replicas write the same entry."""

    def put(self, offset: Offset, value: Any, mask: Any) -> None:
        code = self.code

        def store(index: Any, item: Any) -> None:
            code.builder.store(code.emit(item, "i"), *addresses(code, self.base, index))

        index = offset.total
        code.lane_by_lane(store, index, value) if varies(index) else store(index, value)


class Own(Storage):
    """An array that each lane has to itself."""

    def load(self, index: Any) -> ir.Value:
        return gather(self.code, self.base, self.places(index))

    def store(self, index: Any, value: Any, mask: Any) -> None:
        code, builder, places = self.code, self.code.builder, self.places(index)
        if mask is not True and code.is_thread:
            value = code.select(mask, value, code.number(self.load(index), self.stored))
        elif mask is not True:  # the other lanes write to a bin, which saves reading what they have
            ends = (builder.ptrtoint(end, I64) for end in (code.stack(I64), self.base))
            bin_ = code.number(builder.ashr(builder.sub(*ends), I64(3)), "i")
            places = code.select(mask, places, bin_)
        scatter(code, self.base, places, code.emit(value, self.stored, True))

    def _held(self, value: Any, mask: Any) -> Any:
        """A NumPy array of ints drops a fraction. A user's Array would be a wrong result."""
        code = self.code
        if self.kind == "i" and kind_of(value) == "f" and code.exact:
            is_whole = code.equal(code.intrinsic("floor", value), value) if self.path else True
            fits = is_whole & (code.intrinsic("fabs", value) < 2.0**63)
            given = code.number(code.emit(value, "f"), "f")
            message = Text((f"{self.name} holds integers, and was given ", (given, "")))
            code.fail(mask & code.negate(fits), ValueError, message)
            value = code.select(fits, value, 0.0)
        return code.cast(value, self.kind)

    def _write(self, offset: Offset, value: Any, mask: Any) -> None:
        if not self.choices(offset):
            return self.store(self.flat(offset), value, mask)
        for here, place in self.options(offset):
            self._write(place, value, mask & here)

    def put(self, offset: Offset, value: Any, mask: Any) -> None:
        """Write in the lanes of the mask, and raise the peak if the array has one."""
        code, value = self.code, self._held(value, mask)
        for alias in self.aliases:
            if not isinstance(alias, Local):
                raise Unsupported(_SHARED)
            code.stale += [alias] * (alias not in code.stale)
        self._write(offset, value, mask)
        self.raise_peak(value, mask)

    def raise_peak(self, value: Any, mask: Any) -> None:
        if self.peak:
            higher = peaks.raised(self.code, self.peak.get(Offset()), value, mask)
            self.peak.put(Offset(), higher, True)


class InRows(Own):
    """Used in place, in each replica's row."""

    def __init__(self, code: Code, base: ir.Value, kind: str, rows: Callable[[], Number]) -> None:
        super().__init__(code, base, kind, -1)
        self.rows = rows

    def places(self, index: Any) -> Any:
        return self.code.along_row(index) + self.rows()

    def _alone(self, index: Any) -> ir.Value:
        """In two steps, so that LLVM takes the first out of the loop."""
        [start] = addresses(self.code, self.base, self.rows())
        return addresses(self.code, start, self.code.along_row(index))[0]

    def load(self, index: Any) -> ir.Value:
        if self.code.build.lanes > 1:
            return super().load(index)
        return self.code.builder.load(self._alone(index))

    def store(self, index: Any, value: Any, mask: Any) -> None:
        if self.code.build.lanes > 1 or mask is not True:
            return super().store(index, value, mask)
        self.code.builder.store(self.code.emit(value, self.stored), self._alone(index))


class SideBySide(Own):
    """On the stack, or in registers: an entry's lanes lie next to one another."""

    padded = False

    def __init__(self, code: Code, base: ir.Value, kind: str, size: int, lanes: int) -> None:
        super().__init__(code, base, kind, size)
        self.lanes = lanes

    def places(self, index: Any) -> Any:
        code = self.code
        if code.lanes > 1:
            return index * self.lanes + code.number(code.counted("i"), "i")
        return index * self.lanes + (code.lane if self.lanes > 1 else 0)

    def _entry(self, index: Any) -> ir.Value | None:
        """Where all the lanes have it, if they want the same one."""
        if varies(index) or self.code.lanes == 1:
            return None
        builder, vector = self.code.builder, self.code.type(self.stored, True)
        entries = builder.bitcast(self.base, vector.as_pointer())
        return builder.gep(entries, [self.code.emit(index, "i")])

    def load(self, index: Any) -> ir.Value:
        entry = self._entry(index)
        return super().load(index) if entry is None else self.code.builder.load(entry)

    def store(self, index: Any, value: Any, mask: Any) -> None:
        if (entry := self._entry(index)) is None:
            return super().store(index, value, mask)
        code = self.code
        if mask is not True:
            value = code.select(mask, value, code.number(code.builder.load(entry), self.stored))
        code.builder.store(code.emit(value, self.stored, True), entry)


class Local(SideBySide):
    """An array or a list that a function has made.

    Where paths meet with different arrays, they are copied into one. That is Python's meaning
    until the copy or one of its aliases changes. The other is then stale, and may not be read.
    """

    def __init__(self, code: Code, kind: str, size: int) -> None:
        spare = -size % LINE if code.lanes > 1 else 0  # for the end of `lines`
        room, apart = code.workspace("f" if kind == "f" else "i", size + spare)
        with code.at_start():
            super().__init__(code, room, kind, size, apart)
        self.made = self.read = next(CLOCK)

    def get(self, offset: Offset) -> Any:
        self.read = next(CLOCK)
        if self in self.code.stale:
            raise Unsupported(_SHARED)
        return super().get(offset)


def refuse_stale_reads(code: Code, since: int) -> None:
    """At the end of a loop: what one round reads, the round before may have made stale."""
    if any(each.made < since < each.read for each in code.stale):
        raise Unsupported(_SHARED)


CLOCK = itertools.count()
"""It orders events while compiling."""
_SHARED = "it changes an array that a branch or a loop has given a second name"
