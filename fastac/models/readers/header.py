"""Finding a table's header, what each of its columns is for, and which rows hold nothing."""

import difflib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fastac.errors import InputError
from fastac.models.mdp import quoted
from fastac.models.readers.cells import BLANK, ERRORS, number_in
from fastac.models.readers.guess import body, guessed
from fastac.models.readers.naming import (
    LUMPS,
    NAMES,
    NEEDED,
    NUMBERS,
    PAYMENTS,
    ROLES,
    Naming,
    Order,
    key,
    quantity,
)

MAX_TITLE_LINES = 1000

Splits = dict[str, list[str]]
"""A line's cells under each separator that it may have, the likeliest first."""


@dataclass(frozen=True)
class HeaderLine:
    naming: Naming
    place: Callable[[Any], str]
    """A message's prefix for some lines."""
    line: int = 0
    """How many lines stand above the rows."""
    delimiter: str = ""
    titles: Sequence[str] = ()
    roles: Sequence[str] = ()
    """A key of HEADINGS for each column, or "unknown"."""

    def tidied(self, row: list[str]) -> list[str]:
        """A row at the header's width; nothing if it is blank, a comment, a total or a header."""
        width = len(self.roles)
        row = [cell.strip(BLANK) for cell in row] + [""] * (width - len(row))
        by_role = dict(zip(self.roles, row, strict=False))
        has_numbers = all(any(map(str.isdigit, by_role[role])) for role in by_role.keys() & NUMBERS)
        if not any(row) or (not has_numbers and self._is_repeated(row)):
            return []
        if row[0][:1] == "#" and (row[0][1:2] in " " or not has_numbers) and row[0] not in ERRORS:
            return []
        blanks = sum(not by_role[role] for role in by_role.keys() & NAMES)
        if blanks > (not self.naming.is_second) and row[0].lower().startswith(("total", "```")):
            return []
        if any(row[width:]):
            hint = f' Put quotes round a cell that holds "{self.delimiter}".' * bool(self.delimiter)
            raise InputError(f"there are {len(row):,} cells, but the header has {width}.{hint}")
        return row[:width]

    def _is_repeated(self, row: list[str]) -> bool:
        """Files joined end to end have a header each."""
        width = len(self.roles)
        return row[:width] == self.titles or self.naming.roles(row)[:width] == self.roles

    @property
    def score(self) -> tuple[int, int, bool]:
        """Needed columns found, then fewest unknown ones: a title may use a header's words."""
        found = sum(role in self.roles for role in NEEDED)
        found += any(role in self.roles for role in PAYMENTS)
        return found, -self.roles.count("unknown"), self.delimiter != " "


def find_header(lines: Iterable[Splits], naming: Naming, place: Callable[[Any], str]) -> HeaderLine:
    """The header among a table's first lines, or one made of what `--columns` says."""
    lines, again = itertools.tee(itertools.islice(lines, MAX_TITLE_LINES))
    blank = HeaderLine(naming, place)
    header = _in_order(blank, lines, [naming.order]) if naming.order else _by_titles(blank, lines)
    if not naming.order and naming.lacking(header.roles) and naming.assumed and header.score[0] < 2:
        again, lines = itertools.tee(again)
        if (bare := _in_order(blank, lines, naming.assumed)).roles and not any(bare.titles):
            header = bare
    if naming.lacking(header.roles):
        raise _unfit(header, [*again])
    if header.delimiter and _counts_rows(header, itertools.islice(again, header.line, None)):
        header = replace(header, titles=["", *header.titles], roles=["note", *header.roles])
    _check(header)
    naming.used.update([naming.order], naming.chosen(header.titles).values())
    return header


def _counts_rows(header: HeaderLine, lines: Iterator[Splits]) -> bool:
    """R's write.table and a printed DataFrame leave no blank heading above their row numbers."""
    rows = [line.get(header.delimiter, []) for line in itertools.islice(lines, 3)]
    firsts = [row[0] for row in rows if len(row) == len(header.roles) + 1 and row[-1]]
    return header.delimiter in " \t" and firsts in (["0", "1", "2"], ["1", "2", "3"])


def _by_titles(best: HeaderLine, lines: Iterator[Splits]) -> HeaderLine:
    naming = best.naming
    for number, splits in enumerate(lines, 1):
        for delimiter, titles in splits.items():
            header = HeaderLine(naming, best.place, number, delimiter, titles, naming.roles(titles))
            best = max(best, header, key=lambda header: header.score)
        if best.score[:2] == (5, 0) or (not naming.lacking(best.roles) and number > best.line + 5):
            break
    return best


