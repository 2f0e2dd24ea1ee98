"""An inspection's facts in plain words."""

import math
from collections.abc import Iterator
from typing import Any

from fastac.analysis.convergence import NEAR, is_falling
from fastac.analysis.learning_run import key_of
from fastac.analysis.measures import errors, symbol
from fastac.analysis.statistics import Statistic
from fastac.language.roles import Role
from fastac.models.mdp import quoted
from fastac.reports.text import counted, criterion, number, percent, printable

Facts = dict[str, Any]
Lines = Iterator[str]

_LEVELS = {
    "w1": "The feedback gain w1",
    "sigma": "The action's σ",
    "episode_length": "Episode length while learning, in the run's second half",
    "reward_rate": "Reward rate while learning, in the run's second half",
}
NOTE = "Figures are medians across replicas, with 95% intervals where there are six or more."


def _estimate(estimate: Statistic, digits: int = 3) -> str:
    middle, low, high = (number(value, digits) for value in estimate)
    return middle if low == high or math.isnan(estimate.low) else f"{middle} ({low} to {high})"


def magnitude(name: str) -> str:
    return f"|{printable(symbol(name))}|"


def _of(part: float, whole: int) -> str:
    return f"{round(part):,} of {counted(whole, 'replica')}"


def _first(some: int, facts: Facts) -> str:
    return f" (first {counted(some, 'replica')})" if some < facts["replicas"] else ""


def heading(facts: Facts) -> Lines:
    yield (
        f"{printable(facts['learner'])} on {printable(facts['model'])}, "
        f"{criterion(facts['discount'])}: "
        f"{counted(facts['steps_done'], 'step')}, {counted(facts['replicas'], 'replica')}."
    )
    if "terminal_states" in facts:
        terminal, examples = facts["terminal_states"], facts["terminal_examples"]
        named = f" ({', '.join([*map(quoted, examples), *['...'] * (terminal > len(examples))])})"
        yield (
            f"The model has {counted(facts['states'], 'state')}, "
            f"{f'{terminal:,} terminal{named}' if terminal else 'none terminal'}, "
            f"and {counted(facts['actions'], 'action')}."
        )
    if facts["failure"]:
        yield f"The run failed {printable(facts['failure'])}"
    elif not facts["complete"]:
        yield (
            f"Unfinished: {percent(facts['steps_done'] / facts['steps'])} of "
            f"{counted(facts['steps'], 'step')}. If it is not running, `fastac resume` goes on."
        )


def verdict(facts: Facts) -> Lines:
    if count := facts["diverged"]:
        pairs = zip(facts["diverged_replicas"][:3], facts["diverged_at"], strict=False)
        when = ", ".join(f"replica {replica} at step {step:,}" for replica, step in pairs)
        yield (
            f"DIVERGED: {_of(count, facts['replicas'])} overflowed ({when}"
            f"{', ...' * (count > 3)}). Such replicas count as the worst in every figure."
        )
    if "share_optimal" in facts:
        yield from _policies(facts)
        if "policy_in_words" in facts:
            yield facts["policy_in_words"]
    elif "optimal_w1" in facts:
        near = _of(facts["share_near_optimal"] * facts["replicas"], facts["replicas"])
        yield (
            f"{'Near the optimum' if facts['verdict'] == 'near optimal' else 'Not converged'}: w1 "
            f"is within {NEAR:.0%} of the optimal {number(facts['optimal_w1'])} in {near}."
        )
    elif facts["short"] and facts["verdict"] == "not checked":
        yield "Convergence not checked: this model is slow to solve. `fastac inspect FILE` does it."
    else:
        yield "Convergence unknown: there is no exact optimum to compare a policy with."


def _policies(facts: Facts) -> Lines:
    share, judged = facts["share_optimal"], facts["replicas_judged"]
    low, high = map(percent, facts["share_optimal_interval"])
    bare = facts["short"] or judged == 1
    interval = "" if bare else f" ({percent(share)}; 95% interval {low} to {high})"
    yield (
        f"{'The' if facts['verdict'] == 'optimal' else 'Not converged: the'} greedy policy is "
        f"optimal in {_of(share * judged, judged)}{interval}{_first(judged, facts)}."
    )
    if "loss_of_others" in facts and math.isfinite(facts["loss_of_others"].value):
        yield f"{_shortfall(facts)}{_first(facts['replicas_valued'], facts)}."


def _shortfall(facts: Facts) -> str:
    """Of the replicas that are not optimal."""
    kind = "gain" if facts["discount"] is None else "value"
    best, typical, worst = facts[f"optimal_{kind}"], facts["loss_of_others"], facts["worst_loss"]
    one = round((1 - facts["share_optimal"]) * facts["replicas_judged"]) == 1
    who = ("The others", "The other")[one] if facts["share_optimal"] else ("They", "It")[one]
    s = "s" * one
    if worst == 0:
        return f"{who} lose{s} nothing from the start, erring only in states never reached"

    def amount(loss: float) -> str:
        """A share of an optimum near 0 would mean nothing."""
        return percent(loss / abs(best)) if typical.value < abs(best) else number(loss, 3)

    text = f"{who} fall{s} short of the optimal {kind}, {number(best)}, by {amount(typical.value)}"
    if math.isfinite(worst) and amount(worst) != amount(typical.value):
        text += f" at the median and {amount(worst)} at worst"
    return text


