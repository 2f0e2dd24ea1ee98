"""What goes wrong in users' code, said in a line or two."""

import dis
import linecache
import re
import sysconfig
import traceback
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from numba.core.errors import TypingError

_LIBRARIES = (
    str(Path(__file__).parents[1]),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    "<frozen",
)
_LANES = (
    "a lane_safe method works on many replicas at once. Use fastac.where for `if`, & | ~ for "
    "`and`, `or` and `not`, and fastac.exp, log, sqrt, minimum and maximum; or drop lane_safe"
)
_ADVICE = {
    r"Untyped global name 'super'|free variable '__class__'|LOAD_SUPER_ATTR": (
        "super() does not work in compiled code. Name the parent, as in "
        "fastac.Bounded.update(self, t, rng)"
    ),
    r"STORE_GLOBAL|STORE_DEREF|readonly array.*setitem|setitem\(readonly": (
        "it changes a global or a table, which all replicas share. Keep what changes in an "
        "attribute such as `stock = fastac.Array()`"
    ),
    r"Cannot resolve setattr: \((\S+)\)\.(\w+)": (
        r"\1.\2 is not declared. For a number that changes, put `\2 = fastac.Array()` in the class"
    ),
    r"IMPORT_NAME": "it has an import. Move that to the top of the file",
    r"name '(\w+)' is not defined": r"\1 is not defined",
    r"Untyped global name '(\w+)'.*?class '([\w.]+)'": r"compiled code cannot use \1, a \2",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'": (
        r"compiled code cannot use \2.\1"
    ),
    r"Can't unify return type": "its return statements give values of different shapes",
    r"Cannot unify (.+?) and (.+?) for '([A-Za-z_]\w*)": r"\3 is \1 in one place and \2 in another",
    r"(?:int64|float64|bool)x\d+": _LANES,
    r"(?:get|set)item\((self\.\w+), ": (
        r"\1 takes one whole number for each of its axes, as in \1[i] or \1[i, j]"
    ),
    r"getitem\(Tuple\(": "only a constant can index a tuple that mixes ints and floats",
    r"getitem\((?:int64|float64), ": "it indexes a plain number",
    r"etitem\([^\n]*array\(.*\), (?:Tuple\(.*)?float64": "an index must be an int. Use // or int()",
    r"getiter with parameters \((self\.\w+)": r"loop over range(len(\1)), not over \1 itself",
    r"yield in a closure": "a generator expression needs [square brackets] around it",
    r"unexpected keyword argument 'size'": "rng takes no size: each call draws one number",
    r"Cannot bind .* due to .TypeError: (.*)\"": r"a call has \1",
    r">>> described\(": (
        "self.schedule takes a method marked @fastac.event and then a delay, as in "
        "self.schedule(self.arrival, 2.0)"
    ),
    r">>> (.*)": r"there is no \1",
}
"""Patterns in Numba's messages, and what to say in their place. The first that matches wins."""


class Mistake(TypingError):
    """Numba buries a callee's error in pages of its own, so ours is marked to be found again."""

    def __init__(self, message: str) -> None:
        super().__init__(f"⟦{message}⟧", highlighting=False)

    @staticmethod
    def within(error: BaseException) -> str | None:
        found = re.search("⟦(.*?)⟧", str(error), re.DOTALL)
        return found and found[1]


def place(code: CodeType, line: int | None = None) -> str:
    """Such as "Queue.step (queue.py, line 12)"."""
    return _place(code.co_qualname, code.co_filename, line or code.co_firstlineno)


def _place(function: str, file: str, line: int | None) -> str:
    return f"{function.rpartition('<locals>.')[2]} ({Path(file).name}, line {line})"


def raised(error: BaseException) -> str | None:
    """An exception, and the last line of users' code that it came through, if there is one."""
    frames = [f for f in traceback.walk_tb(error.__traceback__) if _is_users(f[0].f_code)]
    if not frames:
        return None
    cause = f"{type(error).__name__}: {error}".rstrip(":. ")
    return f"{place(frames[-1][0].f_code, frames[-1][1])} raised {cause}"


