"""Moving numbers between lanes and memory, in the forms that LLVM does not find by itself."""

from llvmlite import ir

from fastac.compiler.lanes.code import Code
from fastac.compiler.lanes.values import F64, I32, I64, Number, varies
from fastac.compiler.layout import LINE


def addresses(code: Code, base: ir.Value, offsets: Number | int) -> list[ir.Value]:
    """One for each lane, or one in all if the offsets do not vary."""
    builder, value = code.builder, code.emit(offsets, "i")
    if not varies(offsets):
        return [builder.gep(base, [value])]
    value = abreast(code, value)
    lanes = (builder.extract_element(value, I32(lane)) for lane in range(code.lanes))
    return [builder.gep(base, [lane]) for lane in lanes]


def abreast(code: Code, vector: ir.Value) -> ir.Value:
    """The same vector, at no cost, but no register of it is used before all are worked out.

    To save registers, LLVM would take one through a long chain of steps and then the next, too far
    behind for the processor to overlap them.
    """
    builder, count = code.builder, code.lanes // code.register
    if code.register != 4 or not 1 < count <= 4:
        return vector
    parts = _split(code, vector)
    kinds = [part.type for part in parts]
    places = ",".join([*["=x"] * count, *map(str, range(count))])
    found = builder.asm(
        ir.FunctionType(ir.LiteralStructType(kinds), kinds), "", places, parts, False
    )
    for attribute in ("readnone", "nounwind"):
        found.attributes.add(attribute)
    return _join(builder, [builder.extract_value(found, i) for i in range(count)])


def _split(code: Code, vector: ir.Value) -> list[ir.Value]:
    firsts = range(0, code.lanes, code.register)
    return [_shuffle(code.builder, vector, vector, range(i, i + code.register)) for i in firsts]


def gather(code: Code, base: ir.Value, offsets: Number | int) -> ir.Value:
    values = [code.builder.load(address) for address in addresses(code, base, offsets)]
    return _vector(code.builder, values) if varies(offsets) else values[0]


def scatter(code: Code, base: ir.Value, offsets: Number | int, values: ir.Value) -> None:
    for lane, address in enumerate(addresses(code, base, offsets)):
        value = code.builder.extract_element(values, I32(lane)) if varies(offsets) else values
        code.builder.store(value, address)


def can_permute(code: Code, count: int) -> bool:
    """Whether one instruction picks among so many. AVX2's is slower than choosing pair by pair."""
    return 2 < count <= LINE == code.register <= code.lanes


def permute(code: Code, entries: list[ir.Value], index: Number) -> ir.Value:
    """`entries[index]`. Any index is safe."""
    builder = code.builder
    table = _vector(builder, entries + entries[:1] * (LINE - len(entries)))
    name = f"llvm.x86.avx512.permvar.{'df' if entries[0].type == F64 else 'di'}.512"
    function = code.declare(name, table.type, table.type, ir.VectorType(I64, LINE))
    return _join(
        builder, [builder.call(function, [table, part]) for part in _split(code, index.value)]
    )


def columns(code: Code, starts: list[ir.Value], count: int) -> list[ir.Value]:
    """A vector of lanes for each of `count` numbers from each lane's start: a power of 2."""
    builder, block = code.builder, min(len(starts), code.register)
    if len(starts) > block:  # a register's worth of lanes at a time
        blocks = [columns(code, starts[i : i + block], count) for i in range(0, len(starts), block)]
        return [_join(builder, list(column)) for column in zip(*blocks, strict=True)]
    if count > (2 if block < LINE else block):
        later = [builder.gep(start, [I64(count // 2)]) for start in starts]
        return columns(code, starts, count // 2) + columns(code, later, count // 2)
    pointer = ir.VectorType(starts[0].type.pointee, count).as_pointer()
    rows = [builder.load(builder.bitcast(start, pointer), align=8) for start in starts]
    if count == 2:  # no number need cross from one half of a register to the other
        evens, odds = _join(builder, rows[::2]), _join(builder, rows[1::2])
        picks = [i + side for i in range(0, block, 2) for side in (0, block)]
        return [_shuffle(builder, evens, odds, [i + odd for i in picks]) for odd in (0, 1)]
    each = block // count
    vectors = [_join(builder, rows[i : i + each]) for i in range(0, block, each)]
    for _ in range(count.bit_length() - 1):  # evens before odds, log2(count) times
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [
            _shuffle(builder, x, y, range(odd, 2 * block, 2)) for odd in (0, 1) for x, y in pairs
        ]
    return vectors


def _vector(builder: ir.IRBuilder, values: list[ir.Value]) -> ir.Value:
    vector = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, I32(lane))
    return vector


def _shuffle(builder: ir.IRBuilder, x: ir.Value, y: ir.Value, picks: range | list[int]) -> ir.Value:
    return builder.shuffle_vector(x, y, ir.VectorType(I32, len(picks))(list(picks)))


def _join(builder: ir.IRBuilder, pieces: list[ir.Value]) -> ir.Value:
    if len(pieces) == 1:
        return pieces[0]
    half = len(pieces) // 2
    x, y = _join(builder, pieces[:half]), _join(builder, pieces[half:])
    return _shuffle(builder, x, y, range(2 * x.type.count))