def _in_order(blank: HeaderLine, lines: Iterator[Splits], orders: Sequence[Order]) -> HeaderLine:
    """Names in order fit the first row of numbers. They replace a header that stands above it."""

    def fits(cells: list[str], order: Order, is_right: Callable[[str], bool]) -> bool:
        by_role = dict(zip(order, cells, strict=False))
        numbers = (by_role.get(role, "") for role in order if role in NUMBERS)
        return not any(cells[len(order) :]) and all(map(is_right, numbers))

    above: list[Splits] = []
    for splits in lines:
        for (delimiter, cells), order in itertools.product(splits.items(), orders):
            if fits(cells, order, lambda cell: number_in(cell) is not None):
                header = replace(blank, delimiter=delimiter, titles=[""] * len(order), roles=order)
                for number, row in enumerate((line.get(delimiter, []) for line in above), 1):
                    if fits(row, order, _is_word):
                        titles = [*row, *header.titles][: len(order)]
                        return replace(header, line=number, titles=titles)
                    # A title, unless it is the first line of a quoted cell.
                    is_title = sum(map(bool, row)) < 2 and '"' not in "".join(cells)
                    if header.line == number - 1 and is_title:
                        header = replace(header, line=number)
                return header
        above.append(splits)
    return blank


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and number_in(cell) is None and cell not in ERRORS


def _unfit(header: HeaderLine, lines: list[Splits]) -> InputError:
    """Why no header will do, and the `--columns` that would."""
    naming = header.naming
    delimiter, rows, width = body(lines, 2 if naming.is_second else len(NEEDED))
    above = lines[rows[0] - 1].get(delimiter, []) if rows and rows[0] else []
    if not naming.order and header.score[0] > 1 and header.line - 1 not in rows:
        above, line = [*header.titles], header.line
    elif len(above) >= width > 0 and all(above[1:width]):
        line = rows[0]
    else:
        above, line = [], 0
    width = len(above) or width
    known = naming.roles(above) if above else ["unknown"] * width
    sample = [(lines[i][delimiter] + [""] * width)[:width] for i in rows[:200]]
    roles = guessed(sample, known, naming) if sample and width <= 100 else None

    if naming.order:
        cause = f"no row fits --columns {','.join(naming.order)}"
        cause += "".join(f', which has no "{role}"' for role in naming.lacking(naming.order)[:1])
    elif above and (lacking := naming.lacking(known)):
        cause = f'there is no "{lacking[0]}" column among {", ".join(map(quoted, above[:12]))}'
    else:
        cause = "found no header"
    if roles is None:
        example = "state,action,reward" if naming.is_second else ",".join(naming.needs)
        fix = f" Above the rows there must be a line such as {example}, or --columns must say it."
    elif above and not naming.order and len({*above}) == len(above) and all(above[1:]):
        pairs = [(r, title) for r, k, title in zip(roles, known, above, strict=True) if r != k]
        fix = f" If this is right, give {naming.option(pairs)}" * bool(pairs)
    else:
        fix = f" If this is their order, give {naming.option(order=tuple(roles))}"
    if roles and "reward" in naming.lacking(roles):
        fix += f"{' and' if fix else ' Give'} --rewards FILE if the rewards are apart."
    return InputError(f"{header.place(line)}{cause}.{fix}")


def _check(header: HeaderLine) -> None:
    naming, place = header.naming, header.place(header.line)
    free = {name: role for name, role in ROLES.items() if role not in (*header.roles, "note")}
    meant = naming.roles(header.titles)
    seen: dict[str, str] = {}
    for title, role, own in zip(header.titles, header.roles, meant, strict=True):
        shown = quoted(title or role)
        leave = f"leave it out with {naming.option([('note', title)])}"
        leave = 'call it "note" in --columns' if naming.order else leave
        if role == "unknown" and (near := difflib.get_close_matches(key(title), free, 1, 0.8)):
            raise InputError(
                f'{place}unknown column {shown}. Did you mean "{free[near[0]]}"? Then give '
                f"{naming.option([(free[near[0]], title)])}"
            )
        if role in ("note", "unknown"):
            continue
        if own not in (role, "note", "unknown") and len(key(title)) > 1:
            raise InputError(
                f"{place}--columns calls the column {shown} the {role}. If it is, give "
                f"{role}={title} in place of the list."
            )
        if naming.is_second and role not in (*NAMES, *LUMPS):
            raise InputError(f"{place}{shown} has no place among rewards. Move it, or {leave}")
        if "reward" not in naming.needs and role in LUMPS:
            raise InputError(f"{place}both {shown} and --rewards give the reward. Keep one.")
        if quantity(role) in seen:
            raise InputError(
                f"{place}columns {seen[quantity(role)]} and {shown} both give "
                f"the {quantity(role).replace('_', ' ')}. Keep one, or {leave}"
            )
        seen[quantity(role)] = shown
