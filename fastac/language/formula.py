"""Schedules typed as papers print them: `log(k+1)/(k+1)`, `0.5*0.999**(k-1)`, `1/(1+0.5*n)`.

The text is parsed against a fixed list of names and is never evaluated as Python.
"""

import ast
import contextlib
import dataclasses
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fastac.errors import InputError
from fastac.kernels import maths, primitives
from fastac.language.blame import Fault
from fastac.language.parameters import Parameters, parameter

MAX_LENGTH = 300
VARIABLES = ("k", "n", "m", "A", "discount")

_AS_PRINTED = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*"})
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power}
_FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
}
_FROM_C: dict[str, Callable[..., float]] = {"exp": math.exp, "log": math.log, "**": math.pow}
"""For numbers that go into a run. The last bit of NumPy's depends on the processor."""
RULES: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": maths.power,
    "exp": maths.exp,
    "log": maths.log,
    "sqrt": primitives.sqrt,
    "floor": primitives.floor,
    "abs": abs,
    "min": primitives.minimum,
    "max": primitives.maximum,
}
"""What each function is inside a run. The parts that are known beforehand are `_fold`'s work."""

Tree: TypeAlias = float | str | tuple[Any, ...]
"""A number, a variable's name, or (function's name, *arguments)."""


def variables(tree: Tree) -> set[str]:
    if type(tree) is tuple:
        return set().union(*map(variables, tree[1:]))
    return {tree} if isinstance(tree, str) else set()


def within(value: float, low: float, high: float, subject: str, rule: str) -> float:
    """A formula's value inside a run, which is never clamped."""
    if not (value >= low) & (value <= high):
        raise Fault(f"{subject} came to {value:.12g}; {rule}")
    return value


@dataclass(frozen=True)
class Formula:
    """The value of a parameter that was declared with `fastac.schedule`.

    In a compiled method, call it for its value at this step, as in `self.rate(n=3)`. The keywords
    are `n` and `m`, two counts of visits, and `A`, the number of actions. Each is 0 by default.
    """

    text: str
    """The formula as it was typed."""
    tree: Tree
    low: float
    high: float
    name: str = ""

    def __call__(self, n: float = 0.0, m: float = 0.0, A: float = 0.0) -> float:
        """Its value at this step."""
        raise TypeError("a schedule has values only inside a run")

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return repr(self.text)

    @property
    def variables(self) -> set[str]:
        return variables(self.tree)

    @property
    def rule(self) -> str:
        if self.high == np.finfo(float).max:
            return "it must be finite and " + ("above 0" if self.low else "at least 0")
        return f"it must lie in [{self.low:g}, {self.high:g}]"

    def check(self, name: str, discount: float, choices: list[int], steps: int) -> None:
        """Internal: refuse values that a run is sure to meet. The rest are checked in it."""
        sure = 1 if self.variables & {"n", "m"} else steps
        k = np.unique(np.r_[1 : min(sure, 100) + 1, np.geomspace(1, sure, 200).round()])
        for count in choices:
            known = {"k": k, "n": 0.0, "m": 0.0, "A": float(count), "discount": discount}
            values = np.broadcast_to(_fold(self.tree, known), k.shape)
            for i in np.flatnonzero(~((values >= self.low) & (values <= self.high)))[:1]:
                point = known | {"k": k[i]}
                used = ", ".join(f"{v} = {point[v]:g}" for v in VARIABLES if v in self.variables)
                found = f" is {values[i]:g} at {used};" if used else ":"
                raise InputError(f"{name} = {self.text}{found} {self.rule}.")

    def folded(self, name: str, known: Mapping[str, float]) -> "Formula":
        """Internal: as a run takes it, with a name and with what is known worked out."""
        for constant in free_names(self.text):
            raise InputError(f'{name} = {self.text}: "{constant}" has no value.')
        return dataclasses.replace(self, name=name, tree=_fold(self.tree, known))


