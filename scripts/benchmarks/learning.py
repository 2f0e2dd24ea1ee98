"""`neural`: the cost of a step, and the CPU time to a good policy beside rejax and DynaPlex.

Each side gets a new process on one core, with an empty cache. It doubles its budget until the
median of three seeds reaches the mark. That budget is then run again in other new processes, which
find on disk whatever their side can cache. Imports and scoring are not timed. fastac has its
default settings, and each peer the best that were found for that problem and mark.
"""

import gc
import math
import multiprocessing
import os
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, Protocol

sys.path.append(str(Path(__file__).resolve().parents[1]))

import numpy as np
import numpy.ma  # NumPy would import these two while the clock runs.
import numpy.random
from policies_trial import solved
from problems.control import CartPole, Pendulum
from problems.tuning import CrissCross, LostSales

import fastac.compiler.cpu
import fastac.engine.commands
from fastac.analysis.exact import policy_values

STEPS, SEEDS, EPISODES, RUNGS = 5 * 10**6, (0, 1, 2), 2000, 12
LOST_SALES_OPTIMUM = -4.7285


class Side(Protocol):
    first_rung: int
    unit: str
    compiles_every_run: bool

    def compile(self) -> object:
        """A run that does next to no learning."""

    def use_cache(self) -> None:
        """Keep on disk what it compiles, if it can and does not already."""

    def learn(self, budget: int, seed: int) -> Any: ...

    def score(self, learnt: Any) -> float:
        """Of the policy that always takes its likeliest action. More is better."""


def lost_sales_gain(choose: Callable[[np.ndarray], np.ndarray]) -> float:
    """The exact reward a period of `choose`, which gives each state one of its available orders."""
    mdp, discount, _ = solved(LostSales)
    policy = choose(LostSales().available())[mdp.states]
    return policy_values(mdp, discount, policy[None])[0] @ mdp.start


class Ours:
    first_rung, unit, compiles_every_run = 2**12, "steps", False

    def __init__(self, model: type[fastac.Model], **settings: Any) -> None:
        self.model = model
        self.run = partial(fastac.run, model, "neural", replicas=1, threads=1, **settings)

    def compile(self) -> fastac.Trace:
        return self.run(steps=1)

    def use_cache(self) -> None:
        """It always does."""

    def learn(self, budget: int, seed: int) -> fastac.Trace:
        return self.run(steps=budget, seed=seed)

    def score(self, learnt: fastac.Trace) -> float:
        if self.model is LostSales:
            return lost_sales_gain(lambda _: fastac.policy(learnt, model=LostSales).positions)
        played = fastac.evaluate(learnt, model=self.model, episodes=EPISODES)
        return played.episode_return.by_replica[0]


def timed(job: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """CPU seconds of all threads and children, with no collector running, and the result."""

    def used() -> float:
        both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in both)

    gc.disable()
    began, result = used(), job(*arguments)
    seconds = used() - began
    gc.enable()
    return seconds, result


def afresh(job: Callable[..., Any], *arguments: Any, times: int = 1) -> list[Any]:
    """In one new process after another. They share a cache, which the first finds empty."""
    spawn, results = multiprocessing.get_context("spawn"), []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        for _ in range(times):
            with ProcessPoolExecutor(1, spawn) as pool:
                results.append(pool.submit(job, *arguments).result())
    return results


def step_cost(model: type[fastac.Model]) -> tuple[float, float]:
    """Nanoseconds a step, and seconds of compiling."""
    side = Ours(model, layers=2, width=32)
    compiling, _ = timed(side.compile)
    return min(timed(side.learn, STEPS, seed)[0] for seed in SEEDS[:2]) / STEPS * 1e9, compiling


@dataclass(frozen=True)
class Result:
    budget: int
    unit: str
    scores: list[float]
    learning: float
    compiling: float
    cached: float = math.nan
    """A whole run in a new process, once the cache has been filled."""

    def __str__(self) -> str:
        scores = "".join(f"{score:10.5g}" for score in sorted(self.scores))
        times = f"{self.learning:10.3f}{self.compiling:11.2f}{self.cached:9.3f}"
        return f"{self.budget:>9,} {self.unit:7}{scores}{times}"


def climb(make: Callable[[], Side], mark: float) -> Result | None:
    """The first rung at which the median seed reaches the mark, if any, and its quickest run."""
    side = make()
    compiling, _ = timed(side.compile)
    for budget in (side.first_rung * 2**rung for rung in range(RUNGS)):
        times, learnt = zip(*(timed(side.learn, budget, seed) for seed in SEEDS), strict=True)
        scores = [float(side.score(policy)) for policy in learnt]
        if median(scores) >= mark:
            again = min(timed(side.compile)[0] for _ in SEEDS) if side.compiles_every_run else 0
            return Result(budget, side.unit, scores, min(times) - again, compiling)
    print(f"  {type(side).__name__} did not reach {mark:g} in {budget:,} {side.unit}.", flush=True)
    return None


def whole_run(make: Callable[[], Side], budget: int) -> float:
    (side := make()).use_cache()
    return timed(side.learn, budget, SEEDS[0])[0]


def contend(make: Callable[[], Side], mark: float) -> Result | None:
    [found] = afresh(climb, make, mark)
    return found and replace(found, cached=min(afresh(whole_run, make, found.budget, times=4)[1:]))


def ppo(env: str) -> Side:
    from rejax_peer import Ppo

    return Ppo(env, EPISODES)


def dcl(epochs: int) -> Side:
    from dynaplex_peer import Dcl

    return Dcl(lost_sales_gain, epochs)


PEERS = {ppo: ["rejax"], dcl: ["dynaplex", "torch"]}
"""The packages that each needs."""
CONTESTS = [
    (CartPole, 495, partial(ppo, "CartPole-v1")),
    (Pendulum, -170, partial(ppo, "Pendulum-v1")),
    (LostSales, 1.01 * LOST_SALES_OPTIMUM, partial(dcl, epochs=200)),
    (LostSales, 1.005 * LOST_SALES_OPTIMUM, partial(dcl, epochs=100)),
]


def main() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # or idle threads would count as work
    print(f"{'two layers of 32':16}{'ns a step':>12}{'compiling, s':>14}")
    for model in (CartPole, Pendulum, CrissCross, LostSales):
        [(nanoseconds, compiling)] = afresh(step_cost, model)
        print(f"{model.__name__:16}{nanoseconds:12.0f}{compiling:14.2f}", flush=True)

    print(f"\n{'CPU seconds':12}{'budget':>17}{'scores':>30}  learning  compiling   cached")
    for model, mark, peer in CONTESTS:
        name, *_ = packages = PEERS[peer.func]
        ours = contend(partial(Ours, model), mark)
        print(f"{model.__name__}, to {mark:.5g}\n  {'fastac':10}{ours}", flush=True)
        if not all(map(find_spec, packages)):
            print(f"  {name} is skipped: it takes `pip install {' '.join(packages)}`")
            continue
        if not (theirs := contend(peer, mark)) or not ours:
            continue
        whole = (theirs.learning + theirs.compiling) / (ours.learning + ours.compiling)
        print(f"  {name:10}{theirs}")
        print(f"  {name} ÷ fastac: {theirs.learning / ours.learning:.2f} for learning, ", end="")
        print(f"{whole:.2f} with compiling, {theirs.cached / ours.cached:.2f} cached", flush=True)


if __name__ == "__main__":
    main()
