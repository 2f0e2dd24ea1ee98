"""Why Numba's own front end refuses a function, said in a line."""

import re
from pathlib import Path
from types import CodeType
from typing import Any

from numba.core.errors import TypingError

from fastac.compiler.lanes.storage import CHANGES_SHARED

_MUTATORS = (
    "append|extend|insert|pop|popitem|remove|clear|sort|reverse|add|discard|setdefault|\\w*update"
)
_USE_AN_ARRAY = "Keep what changes in a fastac.Array, and constants in a list or an array"
_ADVICE = {
    r"«(?!Cannot determine)(.*?)»": r"\1",
    r"Untyped global name 'super'|free variable '__class__'|LOAD_SUPER_ATTR": (
        "super() works only in code that runs in lanes. Name the parent, as in "
        "fastac.Bounded.update(self, t, rng)"
    ),
    r"STORE_GLOBAL|STORE_DEREF|readonly array.*setitem|setitem\(readonly": CHANGES_SHARED,
    r"delitem\(Record|Cannot resolve setattr: \((Module|Record)": CHANGES_SHARED,
    rf"Unknown attribute '({_MUTATORS})' of type (dict|readonly)": CHANGES_SHARED,
    # A global list or set has become a tuple by now.
    rf"(setitem|delitem|>>> i(add|mul|or|and|sub|xor))\((Uni)?Tuple|"
    rf"Unknown attribute '({_MUTATORS})' of type (Uni)?Tuple": (
        f"it changes a tuple, or {CHANGES_SHARED}"
    ),
    r"compiler re-entrant": "a method cannot call itself. Make it a plain function, which can",
    r"Untyped global name '(\w+)'.*?class '(dict|collections\.\w+)'": (
        rf"compiled code cannot use \1, a \2, here. {_USE_AN_ARRAY}"
    ),
    r"Cannot determine Numba type of <class '(dict|set)'": (
        rf"compiled code cannot use this \1 here. {_USE_AN_ARRAY}"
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
    r"Unknown attribute '(\w+)' of type (\w+)": r"\2 has no \1",
    r"Can't unify return type": "its return statements give values of different shapes",
    r"Cannot unify (.+?) and (.+?) for '([A-Za-z_]\w*)": r"\3 is \1 in one place and \2 in another",
    r"getitem\(Tuple\(": "only a constant can index a tuple that mixes ints and floats",
    r"getitem\((?:int64|float64), ": "it indexes a plain number",
    r"etitem\([^\n]*array\(.*\), (?:Tuple\(.*)?float64": "an index must be an int. Use // or int()",
    r"Type of variable '([A-Za-z_]\w*)": r"the type of \1 cannot be worked out",
    r"yield in a closure": "a generator expression needs [square brackets] around it",
    r"unexpected keyword argument 'size'": "rng takes no size: each call draws one number",
    r"Cannot bind .* due to .TypeError: (.*)\"": r"a call has \1",
    r"Cannot determine Numba type of <class '([\w.]+)'": r"compiled code cannot use a \1 here",
    r">>> (.*)": r"there is no \1",
}
"""Patterns in Numba's messages, and what to say in their place. The first that matches wins."""


class Marked(TypingError):
    """Numba buries a callee's error in pages of its own, so ours is marked to be found again."""

    def __init__(self, message: str) -> None:
        super().__init__(f"⟦{message}⟧", highlighting=False)

    @staticmethod
    def within(error: BaseException) -> str | None:
        found = re.search("⟦(.*?)⟧", str(error), re.DOTALL)
        return found and found[1]


def because(cause: object) -> TypingError:
    """The error for a cause that has yet to be given its line."""
    return TypingError(f"«{cause}»", highlighting=False)


def explain(error: Exception, code: CodeType, arguments: dict[str, Any]) -> tuple[int | None, str]:
    """The line of `code` at which Numba failed, and why. `arguments` are its types by name."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = re.findall(rf'{re.escape(Path(code.co_filename).name)}(?:", line | \()(\d+)', text)
    location = getattr(error, "loc", None)
    here = getattr(location, "filename", None) == code.co_filename
    line = location.line if location and here else int(lines[0]) if lines else None
    for name, kind in arguments.items():
        text = text.replace(str(kind), name) if hasattr(kind, "translator") else text
    # What follows lists candidates and quotes the source, and would match too much.
    head = re.split(r"There are \d+ candidate|Known signatures|\nFile \"|During:", text)[0]
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, text if "«" in pattern else head):
            return line, _plain(found.expand(advice))
    said = [each for each in head.splitlines() if each.strip() and "Failed in " not in each]
    return line, _plain(said[0].strip() if said else "Numba gives no reason")


def _plain(text: str) -> str:
    text = re.sub(r"Literal\[(\w+)\]\([^)]*\)", r"\1", text)
    text = re.sub(r"generator\(func=.*has_finalizer=\w+\)", "generator", text)
    text = re.sub(r"OptionalType\((\w+)\)", r"\1 or None", text)
    text = re.sub(r"\b(int|float)64\b", r"\1", text).replace("unicode_type", "str")
    return text if len(text) < 250 else f"{text[:250]}…"
