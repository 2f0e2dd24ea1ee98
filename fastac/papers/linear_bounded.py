"""Our own question: does Gosavi's Theorem 2 survive linear features?

The model is Baird's, but the solid action pays 1, so it is the greedy one and J* is 100. The critic
moves only after greedy actions, in states that exploration leads to: it is off-policy TD.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fastac.analysis.statistics import median, share
from fastac.kernels.primitives import Floats
from fastac.models.counterexamples import Baird
from fastac.papers.baird import FEATURES
from fastac.papers.experiment import NEARLY_ALL, Claim, Range, Traces, growth_rate, within
from fastac.reports import style
from fastac.trace.reader import Trace

QUESTION = "Does the bounded actor stay bounded with linear features?"
STEP, DISCOUNT, CHANCES = 0.01, Baird.default_discount, (0.1, 0.35, 0.6, 0.75)
BOUND = 1 / (1 - DISCOUNT)
_MODEL = dataclasses.replace(Baird().mdp, reward=1.0 * (Baird().mdp.next_state == 6))
_SHARED = {"model": _MODEL, "learner": "bounded", "discount": DISCOUNT, "preset": "paper"}
_SHARED |= {
    "actor_step": STEP,
    "critic_step": STEP,
    "steps": 2e5,
    "replicas": 200,
    "per_decade": 10,
}
RUNS = {f"linear-{q}": _SHARED | {"exploration": q, "features": FEATURES} for q in CHANCES}
RUNS["linear-table"] = _SHARED | {"exploration": CHANCES[-1]}


def predicted(chance: float) -> float:
    """The critic's growth a step in the mean, while the solid action is the greedy one."""
    met = np.r_[np.full(6, chance / 6), 1 - chance]
    drift = (1 - chance) * (FEATURES.T * met) @ (DISCOUNT * FEATURES[6] - FEATURES)
    rates = np.linalg.eigvals(drift).real
    return STEP * float(rates[abs(rates) > 1e-9].max())  # 8 weights for 7 states leave a zero


def _largest(trace: Trace) -> Floats:
    """[row, replica]: of |H|."""
    H = trace.H[:] if "H" in trace else np.einsum("sf,krfa->krsa", FEATURES, trace.w[:])
    return np.abs(H).max(axis=(2, 3))


def claims(traces: Traces) -> Iterator[Claim]:
    none = Range(high=0.05)
    for name, text, reference in (
        ("linear-table", f"A table, exploration {CHANCES[-1]}", NEARLY_ALL),
        ("linear-0.1", "Features, exploration 0.1", none),
    ):
        inside = share(_largest(traces[name]).max(axis=0) <= BOUND * (1 + 1e-9))
        text = f"{text}: share of runs whose H keeps to Theorem 2's bound"
        yield Claim(text, "", inside, NEARLY_ALL, reference)
    swing = _largest(traces["linear-0.6"])
    text, far = (
        "Features, exploration 0.6: the largest H turns back, to this share of its peak",
        Range(high=0.1),
    )
    yield Claim(text, "", median(swing[-1] / swing.max(axis=0)), far, far)
    rate, grown = 1000 * predicted(CHANCES[-1]), growth_rate(traces[f"linear-{CHANCES[-1]}"], "w")
    text = (
        f"Features, exploration {CHANCES[-1]}: H does not grow; in 1,000 steps its logarithm gains"
    )
    yield Claim(text, "", median(1000 * grown), Range(high=0), within(rate, rate / 10))


def figure(traces: Traces) -> Figure:
    drawn, (ax,) = style.figure(size=(6.0, 3.8))
    style.logarithmic(ax, "xy")
    for name, given in RUNS.items():
        kind = "features" if "features" in given else "a table"
        label = f"{kind}, exploration {given['exploration']}"
        style.band(ax, traces[name].step[:], _largest(traces[name]), label)
    ax.axhline(BOUND, label="Theorem 2's bound", **style.REFERENCE)
    ax.set(title="The bounded actor on Baird's features", xlabel="step", ylabel="largest |H|")
    ax.set(xlim=(100, None), ylim=(1, 1e8))
    style.legend(ax, loc="upper left")
    return drawn
