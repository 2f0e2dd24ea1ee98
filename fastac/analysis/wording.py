"""An inspection's facts in plain words."""

import math
from collections.abc import Iterator
from typing import Any

from fastac.analysis.convergence import NEAR
from fastac.analysis.robust import Estimate
from fastac.models.mdp import quoted

Facts = dict[str, Any]
Lines = Iterator[str]

_ERRORS = {
    "J_error": "max |J − J*|",
    "H_error": "max |H − Q*|",
    "rho_error": "|ρ − ρ*|",
    "w1_error": "|w1 − w1*|",
}
_LEVELS = {
    "rho": "The gain estimate ρ",
    "w1": "The feedback gain w1",
    "sigma": "The action's σ",
    "episode_length": "Steps an episode while learning, over the later half of the run",
    "reward_rate": "Reward per unit time while learning, over the later half of the run",
}
NOTE = "Figures are medians across replicas, with 95% intervals where there are six or more."


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def _number(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else f"{value}inity"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0:.{digits}g}"


def _estimate(estimate: Estimate, digits: int = 3) -> str:
    middle, low, high = (_number(value, digits) for value in estimate)
    return middle if low == high or math.isnan(estimate.low) else f"{middle} ({low} to {high})"


def percent(share: float) -> str:
    """Never 100% for less than all."""
    if 0 < share < 1e-5:
        return "under 0.001%"
    return "99.9%" if 0.999 < share < 1 else f"{_number(100 * share, 3 if share > 0.1 else 2)}%"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _of(part: float, whole: int) -> str:
    return f"{round(part):,} of {_count(whole, 'replica')}"


def _first(some: int, facts: Facts) -> str:
    return f" (first {_count(some, 'replica')})" if some < facts["replicas"] else ""


def heading(facts: Facts) -> Lines:
    criterion = "average reward" if facts["discount"] is None else f"discount {facts['discount']:g}"
    yield (
        f"{printable(facts['learner'])} on {printable(facts['model'])}, {criterion}: "
        f"{_count(facts['steps_done'], 'step')}, {_count(facts['replicas'], 'replica')}."
    )
    if "terminal_states" in facts:
        terminal, examples = facts["terminal_states"], facts["terminal_examples"]
        named = f" ({', '.join([*map(quoted, examples), *['...'] * (terminal > len(examples))])})"
        yield (
            f"The model has {_count(facts['states'], 'state')}, "
            f"{f'{terminal:,} terminal{named}' if terminal else 'none terminal'}, "
            f"and {_count(facts['actions'], 'action')}."
        )
    if facts["failure"]:
        yield f"The run failed {printable(facts['failure'])}"
    elif not facts["complete"]:
        yield (
            f"Unfinished: {percent(facts['steps_done'] / facts['steps'])} of "
            f"{_count(facts['steps'], 'step')}. If it is not running, `fastac resume` goes on."
        )


def verdict(facts: Facts) -> Lines:
    if count := facts["diverged"]:
        pairs = zip(facts["diverged_replicas"][:3], facts["diverged_at"], strict=False)
        when = ", ".join(f"replica {replica} at step {step:,}" for replica, step in pairs)
        yield (
            f"DIVERGED: {_of(count, facts['replicas'])} overflowed ({when}"
            f"{', ...' * (count > 3)}). They count as the worst in every figure."
        )
    if "share_optimal" in facts:
        yield from _policies(facts)
    elif "optimal_w1" in facts:
        near = _of(facts["share_near_optimal"] * facts["replicas"], facts["replicas"])
        yield (
            f"{'Near the optimum' if facts['verdict'] == 'near optimal' else 'Not converged'}: w1 "
            f"is {_estimate(facts['w1'])}, and within {NEAR:.0%} of the optimal "
            f"{_number(facts['optimal_w1'])} in {near}."
        )
    elif facts["short"] and facts["verdict"] == "not checked":
        yield "Convergence not checked: this model is slow to solve. `fastac inspect FILE` does it."
    else:
        yield "Convergence unknown: there is no exact optimum to compare a policy with."


def _policies(facts: Facts) -> Lines:
    share, judged = facts["share_optimal"], facts["replicas_judged"]
    low, high = map(percent, facts["share_optimal_interval"])
    interval = "" if facts["short"] else f" ({percent(share)}; 95% interval {low} to {high})"
    yield (
        f"{'Optimal policy' if facts['verdict'] == 'optimal' else 'Not converged'}: "
        "the greedy policy is optimal in "
        f"{_of(share * judged, judged)}{interval}{_first(judged, facts)}."
    )
    if "loss_of_others" not in facts:
        return
    kind = "gain" if facts["discount"] is None else "value"
    best, worst = facts[f"optimal_{kind}"], facts["worst_loss"]
    who, some = "The others" if share else "They", _first(facts["replicas_valued"], facts)
    if worst == 0:
        yield f"{who} lose nothing from the start: they err only in states that they avoid{some}."
        return
    typical = facts["loss_of_others"]
    shares = [
        f" = {percent(loss / abs(best))}" if best and math.isfinite(loss) else ""
        for loss in (typical.value, worst)
    ]
    lost = _number(typical.value, 3) if facts["short"] else _estimate(typical)
    yield (
        f"Of the optimal {kind}, {_number(best)}, {who.lower()} lose a median {lost}{shares[0]} "
        f"and at worst {_number(worst, 3)}{shares[1]}{some}."
    )


