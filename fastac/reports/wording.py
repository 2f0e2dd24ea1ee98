"""An inspection's facts in plain words."""

import math

from fastac.analysis.convergence import NEAR
from fastac.analysis.learning_run import key_of
from fastac.analysis.measures import errors, gain_title, symbol
from fastac.analysis.rates import Trend
from fastac.analysis.statistics import Statistic
from fastac.language.roles import Role
from fastac.models.mdp import quoted
from fastac.reports import growth_wording, played, theory_wording
from fastac.reports.text import (
    Facts,
    Lines,
    counted,
    criterion,
    estimate,
    first_of,
    number,
    out_of,
    percent,
    printable,
)

_LEVELS = {
    "w1": "The feedback gain w1",
    "sigma": "The action's σ",
    "episode_length": "Episode length while learning, in the run's second half",
    "reward_rate": "Reward rate while learning, in the run's second half",
}
NOTE = "Figures are medians across replicas, with 95% intervals where there are six or more."

_ANSWERED = "withheld", "share_optimal", "predicts"
"""With any of these facts, there is no call to play the policies."""
_SLOW = "this model is slow to solve"
_WITHHELD = {
    "policy": "the trace does not hold this learner's policy. `fastac evaluate` plays it.",
    "rounding": "rounding hides which actions are best. Try a discount further from 1.",
}


def _first(some: int, facts: Facts) -> str:
    return first_of(some, facts["replicas"])


def heading(facts: Facts) -> Lines:
    yield (
        f"{printable(facts['learner'])} on {printable(facts['model'])}, "
        f"{criterion(facts['discount'], facts.get('horizon'))}: "
        f"{counted(facts['steps_done'], 'step')}, {counted(facts['replicas'], 'replica')}."
    )
    if "terminal_states" in facts:
        terminal, examples = facts["terminal_states"], facts["terminal_examples"]
        named = f" ({', '.join([*map(quoted, examples), *['...'] * (terminal > len(examples))])})"
        yield (
            f"{'With the period, the' if 'horizon' in facts else 'The'} model has "
            f"{counted(facts['states'], 'state')}, "
            f"{f'{terminal:,} terminal{named}' if terminal else 'none terminal'}, "
            f"and {counted(facts['actions'], 'action')}."
        )
    if facts["restart"] and not facts["short"]:
        yield f"Restarts: each step had a chance {_chance(facts)} of starting a new episode."
    if "revisit" in facts and not facts["short"]:
        share = _revisited(facts)
        yield f"Revisits: {share} of episodes began at a random state that had been met before."
    if start := facts.get("start_from"):
        yield (
            f"It started from {printable(start['file'])}: {printable(start['learner'])} on "
            f"{printable(start['model'])}, after {counted(start['steps'], 'step')}."
        )
    if facts["failure"]:
        yield f"The run failed {printable(facts['failure'])}"
    elif not facts["complete"]:
        yield (
            f"Unfinished: {percent(facts['steps_done'] / facts['steps'])} of "
            f"{counted(facts['steps'], 'step')}. If it is not running, `fastac resume` goes on."
        )


def _chance(facts: Facts) -> str:
    if "last_restart" in facts:
        return f"that faded to {number(facts['last_restart'], 2)}"
    return f"of {facts['restart']:g}"


