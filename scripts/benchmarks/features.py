"""Linear TD(λ) and tile-coded Sarsa(λ): `fastac.run` on one thread beside hand-written C.

The last column shows that both learn the same: the mean |v|, or the mean length of an episode.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import c_baseline
import numpy as np
from workloads import best_of, random_model

import fastac

sys.path.insert(0, str(Path(__file__).parents[1]))
from problems.control import MountainCar

DISCOUNT, DECAY = 0.99, 0.9


def row(name: str, replicas: int, steps: int, ours: Any, theirs: list[Any]) -> None:
    """Each job returns what it has learned. C gets the quickest of its forms."""
    learned = f"{ours():.3g}, {theirs[0]():.3g}"
    times = [best_of(job) / (replicas * steps) * 1e9 for job in (ours, *theirs)]
    figures = f"{times[0]:8.1f}{min(times[1:]):8.1f}{min(times[1:]) / times[0]:10.1f}"
    print(f"{name:34}{replicas:9}{figures}   {learned}", flush=True)


def td(states: int, size: int, replicas: int, steps: int) -> None:
    model, step = random_model(states, 4, 4), 0.001
    phi = np.random.default_rng(0).normal(size=(states, size)) / size**0.5
    options = {"features": phi, "critic_step": step, "trace_decay": DECAY, "discount": DISCOUNT}

    def ours() -> float:
        run = fastac.run(model, "td", steps=steps, replicas=replicas, threads=1, **options)
        return np.abs(run.v[-1]).mean()

    def theirs() -> float:
        return np.abs(c_baseline.td(model, phi, replicas, steps, DISCOUNT, DECAY, step)).mean()

    row(f"TD(λ), {states:,} states, {size} features", replicas, steps, ours, [theirs])


def sarsa(across: int, replicas: int, steps: int) -> None:
    step, chance = 0.005, 0.02
    options = {"actor_step": step, "exploration": chance, "trace_decay": DECAY, "threads": 1}

    def ours() -> float:
        shape = {"steps": steps, "replicas": replicas, "features": f"tiles:8x{across}"}
        return steps / fastac.run(MountainCar, "sarsa", **shape, **options).episodes[-1].mean()

    def theirs(listed: bool) -> float:
        rates = DISCOUNT, DECAY, step, chance
        return steps / c_baseline.sarsa(replicas, steps, across, listed, *rates).mean()

    forms = [partial(theirs, listed) for listed in (False, True)]
    row(f"Sarsa(λ), 8 tilings of {across} × {across}", replicas, steps, ours, forms)


def main() -> None:
    print(f"Nanoseconds a step.\n{'':34}{'replicas':>9}{'fastac':>8}{'C':>8}{'C/fastac':>10}")
    for states, size in ((20, 8), (1000, 16), (1000, 32), (1000, 64)):
        td(states, size, 128, 10**5)
    for across in (8, 16):
        sarsa(across, 16, 10**6)
    td(1000, 16, 1, 10**7)
    sarsa(8, 1, 4 * 10**6)
