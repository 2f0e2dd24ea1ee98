"""Finding a table's header, and what each of its columns is for."""

import csv
import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from fastac.errors import InputError
from fastac.models.mdp import quoted
from fastac.models.readers.lines import at

MAX_LINE = 100_000
MAX_TITLE_LINES = 1000

HEADINGS = {
    "state": "state s idstatefrom from fromstate statefrom currentstate",
    "action": "action a idaction decision",
    "next_state": "nextstate s' idstateto to tostate stateto next snext statenext newstate sprime",
    "probability": "probability p prob transitionprobability",
    "reward": "reward r profit payoff",
    "cost": "cost",
    "terminal": "terminal terminated done isterminal",
    "time": "time duration",
    "reward_rate": "rewardrate",
    "cost_rate": "costrate",
    "note": "note comment description remark id index row unnamed0",
}
ROLES = {name: role for role, names in HEADINGS.items() for name in names.split()}
NAMES = ("state", "action", "next_state")
PAYMENTS = ("reward", "cost", "reward_rate", "cost_rate")
NUMBERS = ("probability", "time", *PAYMENTS)
NEEDED = (*NAMES, "probability")


@dataclass(frozen=True)
class HeaderLine:
    line: int
    delimiter: str
    titles: list[str]
    roles: list[str]
    """A key of HEADINGS for each column, or "unknown"."""

    def repeated_in(self, row: Sequence[str]) -> bool:
        """Files joined end to end have a header each."""
        return _roles(row)[: len(self.roles)] == self.roles


def _key(title: str) -> str:
    # A unit in brackets is dropped, unless it makes the column a rate.
    title = re.sub(r"[(\[](?![^)\]]*(?:/|per))[^(\[]*[)\]]", "", title.casefold())
    return re.sub(r"[^\w']|_", "", title.replace("’", "'").replace("′", "'"))


def _roles(titles: Sequence[str]) -> list[str]:
    keys = [_key(title) for title in titles]
    roles = [ROLES.get(key) or ROLES.get(key.removesuffix("s"), "unknown") for key in keys]
    # pandas and R write their row numbers first, under no heading.
    return ["note", *roles[1:]] if keys[:1] == [""] else roles


def _splits(number: int, line: str) -> list[HeaderLine]:
    line = line.removeprefix("#")  # as numpy.savetxt writes a header
    found = []
    for delimiter in ",;\t| ":
        text = " ".join(line.split()) if delimiter == " " else line
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        titles = [cell.strip() for cell in cells]
        if delimiter != "\t" or "\t\t" not in line.strip():  # runs of tabs only line columns up
            found.append(HeaderLine(number, delimiter, titles, _roles(titles)))
    return found


def _score(header: HeaderLine) -> tuple[int, int]:
    """Needed columns found, then fewest unknown ones: a title may use a header's words."""
    found = sum(role in header.roles for role in NEEDED)
    return found + any(role in header.roles for role in PAYMENTS), -header.roles.count("unknown")


def find_header(path: Path, file: TextIO) -> HeaderLine:
    """Read past any title lines, and leave `file` at the first row."""
    best, rows_start = HeaderLine(0, ",", [], []), file.tell()
    for number in range(1, MAX_TITLE_LINES + 1):
        line = file.readline(MAX_LINE)
        if not line or len(line) == MAX_LINE:
            break
        header = max(_splits(number, line), key=_score)
        if _score(header) > _score(best):
            best, rows_start = header, file.tell()
        if _score(best) == (5, 0) or (_score(best)[0] == 5 and number > best.line + 5):
            break
    if _score(best)[0] < 2:
        raise InputError(
            f"{path}: found no header. Above the rows there must be a line such as "
            "state,action,next_state,probability,reward."
        )
    _check(at(path, best.line), best)
    file.seek(rows_start)
    return best


def _check(place: str, header: HeaderLine) -> None:
    used = {name: role for name, role in ROLES.items() if role not in (*header.roles, "note")}
    for title, role in zip(header.titles, header.roles, strict=True):
        near = role == "unknown" and difflib.get_close_matches(_key(title), used, 1, 0.8)
        if near:
            raise InputError(
                f'{place}unknown column {quoted(title)}. Did you mean "{used[near[0]]}"?'
            )
    for role in NEEDED if any(role in header.roles for role in PAYMENTS) else (*NEEDED, "reward"):
        if role not in header.roles:
            raise InputError(
                f'{place}there is no "{role}" column among '
                f"{', '.join(map(quoted, header.titles[:12]))}."
            )
    seen: dict[str, str] = {}
    for title, role in zip(header.titles, header.roles, strict=True):
        quantity = role.replace("cost", "reward")
        if quantity in seen and role not in ("note", "unknown"):
            raise InputError(
                f"{place}columns {quoted(seen[quantity])} and {quoted(title)} both give "
                f"the {quantity.replace('_', ' ')}. Keep one."
            )
        seen[quantity] = title