def _is_users(code: CodeType) -> bool:
    generated = code.co_filename == "<string>" and "__create_fn__" in code.co_qualname
    return not (generated or code.co_filename.startswith(_LIBRARIES))


def explain(error: Exception, code: CodeType, arguments: dict[str, Any]) -> tuple[int | None, str]:
    """The line of `code` at which Numba failed, and why. `arguments` are its types by name."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = re.findall(rf'{re.escape(Path(code.co_filename).name)}(?:", line | \()(\d+)', text)
    location = getattr(error, "loc", None)
    here = getattr(location, "filename", None) == code.co_filename
    line = location.line if location and here else int(lines[0]) if lines else None
    for name, kind in arguments.items():
        if hasattr(kind, "plan"):
            text = text.replace(str(kind), name)
    source = linecache.getline(code.co_filename, line or 0).strip()
    return line, _cause(text, arguments).rstrip(".") + "." + (source and f"\n    {source}")


def gist(error: Exception) -> str:
    """The innermost cause of a failure in one of our rules, which users' code must have upset."""
    text = re.sub(r"self_[0-9a-f]{24}_\d+", "self", re.sub(r"\x1b\[[\d;]*m", "", str(error)))
    return _cause(text.rpartition("Failed in nopython mode")[2].partition("\n")[2], {"self": None})


def _cause(text: str, arguments: dict[str, Any]) -> str:
    # What follows lists candidates and quotes the source, and would match too much.
    head = re.split(r"There are \d+ candidate|Known signatures|\nFile \"|During:", text)[0]
    unknown = re.search(r"Unknown attribute '(\w+)' of type (\w+)(\(|\s*$)", head)
    if unknown and unknown[2] in (*arguments, "Transition"):
        return _plain(_no_attribute(unknown[1], unknown[2], arguments))
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, head):
            return _plain(found.expand(advice))
    own = re.search(r"TypingError: (self\..*)", text)
    said = [line for line in head.splitlines() if line.strip() and "Failed in " not in line]
    return _plain(own[1] if own else said[0].strip() if said else "Numba gives no reason")


def _no_attribute(name: str, owner: str, arguments: dict[str, Any]) -> str:
    if owner == "self":
        return f"self.{name} is not a number, an array of numbers or a method of this object"
    if plan := getattr(arguments.get(owner), "plan", None):
        known = [name for name, slot in plan.slots.items() if callable(slot.detail)]
    else:
        known = [name for kind in arguments.values() for name in getattr(kind, "fields", ())]
    return f"{owner} has no {name}." + (f" It has {', '.join(known)}" if known else "")


def _plain(text: str) -> str:
    text = re.sub(r"Literal\[(\w+)\]\([^)]*\)", r"\1", text)
    text = re.sub(r"\b(int|float)64\b", r"\1", text).replace("unicode_type", "str")
    return text if len(text) < 250 else f"{text[:250]}…"


def refuse_other_randomness(code: CodeType, outside: dict[str, Any]) -> None:
    """Numba compiles `random` and `np.random`, but to a generator that no seed or file holds."""
    value: Any = None
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if isinstance(name, CodeType):
            refuse_other_randomness(name, outside)
        if operation in ("LOAD_GLOBAL", "LOAD_DEREF"):
            value = outside.get(name)
        elif operation in ("LOAD_ATTR", "LOAD_METHOD"):
            value = getattr(value, "__dict__", {}).get(name)
        elif operation != "EXTENDED_ARG":
            value = None
        if re.match(r"(_?random|numpy\.random|secrets)\b", _home(value)):
            line = instruction.positions and instruction.positions.lineno
            raise Mistake(
                f"{place(code, line)} draws random numbers that the seed does not govern, so the "
                "run could be neither repeated nor resumed. Draw from the `rng` argument, as in "
                "rng.random() or rng.normal(0, 1), and pass it on to helpers."
            )


def _home(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    owner = getattr(value, "__self__", value)
    return str(getattr(owner, "__module__", None) or type(owner).__module__)