def _error(facts: Facts, name: str) -> str:
    error, formula = facts[name], printable(errors(facts["roles"])[name])
    tabular = name not in ("w1_error", f"{facts['roles'].get(Role.GAIN)}_error")
    text = f"{formula}{', up to a constant,' * (tabular and facts['discount'] is None)} is "
    text += number(error.value, 3) if facts["short"] else _estimate(error)
    if tabular and facts["size_of_J"] and math.isfinite(error.value):
        text += f", or {percent(error.value / facts['size_of_J'])} of J*"
    if not (rate := facts.get("rate", {}).get(name)) or math.isinf(rate["power"].value):
        return f"{text}."
    if rate["at_rounding"]:
        return f"{text}: exact but for rounding."
    trend = "it has fallen like" if is_falling(rate["power"]) else "it shows no clear fall:"
    return (
        f"{text}. Since step {rate['since_step']:,} {trend} {_power(rate['power'])}"
        f"{_first(rate['replicas'], facts)}."
    )


def _power(power: Statistic) -> str:
    return "k^" + _estimate(Statistic(*(round(value, 2) for value in power)))


def _convergence(facts: Facts) -> Lines:
    yield from (_error(facts, name) for name in errors(facts["roles"]) if name in facts)
    if (change := facts.get("last_change")) and facts["diverged"] < facts["replicas"] / 2:
        yield _last_change(change, facts)
    if (reached := facts.get("reachable_states")) and (
        left := facts["states"] - facts["terminal_states"] - reached
    ):
        who = "run can reach" if facts["discount"] is not None else "optimal policy reaches"
        yield f"Left out: {counted(left, 'state')} that no {who}."
    yield from _levels(facts)


def _last_change(change: Facts, facts: Facts) -> str:
    if not change["latest"]:
        return f"In {change['rows']:,} rows, no policy changed{_first(change['replicas'], facts)}."
    who = "the median policy" if change["replicas"] > 1 else "the policy"
    text = f"In {change['rows']:,} rows, {who} last changed by step {_estimate(change['step'], 1)}"
    if change["replicas"] > 1 and (late := change["in_later_half"]):
        text += f", and {_of(late, change['replicas'])} changed in the run's second half"
    elif change["replicas"] > 1:
        text += f", and none after step {change['latest']:,}"
    return f"{text}{_first(change['replicas'], facts)}."


def _levels(facts: Facts) -> Lines:
    gain = facts["roles"].get(Role.GAIN)
    titles = {key_of(gain): f"The gain estimate {printable(symbol(gain))}"} if gain else {}
    for name, title in (titles | _LEVELS).items():
        if name in facts and facts["steps_done"] and math.isfinite(facts[name].value):
            exact = name in titles and "optimal_gain" in facts
            against = f", against the optimal {number(facts['optimal_gain'])}" if exact else ""
            yield f"{title}: {_estimate(facts[name], 4)}{against}."


def _peaks(facts: Facts) -> Lines:
    names = [key[5:] for key in facts if key.startswith("peak_")]
    if "within_bounds" in facts:
        both = ", ".join(
            f"{magnitude(n)} peaked at {number(facts[f'peak_{n}'])} "
            f"(bound {number(facts[f'bound_{n}'])})"
            for n in (facts["roles"][role] for role in (Role.OPTIMAL_VALUE, Role.OPTIMAL_Q))
        )
        broken = "PAST THE BOUNDS of Theorem 2, which a sound run cannot be"
        yield f"{'Bounded, as Theorem 2 says' if facts['within_bounds'] else broken}: {both}."
    elif facts["short"] and names:
        each = (f"{magnitude(n)} {number(facts[f'peak_{n}'])}{_rising(facts, n)}" for n in names)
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
    text = f"{magnitude(name)} peaked at {number(facts[f'peak_{name}'])}."
    growth = facts["growth"].get(f"peak_{name}", {})
    if "power" not in growth or math.isinf(growth["now"].value):
        return text
    now, before = (number(growth[key].value) for key in ("now", "before"))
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
    critic = facts["roles"].get(Role.OPTIMAL_VALUE) or facts["roles"].get(Role.POLICY_VALUE)
    if (error := f"{critic}_error") in facts and math.isfinite(facts[error].value):
        lead = "In the median replica," if facts["replicas"] > 1 else "At the end,"
        if facts["verdict"] == "optimal" and not facts[f"{critic}_near_optimal"]:
            lead = f"{printable(critic)} has not reached J*:"
        lines.append(f"{lead} {_error(facts, error)}")
    if "share_optimal" not in facts:
        lines += list(_levels(facts))[: 1 if "w1" in facts else None]
    lines += [*_peaks(facts), *(stall["text"] for stall in facts["stalls"])]
    return "\n".join(lines)