def verdict(facts: Facts) -> Lines:
    if count := facts["diverged"]:
        pairs = zip(facts["diverged_replicas"][:3], facts["diverged_at"], strict=False)
        when = ", ".join(f"replica {replica} at step {step:,}" for replica, step in pairs)
        yield (
            f"DIVERGED: {out_of(count, facts['replicas'])} overflowed ({when}"
            f"{', ...' * (count > 3)}). Such replicas count as the worst in every figure."
        )
    if facts["verdict"] == "diverging":
        lost = any("overflowed" in found["kinds"] for found in facts["entries"].values())
        yield (
            f"DIVERGING: iterates run away in {out_of(facts['diverging'], facts['replicas'])}"
            f"{'' if lost else ', though none has overflowed yet'}."
        )
    if "share_optimal" in facts:
        yield from _policies(facts)
        if "policy_in_words" in facts:
            yield facts["policy_in_words"]
    elif "optimal_w1" in facts:
        near = out_of(facts["share_near_optimal"] * facts["replicas"], facts["replicas"])
        lead = {"near optimal": "Near the optimum: ", "not optimal": "Not converged: "}
        yield (
            f"{lead.get(facts['verdict'], '')}w1 "
            f"is within {NEAR:.0%} of the optimal {number(facts['optimal_w1'])} in {near}."
        )
    elif facts["short"] and facts["verdict"] == "not checked":
        slow = "the fixed point is slow to find" if "predicts" in facts else _SLOW
        yield f"Convergence not checked: {slow}. `fastac inspect FILE` does it."
    elif "predicts" in facts:
        yield from theory_wording.verdict(facts)
    elif facts["verdict"] == "diverging":
        return
    elif "withheld" in facts:
        yield f"Convergence unknown: {_WITHHELD[facts['withheld']]}"
    else:
        yield "Convergence unknown: there is no exact optimum to compare a policy with."


def in_play(facts: Facts) -> Lines:
    if "played" in facts:
        yield from played.lines(facts["played"], facts["replicas"])
    elif facts["verdict"] == "unknown" and facts.keys().isdisjoint(_ANSWERED):
        yield "`fastac evaluate FILE` plays the frozen policies, and says what they earn."


def _policies(facts: Facts) -> Lines:
    share, judged = facts["share_optimal"], facts["replicas_judged"]
    unjudged = facts.get("unjudged", 0)
    low, high = map(percent, facts["share_optimal_interval"])
    bare = facts["short"] or judged == 1
    interval = "" if bare else f" ({percent(share)}; 95% interval {low} to {high})"
    lead = "The" if share == 1 and facts["verdict"] != "not optimal" else "Not converged: the"
    asked = counted(facts.get("draws", 0), "time")
    subject = {
        "greedy": "greedy policy is",
        "softmax": "softmax's likeliest actions are",
        "drawn": f"learner's own policy, asked {asked} a state, was",
        "frozen": "frozen policy is",
    }[facts["policy"]]
    count = f"{out_of(share * judged, judged)}{interval}{_first(judged + unjudged, facts)}"
    yield f"{lead} {subject} optimal in {count}."
    if unjudged:
        yield (
            f"Left out: {counted(unjudged, 'replica')} whose answers were not those of one policy. "
            "`fastac evaluate` plays them."
        )
    valued = _first(facts["replicas_valued"] + unjudged, facts)
    if endless := facts.get("endless"):
        some = out_of(endless, facts["replicas_valued"])
        yield f"In {some}{valued} the policy may never end, and has no finite total."
    if facts["policy"] == "softmax":
        if math.isfinite(facts["loss"].value):
            who = "The random policy itself, which `evaluate` plays,"
            yield f"{_shortfall(facts, who, 's', facts['loss'])}{valued}."
    elif "loss_of_others" in facts and math.isfinite(facts["loss_of_others"].value):
        one = round((1 - share) * judged) == 1
        who = ("The others", "The other")[one] if share else ("They", "It")[one]
        yield f"{_shortfall(facts, who, 's' * one, facts['loss_of_others'])}{valued}."


