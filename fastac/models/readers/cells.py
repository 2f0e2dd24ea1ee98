"""What one cell of a table means. Each reader here raises ValueError("is ...") if it cannot say."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from fastac.models.mdp import quoted

# Spaces, and what editors leave behind unseen: zero-width spaces, stray BOMs, DOS's end of file.
BLANK = " \t\n\xa0\u2009\u202f\u3000\u200b\ufeff\x1a"
YES = ("1", "1.0", "1,0", "true", "t", "yes", "y", "x")
NO = ("", "0", "0.0", "0,0", "false", "f", "no", "n")
MARKS = {".": "point", ",": "comma"}
ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
"""What a spreadsheet shows where a formula has failed."""

_TIDY = str.maketrans("−–’⁄", "--'/", "$€£¥₹")
_DECIMAL = {
    mark: re.compile(
        rf"([+-]?) ?(\d*|[1-9]\d{{0,2}}(?:[{other} ']\d\d\d?)*[{other} ']\d{{3}})"
        rf"(?:[{mark}](\d*))?(?:e([+-]?\d{{1,4}}))? ?(%?)",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}


def as_text(cell: object, is_number: bool = False) -> str:
    """A cell that has a type. A float has no decimal mark of its own to set the file's by."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list | tuple):
        return f"({', '.join(map(as_text, cell))})"
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    if isinstance(cell, float) and is_number and math.isfinite(cell):
        digits, power = f"{cell:.16e}".split("e")
        return f"{digits.replace('.', '')}e{int(power) - 16}"
    return str(cell)


def label(text: str) -> str:
    """A state's or action's name. An accent is the same whether typed as one character or two."""
    name = unicodedata.normalize("NFC", text.strip(BLANK))
    if not name or "\0" in name or name in ERRORS:
        raise ValueError("is not a name")
    return name


def flag(text: str) -> bool:
    word = text.strip(BLANK).lower()
    if word in YES + NO:
        return word in YES
    value = spelled(word, "," if "," in word else ".")
    if value not in (0, 1):
        raise ValueError("is not true or false, yes or no, 1 or 0")
    return value == 1


def remark(text: str) -> bool:
    """A cell under an unknown heading may hold words, but nothing that a model could use."""
    word = text.strip(BLANK).lower()
    if word and (word in YES + NO or re.match(r"[^\w]*\d", word)):
        raise ValueError("could be part of the model")
    return False


def spelled(text: str, mark: str) -> float | None:
    """The value of 1,234.5 or 1/3 or 70% or ($5), read with this decimal mark, if it has one."""
    text = unicodedata.normalize("NFKC", text).translate(_TIDY).strip(BLANK)
    sign = 1
    if text[:1] + text[-1:] == "()" and "-" not in text[:2]:  # an accountant's negative
        sign, text = -1, text[1:-1]
    elif text.endswith("-") and text[0] != "-":
        sign, text = -1, text[:-1]
    values = []
    for part in text.split("/", 1):
        match = _DECIMAL[mark].fullmatch(part.strip())
        if not match or not (match[2] or match[3]):
            return None
        whole = re.sub(r"\D", "", match[2])
        power = int(match[4] or 0) - 2 * len(match[5])
        values.append(float(f"{match[1]}{whole}.{match[3] or ''}e{power}"))
    top, bottom = (*values, 1.0)[:2]
    return sign * top / bottom if bottom else None


def number_in(text: str) -> float | None:
    """The value under either decimal mark."""
    return next((x for mark in MARKS if (x := spelled(text, mark)) is not None), None)


class NumberReader:
    """The numbers of one file, which has one decimal mark: its own cells show which."""

    def __init__(self, usual_mark: str) -> None:
        self.usual_mark = usual_mark
        self.mark = ""
        self.example = ""

    def learn(self, cells: Iterable[str]) -> None:
        """Settle the mark on a cell like 0,5. One like 1,234 counts only if the mark is usual."""
        doubtful = set()
        for text in cells:
            if "." in text or "," in text:
                marks = [mark for mark in MARKS if spelled(text, mark) is not None]
                if len(marks) == 1:
                    self.mark, self.example = marks[0], text.strip()
                    return
                if marks:
                    doubtful.add("." if "." in text else ",")
                    self.example = text.strip()
        if doubtful == {self.usual_mark}:
            self.mark = self.usual_mark

    def __call__(self, text: str) -> float:
        if self.mark == ".":
            with suppress(ValueError):
                if math.isfinite(value := float(text)):
                    return value
        if self.mark and (known := spelled(text, self.mark)) is not None:
            return known
        point, comma = (spelled(text, mark) for mark in MARKS)
        if point is None and comma is None:
            raise ValueError("is not a number")
        if point is not None and point == comma:
            return point
        if not self.mark and (point is None or comma is None):  # a mark of another script
            return number_in(text) or 0.0
        if self.mark:
            raise ValueError(
                f"does not fit {quoted(self.example)}, which has a decimal {MARKS[self.mark]}. "
                "Use one decimal mark throughout"
            )
        raise ValueError(
            f"could be {point} or {comma}. Write it with no thousands separator, "
            "or with other than three decimals"
        )