def _error(facts: Facts, name: str) -> str:
    error, tabular = facts[name], name in ("J_error", "H_error")
    text = f"{_ERRORS[name]}{', up to a constant,' * (tabular and facts['discount'] is None)} is "
    text += _number(error.value, 3) if facts["short"] else _estimate(error)
    if tabular and facts["size_of_J"] and math.isfinite(error.value):
        text += f", {percent(error.value / facts['size_of_J'])} of the size of J*"
    if not (rate := facts.get("rate", {}).get(name)) or math.isinf(rate["power"].value):
        return f"{text}."
    if rate["at_rounding"]:
        return f"{text}: exact but for rounding."
    power, since = rate["power"], f"Since step {rate['since_step']:,}"
    falls = power.value < -0.02 and not power.high >= 0
    trend = "it falls like" if falls else "it shows no clear fall:"
    return f"{text}. {since} {trend} {_power(power)}{_first(rate['replicas'], facts)}."


def _power(power: Estimate) -> str:
    return "k^" + _estimate(Estimate(*(round(value, 2) for value in power)))


def _convergence(facts: Facts) -> Lines:
    yield from (_error(facts, name) for name in _ERRORS if name in facts)
    if change := facts.get("last_change"):
        yield (
            f"Policies last changed by step {_estimate(Estimate(*change['step']), 1)}, and the "
            f"latest by step {change['latest']:,}, as far as {change['rows']:,} rows show. "
            f"In the later half of the run, {_of(change['in_later_half'], change['replicas'])} "
            "changed."
        )
    if (reached := facts.get("reachable_states")) and (
        left := facts["states"] - facts["terminal_states"] - reached
    ):
        who = "run can reach" if facts["discount"] is not None else "optimal policy reaches"
        yield f"Left out: {_count(left, 'state')} that no {who}."
    yield from _levels(facts)


def _levels(facts: Facts) -> Lines:
    for name, title in _LEVELS.items():
        if name in facts and facts["steps_done"] and math.isfinite(facts[name].value):
            exact = name == "rho" and "optimal_gain" in facts
            against = f", against the optimal {_number(facts['optimal_gain'])}" if exact else ""
            yield f"{title}: {_estimate(facts[name], 4)}{against}."


def _peaks(facts: Facts) -> Lines:
    names = [key[5:] for key in facts if key.startswith("peak_")]
    if "within_bounds" in facts:
        both = ", ".join(
            f"|{n}| peaked at {_number(facts[f'peak_{n}'])} (bound {_number(facts[f'bound_{n}'])})"
            for n in "JH"
        )
        broken = "PAST THE BOUNDS of Theorem 2, which a sound run cannot be"
        yield f"{'Bounded, as Theorem 2 says' if facts['within_bounds'] else broken}: {both}."
    elif facts["short"] and names:
        each = (f"|{printable(n)}| {_number(facts[f'peak_{n}'])}{_rising(facts, n)}" for n in names)
        yield f"No bound applies. Peaks: {', '.join(each)}."
    elif not facts["short"]:
        yield f"No bound applies: {facts['no_bound']}."
        yield from (_growth(facts, name) for name in names)
    if clipping := facts.get("clipping"):
        yield (
            f"Clipping at ±{clipping['limit']:g} acted in "
            f"{_of(clipping['replicas'], facts['replicas'])}, and on "
            f"{percent(clipping['share_of_steps'].value)} of the median replica's steps."
        )


def _rising(facts: Facts, name: str) -> str:
    power = facts["growth"].get(f"peak_{name}", {}).get("power")
    return f" (growing like k^{power.value:.2f})" if power and 0.05 < power.value < math.inf else ""


def _growth(facts: Facts, name: str) -> str:
    text = f"|{printable(name)}| peaked at {_number(facts[f'peak_{name}'])}."
    growth = facts["growth"].get(f"peak_{name}", {})
    if "power" not in growth or math.isinf(growth["now"].value):
        return text
    now, before = (_number(growth[key].value) for key in ("now", "before"))
    since = f"since step {growth['since_step']:,}"
    if growth["power"].value < 0.005:
        return f"{text} The median peak, {now}, has been level {since}."
    like = f", like {_power(growth['power'])}" if math.isfinite(growth["power"].value) else ""
    return f"{text} The median peak grew from {before} to {now} {since}{like}."


def _stalls(facts: Facts) -> Lines:
    yield from (stall["text"] for stall in facts["stalls"])
    if facts["verdict"] == "not optimal" and not facts["stalls"]:
        yield "The data shows no cause. It may need more steps: `fastac resume FILE --steps TOTAL`."


def sections(facts: Facts) -> dict[str, list[str]]:
    """What follows the heading and the verdict."""
    found = {
        "Boundedness": list(_peaks(facts)),
        "Convergence": list(_convergence(facts)),
        "What holds it back": list(_stalls(facts)),
    }
    return {title: lines for title, lines in found.items() if lines}


def full(facts: Facts) -> str:
    blocks = ["\n".join(heading(facts)), "\n".join(verdict(facts))]
    blocks += ["\n  ".join([title, *lines]) for title, lines in sections(facts).items()]
    return "\n\n".join([*blocks, NOTE])


def short(facts: Facts) -> str:
    lines = [*heading(facts), *verdict(facts)]
    if "J_error" in facts:
        state = "is near" if facts["J_near_optimal"] else "has not reached"
        lines.append(f"J {state} J*: {_error(facts, 'J_error')}")
    if "share_optimal" not in facts and "w1" not in facts:
        lines += _levels(facts)
    lines += [*_peaks(facts), *(stall["text"] for stall in facts["stalls"])]
    return "\n".join(lines)
