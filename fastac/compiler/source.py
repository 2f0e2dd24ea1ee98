"""The Python behind a function: whether it has any, its syntax tree, and the globals it reads."""

import ast
import contextlib
import dis
import functools
import itertools
import linecache
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from fastac.language.blame import Mistake, place

Definition = ast.FunctionDef | ast.Lambda
_STANDARD = sysconfig.get_path("stdlib")
_SAYS_NOTHING = "annotation", "returns", "kind"
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)
SCOPES = ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
_DERIVED: dict[tuple[CodeType, str], ast.FunctionDef] = {}


def is_library(thing: Any) -> bool:
    """Whether a module, function or class is Python's, NumPy's, SciPy's or Numba's."""
    if isinstance(thing, type):
        home = sys.modules.get(thing.__module__)
        native = not thing.__flags__ & 1 << 9 or getattr(home, thing.__name__, None) is thing
        return thing.__module__.startswith(("numba.", "numpy.")) or (native and is_library(home))
    scope = thing.__globals__ if isinstance(thing, FunctionType) else getattr(thing, "__dict__", {})
    top, file = scope.get("__name__", "").partition(".")[0], scope.get("__file__")
    standard = top in sys.stdlib_module_names and (file or _STANDARD).startswith(_STANDARD)
    return standard or top in ("numba", "numpy", "scipy") or top.startswith("namedtuple_")


def python_function(value: Any) -> FunctionType | None:
    """The function to compile in place of this one: itself, or what a decorator has wrapped."""
    if type(value).__name__ in ("CPUDispatcher", "DUFunc", "_lru_cache_wrapper"):
        value = value.__wrapped__  # @njit, @vectorize, @cache
    return value if isinstance(value, FunctionType) and not is_library(value) else None


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@functools.cache
def names_in(code: CodeType) -> frozenset[str]:
    """Every global and attribute that the code, or a function inside it, mentions."""
    return frozenset(name for inner in _codes(code) for name in inner.co_names)


def outside(function: FunctionType) -> dict[str, Any]:
    """The globals and closure variables that a function reads."""
    code, scope = function.__code__, function.__globals__
    found = {name: scope[name] for name in sorted(names_in(code) & scope.keys())}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found


def syntax(function: FunctionType) -> Definition | None:
    """None if there is no source, or if it is no longer what the function was made from."""
    key = function.__code__, function.__code__.co_filename
    return _DERIVED.get(key) or _syntax(*key)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All that is inside it, but for the insides of inner functions and comprehensions."""
    waiting = [*ast.iter_child_nodes(node)][::-1]
    while waiting:
        yield (child := waiting.pop())
        if not isinstance(child, SCOPES):
            waiting += [*ast.iter_child_nodes(child)][::-1]


@functools.cache
def assigned(node: ast.AST) -> frozenset[str]:
    """The variables that a function or a loop sets."""
    found = set()
    for each in own_nodes(node):
        match each:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name) | ast.FunctionDef(name):
                found.add(name)
            case ast.MatchAs(name=str(name)):
                found.add(name)
    return frozenset(found)


def only_attributes(function: Definition) -> set[str]:
    """The names that it has after a dot and nowhere else, so that they stand for no global."""
    nodes = [*ast.walk(function)]
    plain = {node.id for node in nodes if isinstance(node, ast.Name)}
    return {node.attr for node in nodes if isinstance(node, ast.Attribute)} - plain


def skeleton(function: Definition) -> str:
    """What a function says, the same under every Python: without its layout, its docstring, its
    annotations or the names of its local variables."""
    nodes = [*ast.walk(function)]
    shared = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    shared |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    numbers = {name: i for i, name in enumerate(dict.fromkeys(stored)) if name not in shared}

    def bare(node: Any) -> Any:
        if isinstance(node, list):
            said = (
                n for n in node if not isinstance(n, ast.Expr) or type(n.value) is not ast.Constant
            )
            return [*map(bare, said)]
        if isinstance(node, ast.AnnAssign) and node.value:
            return bare(ast.Assign([node.target], node.value))
        if isinstance(node, ast.Name):
            return "Name", numbers.get(node.id, node.id)
        if not isinstance(node, ast.AST):
            return node
        fields = (pair for pair in ast.iter_fields(node) if pair[0] not in _SAYS_NOTHING)
        return type(node).__name__, [(k, bare(v)) for k, v in fields if v is not None and v != []]

    return repr((bare(function.args), bare(function.body)))


def text_of(file: str) -> str:
    """What Python compiled under this name: a file, a notebook's cell or the text after -c."""
    if file == "<string>" and "-c" in sys.orig_argv[:-1]:
        return sys.orig_argv[sys.orig_argv.index("-c") + 1]
    return "".join(linecache.getlines(file))


@functools.cache
def _syntax(code: CodeType, file: str) -> Definition | None:
    linecache.checkcache(file)
    text = text_of(file)
    with contextlib.suppress(SyntaxError, ValueError):
        module = parsed(text)
        starts = [node for node in module.body if _first_line(node) <= code.co_firstlineno]
        # A notebook compiles each statement by itself, to slightly other bytecode.
        for unit in (None, len(starts) - 1) if starts else ():
            if _essence(code) in _essences(text, unit):
                return _definition(starts[-1], code)
    return None


@functools.lru_cache(64)
def parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