def _shortfall(facts: Facts, who: str, s: str, typical: Statistic) -> str:
    """`s` ends the verbs."""
    kind = "gain" if facts["discount"] is None else "value"
    best, worst = facts[f"optimal_{kind}"], facts["worst_loss"]
    if worst == 0 and facts["policy"] == "softmax":
        return f"{who} loses no measurable {kind}"
    if worst == 0 and kind == "gain":
        return f"{who} attain{s} the optimal gain, but take{s} worse actions in passing states"
    if worst == 0:
        return f"{who} lose{s} nothing measurable from the start, but err{s} in some state"

    def amount(loss: float) -> str:
        """A share of an optimum near 0 would mean nothing."""
        return percent(loss / abs(best)) if typical.value < abs(best) else number(loss, 3)

    text = f"{who} fall{s} short of the optimal {kind}, {number(best)}, by {amount(typical.value)}"
    if math.isfinite(worst) and amount(worst) != amount(typical.value):
        text += f" at the median and {amount(worst)} at worst"
    return text


def _errors(facts: Facts) -> dict[str, str]:
    linear, means = facts.get("linear", ()), facts.get("means", ())
    return errors(facts["roles"], linear, "predicts" in facts, means)


def _error(facts: Facts, name: str) -> str:
    error, formula = facts[name], printable(_errors(facts)[name])
    tabular = name not in ("w1_error", f"{facts['roles'].get(Role.GAIN)}_error")
    text = f"{formula}{', up to a constant,' * (tabular and facts['discount'] is None)} is "
    text += number(error.value, 3) if facts["short"] else estimate(error)
    if tabular and facts.get("size_of_J") and math.isfinite(error.value):
        text += f", or {percent(error.value / facts['size_of_J'])} of J*"
    if not (rate := facts.get("rate", {}).get(name)) or math.isinf(rate["power"].value):
        return f"{text}."
    if rate["at_rounding"]:
        return f"{text}: exact but for rounding."
    since = f"Since step {rate['since_step']:,}{_first(rate['replicas'], facts)}"
    return f"{text}. {since} it {_trend(rate)}."


def _trend(rate: Facts) -> str:
    power = "k^" + estimate(Statistic(*(round(value, 2) for value in rate["power"])))
    match rate["trend"]:
        case Trend.NONE:
            return "shows no clear fall"
        case Trend.STEADY:
            return f"has fallen like {power}"
        case Trend.ROUGH:
            return f"has fallen, roughly like {power}, but too noisily to show a lasting rate"
    bend, verb = rate["bend"], "is" if rate["trend"] == Trend.TRANSIENT else "may be"
    return (
        f"has fallen, but this {verb} a transient and not a rate: the slope went from "
        f"{bend['before']:z.2f} before step {bend['step']:,} to {bend['after']:z.2f} after it"
    )


def _left_out(facts: Facts, kept: str) -> int:
    """How many states are neither terminal nor among those `kept`, if that is a fact."""
    return facts["states"] - facts["terminal_states"] - facts[kept] if facts.get(kept) else 0


def _convergence(facts: Facts) -> Lines:
    repeated = ["fixed_point_error", "mean_fixed_point_error"] * theory_wording.is_exact(facts)
    yield from (_error(facts, n) for n in _errors(facts) if n in facts and n not in repeated)
    if left := _left_out(facts, "counted_states"):
        yield f"Left out: {counted(left, 'state')} that the run does not keep visiting."
    if (change := facts.get("last_change")) and facts["diverged"] < facts["replicas"] / 2:
        yield _last_change(change, facts)
    if left := _left_out(facts, "reachable_states"):
        who = "run can reach" if facts["discount"] is not None else "optimal policy reaches"
        is_endless = facts["discount"] == 1 and "horizon" not in facts
        doomed = ", or that have no finite total" * is_endless
        yield f"Left out: {counted(left, 'state')} that no {who}{doomed}."
    yield from _levels(facts)


def _last_change(change: Facts, facts: Facts) -> str:
    some = _first(change["replicas"], facts)
    if not change["latest"]:
        return f"No policy was seen to change{some}."
    who = "The median policy" if change["replicas"] > 1 else "The policy"
    text = f"{who} was last seen to change by step {estimate(change['step'], 1)}"
    if change["replicas"] > 1 and (late := change["in_later_half"]):
        text += f", and {out_of(late, change['replicas'])} changed in the run's second half"
    elif change["replicas"] > 1:
        text += f", and none after step {change['latest']:,}"
    return f"{text}{some}."


