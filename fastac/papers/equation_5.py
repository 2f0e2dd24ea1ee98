"""Kimura and Kobayashi's equation 5: with a trace decay of γ, the critic is only a baseline.

The mean update of a frozen policy is then σ²(1 − γ) E[∇V(x)], with x from the policy's stationary
law and that law held fixed. The σ² is their equation 12's scaling of the eligibility.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis import regulator
from fastac.analysis.statistics import Statistic, mean
from fastac.kernels.primitives import Floats
from fastac.models.lqr import LQR
from fastac.papers.experiment import Claim, Range, Traces, legend_below, near, within
from fastac.papers.feedback import DISCOUNT, START, printed
from fastac.papers.gradient_probe import GradientProbe
from fastac.reports import style

QUESTION = "With a trace decay of γ, is the mean update the true gradient, whatever the critic?"
SIGMA = 0.5
REPLICAS = 64
STEPS = 2_000_000
DECAYS = (0, 0.3, 0.6, 0.75, DISCOUNT)
_FROZEN = {"critic_step": 0}
CRITICS: dict[str, tuple[str, dict[str, Any]]] = {
    "exact": ("frozen exact critic", _FROZEN | {"boxes": 100, "critic_scale": 1}),
    "coarse": ("frozen critic of 3 boxes", _FROZEN | {"boxes": 3, "critic_scale": 1}),
    "none": ("no critic", _FROZEN | {"boxes": 3}),
    "negated": ("frozen critic of the wrong sign", _FROZEN | {"boxes": 100, "critic_scale": -1}),
    "learning-3": ("learning critic of 3 boxes", {"boxes": 3}),
    "learning-10": ("learning critic of 10 boxes", {"boxes": 10}),
}
SD = {
    "exact": (0.0025, 0.001),
    "coarse": (0.003, 0.001),
    "none": (0.007, 0.002),
    "negated": (0.012, 0.0035),
}
"""Of a replica's mean update of w1 and of w2, at a decay of γ."""
BIASED = {"learning-3": -0.264, "learning-10": -0.285}
"""The reference for w1."""


def gradient() -> Floats:
    """By central differences. V is linear in x², so its mean is its value at the mean of x²."""
    x = np.sqrt((SIGMA**2 + LQR().noise ** 2) / (1 - (1 + START) ** 2))
    dw1, dw2 = 1e-5 * np.eye(2)
    # σ is the logistic function of w2, so its slope is σ(1 − σ).
    up, down = (
        regulator.value(START + s * dw1, SIGMA + s * dw2 * SIGMA * (1 - SIGMA), DISCOUNT, x=x)
        for s in (1, -1)
    )
    return SIGMA**2 * (1 - DISCOUNT) * (up - down) / 2e-5


def _run(decay: float, changes: dict[str, Any]) -> dict[str, Any]:
    steps = STEPS if decay == DISCOUNT else STEPS // 20
    policy = {"learner": GradientProbe, "actor_step": 1, "initial": (START, 0), "initial_spread": 0}
    recording = {"steps": steps, "replicas": REPLICAS, "every": steps // 50, "record": "total"}
    return printed(trace_decay=decay, **changes) | policy | recording


RUNS = {
    f"equation-5-{critic}-{decay}": _run(decay, changes)
    for critic, (_, changes) in CRITICS.items()
    for decay in DECAYS
}


def _update(traces: Traces, critic: str, decay: float, weight: int) -> Statistic:
    """From the first row on: by then x, the trace and a learning critic have settled."""
    trace = traces[f"equation-5-{critic}-{decay}"]
    first, last = trace.total[[1, -1], :, weight]
    return mean((last - first) / (trace.steps - trace.step[1]))


def claims(traces: Traces) -> Iterator[Claim]:
    true = gradient()
    agrees = [within(part, 0.05 * part) for part in true]
    for critic, sd in SD.items():
        for weight in (0, 1):
            yield Claim(
                f"β = γ, {CRITICS[critic][0]}: mean update of w{weight + 1}",
                "the true gradient",
                _update(traces, critic, DISCOUNT, weight),
                agrees[weight],
                near(true[weight], sd[weight], REPLICAS, np.inf, 0.001),  # for the truncation of x
            )
    for critic, biased in BIASED.items():
        yield Claim(
            f"β = γ, {CRITICS[critic][0]}: mean update of w1",
            "the true gradient",
            _update(traces, critic, DISCOUNT, 0),
            agrees[0],
            near(biased, 0.003, REPLICAS, REPLICAS, 0.0005),
        )
    text, said = "β = 0, frozen exact critic: mean update of w1", "the critic's gradient"
    yield Claim(text, said, _update(traces, "exact", 0, 0), agrees[0], agrees[0])
    text = "β = 0, no critic: the update of w1 points the wrong way"
    yield Claim(text, said, _update(traces, "none", 0, 0), Range(0), Range(0))


def figure(traces: Traces) -> Figure:
    drawn, axes = style.figure(2, size=(5.0, 4.0))
    for weight, (ax, true) in enumerate(zip(axes, gradient(), strict=True)):
        for (critic, (label, _)), marker in zip(CRITICS.items(), "os^vDP", strict=True):
            middle, _, high = np.transpose([_update(traces, critic, d, weight) for d in DECAYS])
            dash = ":" if critic in BIASED else "-"
            ax.errorbar(DECAYS, middle, high - middle, fmt=marker + dash, ms=4, label=label)
        ax.axhline(true, label="true gradient", zorder=3, **style.REFERENCE)
        ax.set(xlabel="the actor's trace decay β", ylabel=f"mean update of w{weight + 1} a step")
    legend_below(drawn, 4)
    drawn.suptitle(f"A policy frozen at w1 = {START}, σ = {SIGMA}, with γ = {DISCOUNT}")
    return drawn
