"""Numbers, labels and tables as text, and results as JSON."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastac.analysis.statistics import Statistic

LONGEST_LIST = 12
Facts = dict[str, Any]
Lines = Iterator[str]
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def number(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else f"{value}inity"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0:.{digits}g}"


def percent(share: float) -> str:
    """With two digits of its distance from 0 or 100%, so that it is never taken for either."""
    if 0 < share < 1e-9:
        return "under 0.0000001%"
    if 0 < share < 1e-5 or 0.99 < share < 1:
        gap = max(min(share, 1 - share), 1e-14)
        decimals = -1 - math.floor(math.log10(gap))
        return f"{100 * min(share, 1 - gap):.{decimals}f}".rstrip("0").rstrip(".") + "%"
    return f"{number(100 * share, 3 if share > 0.1 else 2)}%"


def apart(*values: float, digits: int = 4) -> list[str]:
    """Numbers with enough digits to show that the first and the last differ, if they do."""
    for shown in range(digits, 13):
        if number(values[0], shown) != number(values[-1], shown):
            return [number(value, shown) for value in values]
    return [number(value, digits) for value in values]


def estimate(found: Statistic, digits: int = 3) -> str:
    low, middle, high = apart(found.low, found.value, found.high, digits=digits)
    return middle if low == high or math.isnan(found.low) else f"{middle} ({low} to {high})"


def out_of(part: float, whole: int) -> str:
    return f"{round(part):,} of {counted(whole, 'replica')}"


def first_of(some: int, replicas: int) -> str:
    return f" (first {counted(some, 'replica')})" if some < replicas else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def criterion(discount: float | None, horizon: int | None = None) -> str:
    if discount is None:
        return "average reward"
    text = "total reward" if discount == 1 else f"discount {discount:.15g}"
    return f"{text} over {counted(horizon, 'period')}" if horizon else text


def brief(value: Any) -> Any:
    """A long list as its shape and a hash, such as "500×20 #3fa91c". Anything else as it is."""
    shape, inner = list[int](), value
    while isinstance(inner, list) and inner:
        shape, inner = [*shape, len(inner)], inner[0]
    if math.prod(shape) <= LONGEST_LIST:
        return value
    digest = hashlib.sha256(json.dumps(value).encode()).hexdigest()[:6]
    return f"{'×'.join(map(str, shape))} #{digest}"


def label(values: Mapping[str, Any]) -> str:
    """Some settings, by name and value."""
    return ", ".join(
        f"{name} = {brief(value)}" for name, value in values.items() if value is not None
    )


def aligned(rows: Iterable[Sequence[str]], gap: int = 2, left: int | None = None) -> list[str]:
    """The lines of a table. If only the first `left` columns are text, the rest align right."""
    columns = []
    for i, column in enumerate(zip(*rows, strict=True)):
        pad, width = str.ljust if left is None or i < left else str.rjust, max(map(len, column))
        columns.append([pad(cell, width) for cell in column])
    return [(" " * gap).join(row).rstrip() for row in zip(*columns, strict=True)]


def cell(label: object) -> bytes:
    """A label as CSV. An apostrophe keeps a spreadsheet from running it as a formula."""
    text = str(label)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    if re.search(r'[",;\t\r\n]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()


def plain(value: Any) -> Any:
    """As strict JSON can hold it, with None for a number that is not finite."""
    match value:
        case Statistic():
            return plain({"median": value.value, "low": value.low, "high": value.high})
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list():
            return [plain(item) for item in value]
        case np.ndarray() if value.dtype.kind == "f":
            return np.where(np.isfinite(value), value.astype(object), np.array(None)).tolist()
        case np.ndarray():
            return value.tolist()
        case float() if not math.isfinite(value):
            return None
    return value