@functools.lru_cache(64)
def _essences(text: str, statement: int | None) -> list[Any]:
    body = parsed(text).body
    module = ast.Module(body if statement is None else [body[statement]], [])
    with warnings.catch_warnings(action="ignore"):
        return [*map(_essence, _codes(compile(module, "", "exec", dont_inherit=True)))]


def _essence(code: CodeType) -> Any:
    constants = [_essence(c) if isinstance(c, CodeType) else (type(c), c) for c in code.co_consts]
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars
    return code.co_firstlineno, code.co_code, names, constants


def _first_line(node: Any) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _around(node: Any, line: int) -> Iterator[ast.AST]:
    """It and all that is inside it, but for the statements that do not reach this line."""
    if not isinstance(node, ast.stmt) or _first_line(node) <= line <= (node.end_lineno or line):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _around(child, line)


def _definition(statement: ast.stmt, code: CodeType) -> Definition | None:
    found = [
        node
        for node in _around(statement, code.co_firstlineno)
        if isinstance(node, _FUNCTIONS) and _first_line(node) == code.co_firstlineno
        if getattr(node, "name", "<lambda>") == code.co_name
    ]
    if len(found) > 1:  # lambdas on one line
        spots = [(a, c, b, d) for a, b, c, d in code.co_positions()]
        found = [node for node in found if isinstance(node, ast.Lambda) and _span(node) in spots]
    if len(found) != 1:
        return None
    private = {"__" + name.partition("__")[2]: name for name in names_in(code) if "__" in name[1:]}
    for node in ast.walk(found[0]) if private else ():
        if isinstance(node, ast.Attribute) and node.attr not in names_in(code):
            node.attr = private.get(node.attr, node.attr)  # as a class renames `self.__x`
    return found[0]


def _span(node: ast.Lambda) -> tuple[int | None, ...]:
    return node.body.lineno, node.body.col_offset, node.body.end_lineno, node.body.end_col_offset


def recompiled(node: Any, code: CodeType, *free: str) -> CodeType:
    """From an altered tree of the same function, which may read some more closure variables."""
    node.decorator_list, node.args.defaults = [], []
    node.args.kw_defaults, node.name = [None] * len(node.args.kwonlyargs), "_fastac_inner"
    outer: Any = ast.parse(f"def outer({', '.join((*free, *code.co_freevars))}): pass")
    outer.body[0].body = [node if isinstance(node, ast.stmt) else ast.Expr(node)]
    found = compile(ast.fix_missing_locations(outer), code.co_filename, "exec", dont_inherit=True)
    for _ in range(2):
        inner = (each for each in found.co_consts if isinstance(each, CodeType))
        # From Python 3.14, annotations are a function of their own, which comes first.
        found = next(each for each in inner if each.co_name != "__annotate__")
    return found.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def derived(node: ast.FunctionDef, origin: FunctionType) -> FunctionType:
    """A function with this tree, and the name, globals and closure of another."""
    code = recompiled(node, origin.__code__)
    _DERIVED.setdefault((code, code.co_filename), node)
    cells = dict(zip(origin.__code__.co_freevars, origin.__closure__ or (), strict=True))
    return FunctionType(
        code, origin.__globals__, None, None, (*map(cells.__getitem__, code.co_freevars),)
    )


def is_derived(function: FunctionType) -> bool:
    return (function.__code__, function.__code__.co_filename) in _DERIVED


def refuse_call_of_process(function: FunctionType) -> None:
    """It would make a generator that nothing runs."""
    if hasattr(function, "process_room"):
        raise Mistake(
            f"it calls a process. To start one, write self.spawn(self.{function.__name__})"
        )


def refuse_other_randomness(function: FunctionType) -> None:
    """`random` and `np.random` have generators that no seed governs and no checkpoint holds."""
    known = outside(function)
    for code, line, (first, *rest) in _lookups(function.__code__, function.__code__.co_filename):
        chain = itertools.accumulate(rest, _own_attribute, initial=known.get(first))
        if any(re.match(r"(_?random|numpy\.random|secrets)\b", _home(each)) for each in chain):
            raise Refusal(
                f"{place(code, line)} draws random numbers that the seed does not govern, so "
                "the run could be neither repeated nor resumed. Draw from the `rng` argument, "
                "as in rng.random() or rng.normal(0, 1), and pass it on to helpers."
            )


@functools.cache
def _lookups(outer: CodeType, file: str) -> list[tuple[CodeType, int | None, list[str]]]:
    """Each name that is not a local, with its line, and with the attributes taken from it."""
    found: list[tuple[CodeType, int | None, list[str]]] = []
    names = list[str]()
    for code in _codes(outer):
        for each in dis.get_instructions(code):
            if each.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                names = [each.argval]
                found.append((code, each.positions and each.positions.lineno, names))
            elif each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                names.append(each.argval)
            elif each.opname != "EXTENDED_ARG":
                names = []
    return found


def _own_attribute(owner: Any, name: str) -> Any:
    return getattr(owner, "__dict__", {}).get(name)


def _home(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    owner = getattr(value, "__self__", value)
    return str(getattr(owner, "__module__", None) or type(owner).__module__)


class Refusal(Mistake):
    """A Mistake whose message is whole, place and all."""

    @classmethod
    def at(cls, code: CodeType, line: int | None, cause: str) -> "Refusal":
        text = linecache.getline(code.co_filename, line or 0).strip()
        quoted = text and f"\n    {text}"
        return cls(f"{place(code, line)} cannot be compiled: {cause.rstrip('.')}.{quoted}")