def _levels(facts: Facts) -> Lines:
    if "predicts" in facts:  # what it earns is its given policy's doing
        return
    gain = facts["roles"].get(Role.GAIN)
    titles = {key_of(gain): f"The {printable(gain_title(gain))}"} if gain else {}
    for name, title in (titles | _LEVELS).items():
        if facts.get(name) and facts["steps_done"] and math.isfinite(facts[name].value):
            exact = name in titles and "optimal_gain" in facts
            against = f", against the optimal {number(facts['optimal_gain'])}" if exact else ""
            yield f"{title}: {estimate(facts[name], 4)}{against}{_cuts(facts, name)}."
    if facts.get("no_episode_length") == "restarts":
        yield (
            "Restarts may cut episodes short, so no length is given. `fastac evaluate` measures it."
        )
    elif facts.get("no_episode_length") == "revisits":
        yield "Revisits begin episodes late, so no length is given. `fastac evaluate` measures it."
    elif "no_episode_length" in facts:
        yield "Too few episodes ended in the run's second half to give a length."


def _revisited(facts: Facts) -> str:
    return "up to " * ("shuns_dead_ends" in facts) + percent(facts["revisit"])


def _cuts(facts: Facts, name: str) -> str:
    """What ended episodes besides the model, if a level depends on it."""
    if name == "episode_length" and facts["time_limit"]:
        return f", with a limit of {counted(facts['time_limit'], 'step')}"
    cuts = [f"restarts at a chance {_chance(facts)} a step"] * bool(facts["restart"])
    if "revisit" in facts:
        cuts.append(f"{_revisited(facts)} of episodes begun at a state met before")
    return f", with {' and '.join(cuts)}" if cuts and name not in ("w1", "sigma") else ""


def _stalls(facts: Facts) -> Lines:
    yield from (stall["text"] for stall in facts["stalls"])
    if facts["verdict"] == "not optimal" and not facts["stalls"]:
        yield "The data shows no cause. It may need more steps: `fastac resume FILE --steps TOTAL`."


def sections(facts: Facts) -> dict[str, list[str]]:
    """What follows the heading and the verdict."""
    found = {
        "Boundedness": list(growth_wording.peaks(facts)),
        "Convergence": list(_convergence(facts)),
        "Theory": list(theory_wording.expected(facts)),
        "What holds it back": list(_stalls(facts)),
    }
    return {title: lines for title, lines in found.items() if lines}


def full(facts: Facts) -> str:
    blocks = ["\n".join(heading(facts)), "\n".join(verdict(facts))]
    blocks += filter(None, ["\n".join(in_play(facts))])
    blocks += ["\n  ".join([title, *lines]) for title, lines in sections(facts).items()]
    return "\n\n".join([*blocks, NOTE])


def short(facts: Facts) -> str:
    lines = [*heading(facts), *verdict(facts), *in_play(facts)]
    critic = facts["roles"].get(Role.OPTIMAL_VALUE) or facts["roles"].get(Role.POLICY_VALUE)
    if (error := f"{critic}_error") in facts and math.isfinite(facts[error].value):
        lead = "In the median replica," if facts["replicas"] > 1 else "At the end,"
        if facts["verdict"] == "optimal" and not facts[f"{critic}_near_optimal"]:
            lead = f"{printable(symbol(critic, facts.get('linear', ())))} has not reached J*:"
        lines.append(f"{lead} {_error(facts, error)}")
    if "share_optimal" not in facts:
        lines += list(_levels(facts))[: 1 if "w1" in facts else None]
    causes = *facts["stalls"], *facts.get("schedules", ())
    lines += [*growth_wording.peaks(facts), *(cause["text"] for cause in causes)]
    return "\n".join(lines)
