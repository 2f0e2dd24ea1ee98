"""An inspection's facts on predictions, and on what theory expects, in plain words."""

import math
from typing import Any

import numpy as np

from fastac.analysis import theory as limits
from fastac.analysis.convergence import CLOSE
from fastac.analysis.measures import symbol
from fastac.language.roles import Role
from fastac.reports.text import Facts, Lines, counted, estimate, number, out_of, printable

LISTED = 8

WITHHELD = {
    "tables": "it needs a finite model whose tables are known",
    "size": f"the model is too large. The limits are {limits.MOST_STATES:,} states, "
    f"{limits.MOST_WEIGHTS:,} weights ({limits.MOST_FOLLOWED} for a path or a spread), and "
    f"{limits.MOST_NUMBERS:,} transitions × weights × time limit",
    "code": "a trace holds no code. Give your own learner and model again, with --learner and "
    "--model",
    "unasked": "the learner's rule has not been asked. `fastac.theory` does that",
    "memory": "this is not a one-step rule. Its update also goes by something that it does not "
    "record, such as a trace, a first try or a levelling",
    "nonlinear": "its mean field is not linear. `fastac plot FILE --kind ode` follows it",
    "iterates": "this learner records no array",
    "start": "the trace does not hold the weights that it began with",
    "raised": "the learner's code raised an error when it was tried on other weights",
    "endless": "the target policy need never end, so the traces have no finite mean",
    "mixing": "the chain takes too long to forget where it began",
    "unstable": "the ODE is not stable",
    "simulator": "a simulator's tables need not hold the noise of its rewards and times",
    "variance": "the traces have an infinite variance, as the policies differ too much",
    "overshooting": "the steps are too large for the iterates to follow the ODE",
}
_SCHEDULES = {
    "time_scales": "The time scales are the wrong way round for the theorems on convergence: "
    "{slow} should be the slower, but {how}.",
    "summable_steps": "{name} falls like k^-{power:g}, so it adds up to a finite time, and the "
    "iterates stop short of the fixed point.",
    "slow_rate": "{name} is too small for the best rate: it comes to {c:.3g}/k, so in the end the "
    "error falls like k^-{power:.2g}. For k^-0.5 it must be above {least:.3g}/k.",
}


def on_schedule(found: Facts) -> str:
    how = ""
    if "slow" in found and not found["is_larger"]:
        how = f"it goes like k^{-found['slow_power']:z.2g}"
        how += f" and {found['fast']} like k^{-found['fast_power']:z.2g}"
    elif "slow" in found:
        how = f"it is larger than {found['fast']}"
    return printable(_SCHEDULES[found["cause"]].format(**found, how=how))


def _critic(facts: Facts) -> str:
    return printable(symbol(facts["roles"].get(Role.POLICY_VALUE, "v"), facts.get("linear", ())))


def verdict(facts: Facts) -> Lines:
    """Of a prediction."""
    if facts.get("stable") is False:
        yield _instability(facts)
    elif facts["verdict"] in ("diverging", "diverged"):
        return
    elif "share_converged" in facts:
        known = facts["fixed_point"] is not None
        lead = {"converged": "Converged: ", "not converged": "Not converged: "}
        near = out_of(facts["share_converged"] * facts["replicas"], facts["replicas"])
        yield (
            f"{lead.get(facts['verdict'], '')}{_critic(facts)} is within {CLOSE:.0%} of "
            f"""{"its fixed point" if known else "the target policy's values"} in {near}."""
        )
        if not known and facts["verdict"] == "unknown":
            yield f"Its fixed point is unknown: {WITHHELD[facts['no_theory']]}."
    else:
        yield "Convergence unknown: there are no exact values to compare with."


def _instability(facts: Facts) -> str:
    if (top := facts["ode"]["slowest"]) <= 0:
        return "Unstable: the mean field has no fixed point that draws the weights to it."
    return (
        f"Unstable: the mean field has an eigenvalue with a real part of {number(top, 3)}, so no "
        "step size will make it converge."
    )


def is_exact(facts: Facts) -> bool:
    """Whether the fixed point has the true values."""
    distance = facts.get("fixed_point_distance")
    return bool(distance and distance["max"] <= 1e-9 * facts["size_of_V"])


def _numbers(values: Any, digits: int = 4) -> str:
    """Each of a few. The first few of many would say nothing."""
    if len(flat := np.ravel(values)) <= LISTED:
        return f"({', '.join(number(x, digits) for x in flat)})"
    low, high = (number(end, digits) for end in (flat.min(), flat.max()))
    return f"({len(flat):,} numbers from {low} to {high})"


