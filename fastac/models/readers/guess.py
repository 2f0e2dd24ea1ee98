"""Which column is probably which. A guess is only ever shown, in a refusal."""

import itertools
from collections import Counter
from collections.abc import Sequence

from fastac.models.readers.cells import number_in
from fastac.models.readers.naming import NAMES, NEEDED, Naming

MAX_COLUMNS = 7


def guessed(rows: Sequence[Sequence[str]], known: list[str], naming: Naming) -> list[str] | None:
    """`known`, with a role for each that is "unknown"; None if these rows cannot be a model's."""
    columns = [*zip(*rows, strict=True)]
    numbers = [[*map(number_in, column)] for column in columns]
    numeric = {i: [x or 0.0 for x in xs] for i, xs in enumerate(numbers) if None not in xs}
    free = [i for i, role in enumerate(known) if role == "unknown"]
    if len(free) < len(lacking := naming.lacking(known)):
        free = [i for i, role in enumerate(known) if role in ("unknown", "note")]
    roles = dict(enumerate(known))

    def fit(choice: dict[str, int]) -> tuple[float, ...]:
        """How many pairs add up to 1, and how many next states are states."""
        s, a, t, p = (choice[role] for role in NEEDED)
        if p not in numeric or not 0 <= min(numeric[p]) <= max(numeric[p]) <= 1:
            return ()
        totals: dict[tuple[str, str], float] = {}
        for *pair, chance in zip(columns[s], columns[a], numeric[p], strict=True):
            totals[pair[0], pair[1]] = totals.get((pair[0], pair[1]), 0) + chance
        whole = sum(abs(total - 1) < 0.021 for total in totals.values()) / len(totals)
        shared = len({*columns[s]} & {*columns[t]}) / len({*columns[s], *columns[t]})
        is_usual = s < t and a < t and max(s, a, t) < p
        has_choice = len({*columns[a]}) > 1
        return whole > 0.7 or whole, shared > 0.99 or (shared > 0) / 2, has_choice, is_usual

    if naming.is_second:
        paid = [i for i in free if i in numeric][-1:] if "reward" in lacking else []
        keys = [i for i in free if i not in paid]
        amounts = [x for i in keys for x in numbers[i] if x is not None]
        is_grid = any(x < 0 or x % 1 for x in amounts)
        if is_grid or ("reward" in lacking and not paid):
            return None
        roles |= dict.fromkeys(paid, "reward")
        roles |= dict(zip(keys, (role for role in NAMES if role not in known), strict=False))
    else:
        wanted = [role for role in lacking if role in NEEDED]
        fixed = {role: i for i, role in roles.items()}
        ways = itertools.permutations(free[:MAX_COLUMNS], len(wanted))
        best = max(
            (fixed | dict(zip(wanted, way, strict=True)) for way in ways), key=fit, default={}
        )
        if not best or not fit(best):
            return None
        roles |= {best[role]: role for role in wanted}
        rest = [i for i in free if roles[i] == known[i]]
        roles |= dict.fromkeys([i for i in rest if i in numeric][: "reward" in lacking], "reward")
        for i in rest:
            words = {cell.lower() for cell in columns[i]}
            if roles[i] == "unknown" and "terminal" not in roles.values() and words <= _FLAGS:
                roles[i] = "terminal"
    return ["note" if role == "unknown" else role for role in roles.values()]


_FLAGS = {"true", "false", "yes", "no", "0", "1"}


def body(lines: Sequence[dict[str, list[str]]], least: int) -> tuple[str, list[int], int]:
    """The separator that most rows of numbers share, those rows' positions, and their width."""
    shapes: dict[tuple[str, int], list[int]] = {}
    for i, splits in enumerate(lines):
        for delimiter, cells in splits.items():
            width = max((k + 1 for k, cell in enumerate(cells) if cell), default=0)
            if width >= least and any(number_in(cell) is not None for cell in cells):
                shapes.setdefault((delimiter, width), []).append(i)
    counts = Counter({shape: len(rows) for shape, rows in shapes.items()})
    for (delimiter, width), _ in counts.most_common(1):
        return delimiter, shapes[delimiter, width], width
    return "", [], 0
