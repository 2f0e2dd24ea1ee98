"""Why no bound applies, and what holds a run back, in words."""

from typing import Any

from fastac.analysis.learning_run import LearningRun
from fastac.models.mdp import quoted
from fastac.reports.text import counted, percent, printable

NO_BOUND = {
    "claim": "Theorem 2 is about the bounded learner, and others that claim its bounds",
    "peaks": "Theorem 2 needs arrays in the roles OPTIMAL_VALUE and OPTIMAL_Q, with peak=True",
    "features": "Theorem 2 is about tables, and here states share features",
    "discount": "Theorem 2 needs a discount below 1",
    "reward_bound": "Theorem 2 needs a model that declares a reward_bound",
    "least_time": "Theorem 2 needs a least time between decisions, and this simulator states none",
    "discounting": "the shortest transition is too short to be discounted, as Theorem 2 needs",
    "finite": "Theorem 2's bound overflows float64",
}
_STALLS = {
    "exploration_ended": "Exploration has ended: a non-greedy action has a chance of "
    "{chance:.1g}, so more steps are unlikely to help.{remedy}",
    "still_exploring": "{learner} values the policy that it follows, which still explores on "
    "{often} of steps. {critic} nears J* only as exploration falls.",
    "never_visited": "Never visited: {count:,} of {pairs:,} state-action pairs, such as "
    "{pair}.{restarts}",
    "rarely_visited": "Where the policy is wrong, the best action was tried only "
    "{times}.{restarts}",
    "clipping": "Where the policy is wrong, {actor} is held at the clip, ±{limit:g}, which hides "
    "the differences between actions.",
    "steps_too_small": "{name} is too small, about {size:.1g}: as many steps again would add up "
    "to {sum:.1g} for each entry, and moving it takes about {needed:.3g}.",
    "runaway": "w1 has run past ±{limit} in {often} of replicas.{remedy}",
    "steps_too_large": "A constant actor_step keeps w1 wandering about the optimum, and its "
    "error shows no clear fall. Lower it, or let it fall with k.",
    "coarse_features": "The features cannot hold Q*: the nearest fit is off by {often} of J*, and "
    "its greedy policy is {fit}. More steps may not help, where more features would.",
    "overshooting": "The ODE is stable, so it is the size of the steps that throws the weights "
    "out. Lower them.",
    "heavy_tails": "The ODE is stable, but the traces have an infinite variance, so a typical run "
    "need not follow it. A behaviour policy nearer the target would help.",
    "fixed_policy": "Its policy never changes. To have it judged by how well it predicts, subclass "
    "fastac.Prediction.",
    "on_its_way": "The ODE itself is still {left:.3g} from the fixed point. The step sizes add up "
    "to {time:.3g}, and its slowest direction takes {needed:.3g} to shrink by a factor of e. {far}",
    "noise": "The ODE is within {left:.2g} of the fixed point, so most of the error is noise. "
    "Smaller steps at the end would lessen it, as averaging does (--set mean_of={critic}).",
    "biased_gradient": "trace_decay, {decay:g}, is below the discount, so the critic's errors "
    "bias the actor's gradient. Raise it, or use more boxes.",
}


def on(stall: dict[str, Any], run: LearningRun) -> str:
    """A sentence on one of the causes that analysis found."""
    settings, raising = run.trace.settings, " or ".join(stall.get("raising", ()))
    lower = " Lower actor_step." * ("actor_step" in run.parameters)
    restarts_would_help = not settings["restart"] and run.discount < 1 and not run.horizon
    text = _STALLS[stall["cause"]].format(
        **stall,
        learner=settings["learner"]["name"],
        actor=run.actor,
        critic=run.critic or "Its value",
        remedy=f" Raise {raising}." if raising else lower,
        restarts=" Restarts are off: try --set restart=0.01." * restarts_would_help,
        often=percent(stall.get("share", stall.get("chance", 0))),
        far="A long horizon, rare states or nearly dependent features can make it so slow."
        if stall.get("needed", 0) > 100 * stall.get("time", 0) > 0
        else "Raise them, or take more steps.",
        fit=f"wrong in {counted(stall['wrong'], 'state')}" if stall.get("wrong") else "optimal",
        times=counted(stall.get("tries", 0), "time"),
        pair=_pair(run, *stall["example"]) if "example" in stall else "",
    )
    return printable(text)


def _pair(run: LearningRun, state: int, action: int) -> str:
    if mdp := run.target.mdp if run.target else run.trace.mdp:
        states, actions = mdp.states, mdp.actions
    else:
        from fastac.engine.settings import spaces  # it brings Numba

        states, actions = (space.labels for space in spaces(run.trace))  # type: ignore[union-attr]
    return f"state {quoted(states[state])}, action {quoted(actions[action])}"