def _eigenvalues(pairs: Any) -> str:
    """Of the directions that move, if any do. Of a pair of conjugates, one stands for both."""
    # Rounding splits a repeated eigenvalue by a root of its size.
    kept = [(a, b) for a, b in pairs if (a or b) and b >= -1e-4 * abs(a)] or [(0, 0)]
    each = [number(a, 3) + f" ± {number(b, 3)}i" * int(b > 1e-4 * abs(a)) for a, b in kept]
    return ", ".join(each if len(each) <= LISTED else [*each[: LISTED - 2], "…", each[-1]])


def expected(facts: Facts) -> Lines:
    if ode := facts.get("ode"):
        yield from _mean_field(facts, ode)
        yield from _noise(facts)
    elif facts.get("fixed_point") is not None and Role.POLICY_Q in facts["roles"]:
        yield (
            "With exploration as it ended, the values should come to "
            f"{_numbers(facts['fixed_point'])}."
        )
    elif facts.get("predicts") and facts.get("no_theory") not in (None, "tables"):
        yield f"No fixed point is worked out: {WITHHELD[facts['no_theory']]}."
    elif facts.get("no_theory") not in (None, "tables", "size", "code", "unasked"):
        yield f"No eigenvalues are worked out: {WITHHELD[facts['no_theory']]}."
    yield from (found["text"] for found in facts.get("schedules", ()))


def _mean_field(facts: Facts, ode: Facts) -> Lines:
    name = printable(ode["array"])
    if classes := facts.get("classes"):
        yield (
            f"A run ends up in one of {classes['count']:,} closed classes of states. This is for "
            f"the one that holds {out_of(classes['replicas'], facts['replicas'])}."
        )
    if facts["fixed_point"] is None:
        yield "The mean field has no fixed point."
    else:
        yield f"The fixed point is {name}* = {_numbers(facts['fixed_point'])}."
    if distance := facts.get("fixed_point_distance"):
        own = f"{_critic(facts)}*"
        if is_exact(facts):
            yield f"{own} is V, the target policy's value."
        else:
            yield (
                f"{own} is off V, the target policy's value, by up to "
                f"{number(distance['max'], 3)}, and by "
                f"{number(distance['rms'], 3)} in root mean square over the visits."
            )
    unit = f"the sum of {printable(ode['clock'])}" if ode["clock"] else "the number of steps"
    yield (
        f"The ODE is {'stable' if facts['stable'] else 'unstable'}, with the eigenvalues "
        f"{_eigenvalues(facts['eigenvalues'])}. Its time, {unit}, has come to "
        f"{number(ode['time'], 3)}."
    )
    if ode["still"]:
        yield (
            f"Along {counted(ode['still'], 'direction')} the eigenvalue is 0 and the weights do "
            "not move, as features are dependent or never met. Where they end depends on where "
            "they began."
        )
    if (growth := facts.get("exponent")) and growth["predicted"] > 0 < growth["step_size"]:
        doubling = math.log(2) / growth["predicted"] / growth["step_size"]
        yield (
            f"The error should grow like exp({number(growth['predicted'], 3)} t), doubling "
            f"every {number(doubling, 3)} steps. "
            f"The measured exponent is {estimate(growth['measured'])}."
        )


def _beside(predicted: Any, measured: Any) -> str:
    text = f"is predicted to be {_numbers(predicted, 3)}"
    if measured is None:
        return f"{text}."
    ratio = math.hypot(*np.ravel(measured)) / max(math.hypot(*np.ravel(predicted)), 1e-300)
    text += f", and is {_numbers(measured, 3)}"
    text += f": in all, {number(ratio, 3)} times the prediction" * bool(np.any(predicted))
    return f"{text}."


def _noise(facts: Facts) -> Lines:
    name = printable(facts["ode"]["array"])
    if facts["predicted_spread"] is not None:
        both = facts["predicted_spread"], facts.get("measured_spread")
        yield f"The standard deviation of {name} across replicas {_beside(*both)}"
        if facts["noiseless"] and np.any(facts["predicted_spread"]):
            yield "That is only rough: there is no noise here but what the error itself causes."
    elif "no_spread" in facts:
        yield f"No spread is predicted: {WITHHELD[facts['no_spread']]}."
    if averaged := facts.get("averaged"):
        both = averaged["predicted_spread"], averaged.get("measured_spread")
        yield f"That of {printable(averaged['array'])} {_beside(*both)}"
    rate = facts.get("predicted_rate", {})
    if "power" in rate:
        text = f"Since step {rate['since_step']:,} the distance from the fixed point should have "
        text += f"gone like k^{rate['power']:z.2f}"
        if measured := facts["rate"].get("fixed_point_error"):
            text += f", and has gone like k^{measured['power'].value:z.2f}"
        yield f"{text}."
    if rate.get("limit"):
        yield f"In the end it should fall like k^{rate['limit']:.2g}."
    elif rate.get("limit") == 0 and np.any(facts["predicted_spread"]) and not facts["schedules"]:
        yield "A step size that does not fall leaves a noise that does not."