def schedule(
    meaning: str,
    default: str | float | None = None,
    *,
    low: float = 0.0,
    high: float = 1.0,
    uses: tuple[str, ...] = VARIABLES,
) -> Any:
    """Declare a parameter that is a formula, such as a step size that falls as the run goes on.

    Write `rate: fastac.Formula = fastac.schedule("the step size", "1/(1+n)")` in the class, and
    call `self.rate(n=visits)` in a method.

    - `meaning`: a few words on it, which `fastac list` shows.
    - `default`: the formula or the number that it is unless it is set.
    - `low`, `high`: the range of its values. One outside it stops the run.
    - `uses`: the variables that it may have. `k` is the number of the step, and `discount` is the
      run's. The caller gives `n`, `m` and `A`.
    """
    return parameter(default, meaning, _FormulaReader(low, min(high, np.finfo(float).max), uses))


@dataclass(frozen=True)
class _FormulaReader:
    low: float
    high: float
    uses: tuple[str, ...]

    def __call__(self, given: Any) -> Formula:
        text = str(given).strip()
        return Formula(text, _parse(text, (*self.uses, *free_names(text))), self.low, self.high)


def schedules(owner: Parameters) -> dict[str, tuple[str, ...]]:
    """The parameters that take a formula, and the variables that each may use."""
    readers = ((field.name, field.metadata.get("read")) for field in dataclasses.fields(owner))
    return {name: read.uses for name, read in readers if isinstance(read, _FormulaReader)}


def free_names(text: str) -> list[str]:
    """Those that mean nothing in a formula, unless they are set as constants."""
    names = _NAME.findall(re.sub(r"\b[\d.]+([eE][-+]?\d+)?", " ", text))  # and the p of 2p
    return [name for name in names if name not in (*VARIABLES, *_FUNCTIONS)]


def with_constants(text: str, values: Mapping[str, float], uses: tuple[str, ...]) -> str:
    """The formula with each constant's value in its place. It must then have only `uses`."""
    _parse(text, (*uses, *values))
    written = {n: f"({v!r})" if np.signbit(v) else repr(v) for n, v in values.items()}
    return _NAME.sub(lambda found: written.get(found[0], found[0]), text)


def evaluate(text: str, **known: Any) -> Any:
    """A formula's value, in NumPy, given all of its variables."""
    return _fold(_parse(text, VARIABLES), known)


def _parse(text: str, names: tuple[str, ...]) -> Tree:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula has at most {MAX_LENGTH} characters")
    try:
        return _tree(ast.parse(text.translate(_AS_PRINTED), mode="eval").body, names)
    except (SyntaxError, OverflowError):
        raise ValueError("not a formula. Write products with *, as in 1/(1+0.5*n)") from None


def _tree(node: ast.expr, names: tuple[str, ...]) -> Tree:
    match node:
        case ast.Constant(value) if isinstance(value, int | float) and not isinstance(value, bool):
            return float(value)
        case ast.Name(name) if name in names:
            return name
        case ast.Name(name):
            other = ", and constants that are set with it, as in --set p=0.7"
            allowed = ", ".join(n for n in names if n in VARIABLES) + other * (
                name not in VARIABLES
            )
            raise ValueError(f'unknown name "{name}". This formula may use {allowed}')
        case ast.UnaryOp(ast.UAdd(), operand):
            return _tree(operand, names)
        case ast.UnaryOp(ast.USub(), operand):
            return ("*", -1.0, _tree(operand, names))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return (_OPERATORS[type(operator)], _tree(left, names), _tree(right, names))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            if len(arguments) != _FUNCTIONS[name].nin:
                raise ValueError(f"{name} takes {_FUNCTIONS[name].nin} argument(s)")
            return (name, *(_tree(argument, names) for argument in arguments))
    raise ValueError(
        f'"{ast.unparse(node)}" is not allowed. '
        f"A formula has numbers, + - * / **, and {', '.join(_FUNCTIONS)}"
    )


def _fold(tree: Tree, known: Mapping[str, Any]) -> Any:
    """Work out as much of a formula as the known variables allow."""
    if not isinstance(tree, tuple):
        return known.get(tree, tree) if isinstance(tree, str) else tree
    arguments = [_fold(branch, known) for branch in tree[1:]]
    if any(isinstance(argument, str | tuple) for argument in arguments):
        return (tree[0], *arguments)
    if tree[0] in _FROM_C and not any(map(np.ndim, arguments)):
        with contextlib.suppress(ValueError, OverflowError):  # NumPy says which NaN or infinity
            return np.float64(_FROM_C[tree[0]](*arguments))
    with np.errstate(all="ignore"):
        return (_ARITHMETIC | _FUNCTIONS)[tree[0]](*arguments)
