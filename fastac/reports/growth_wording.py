"""An inspection's facts on bounds, peaks and their growth, in plain words."""

import math

from fastac.analysis.growth import GROWING, Kind
from fastac.analysis.measures import symbol
from fastac.language.roles import Role
from fastac.reports.text import (
    Facts,
    Lines,
    apart,
    counted,
    first_of,
    number,
    out_of,
    percent,
    printable,
)

_NOT_GROWING = {
    Kind.UNCLEAR: "has risen, and the data cannot tell whether it is bounded",
    Kind.SETTLING: "is rising ever more slowly, as towards a limit",
    Kind.OCCASIONAL: "has risen only now and then, as the record of a bounded noise would",
}


def magnitude(name: str) -> str:
    return f"|{printable(symbol(name))}|"


def peaks(facts: Facts) -> Lines:
    names = [key[5:] for key in facts if key.startswith("peak_")]
    if "within_bounds" in facts:
        both = ", ".join(
            f"{magnitude(n)} peaked at {number(facts[f'peak_{n}'])} "
            f"(bound {number(facts[f'bound_{n}'])})"
            for n in (facts["roles"][role] for role in (Role.OPTIMAL_VALUE, Role.OPTIMAL_Q))
        )
        broken = "PAST THE BOUNDS of Theorem 2, which a sound run cannot be"
        yield f"{'Bounded, as Theorem 2 says' if facts['within_bounds'] else broken}: {both}."
        # The theorem says nothing of a learner's other arrays.
        others = (name for name in names if f"bound_{name}" not in facts)
        yield from (_history(facts, name) for name in others if _growing(facts, name))
    elif facts["short"] and names:
        each = (f"{magnitude(n)} {number(facts[f'peak_{n}'])}{_growing(facts, n)}" for n in names)
        yield f"No bound applies. Peaks: {', '.join(each)}."
    elif not facts["short"]:
        yield f"No bound applies: {facts['no_bound']}."
        yield from (_history(facts, name) for name in names)
    for name, found in facts["entries"].items():
        if facts["diverging"] or not facts["short"]:
            total, kinds = found["replicas"], found["kinds"].items()
            parts = (
                f"in {out_of(g['replicas'], total)} one {_course(kind, g)}" for kind, g in kinds
            )
            yield (
                f"No peak shows these entries of {printable(symbol(name))}. Since step "
                f"{found['since_step']:,}{first_of(total, facts['replicas'])}, {'; '.join(parts)}."
            )
    if clipping := facts.get("clipping"):
        yield (
            f"Clipping at ±{clipping['limit']:g} acted in "
            f"{out_of(clipping['replicas'], facts['replicas'])}, and on "
            f"{percent(clipping['share_of_steps'].value)} of the median replica's steps."
        )


def _manner(kind: str, pace: float) -> str:
    if kind == Kind.POWER:
        return f"like a power, k^{pace:.2f}"
    if kind == Kind.LOGARITHMIC:
        return f"logarithmically, by {number(pace, 3)} a decade"
    return f"exponentially, doubling every {number(pace, 2)} steps"


def _growing(facts: Facts, name: str) -> str:
    """The fastest kind of growth that is found, as a remark."""
    growth = facts["growth"].get(f"peak_{name}", {})
    if together := growth.get("together"):
        return f" (growing on average {_manner(together['kind'], together['pace'])})"
    for kind, group in growth.get("kinds", {}).items():
        if kind in GROWING:
            share = out_of(group["replicas"], growth["replicas"])
            return f" (growing {_manner(kind, group['pace'])}, in {share})"
    return ""


def _history(facts: Facts, name: str) -> str:
    text = f"{magnitude(name)} peaked at {number(facts[f'peak_{name}'])}."
    growth = facts["growth"].get(f"peak_{name}", {})
    kinds = dict(growth.get("kinds", {}))
    if not kinds.keys() - {Kind.OVERFLOWED}:
        return text
    total = growth["replicas"]
    since = f"step {growth['since_step']:,}{first_of(total, facts['replicas'])}"
    if kinds.keys() == {Kind.LEVEL}:
        return f"{text} The peak has been level since {since}{' in every replica' * (total > 1)}."
    if together := growth.get("together"):
        for kind in (Kind.UNCLEAR, Kind.OCCASIONAL, Kind.LEVEL):
            kinds.pop(kind, None)
    parts = [
        f"in {out_of(group['replicas'], total)} it {_course(kind, group)}"
        for kind, group in kinds.items()
    ]
    if together:
        some = counted(together["replicas"], "replica")
        parts.append(f"on average over {some} too noisy to judge alone, it ")
        parts[-1] += _course(together["kind"], together)
    return f"{text} Since {since}, {'; '.join(parts)}."


def _course(kind: str, group: Facts) -> str:
    if kind == Kind.LEVEL or not math.isfinite(group["now"]):
        return "has not risen" if kind == Kind.LEVEL else "has overflowed"
    before, now = apart(group["before"], group["now"])
    what = _NOT_GROWING.get(Kind(kind)) or f"has grown {_manner(kind, group['pace'])}"
    return what if before == now else f"{what} ({before} to {now})"
