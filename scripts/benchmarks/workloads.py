"""One job as fastac, the C baseline and JAX each run it, with the baseline's settings."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import c_baseline
import numpy as np

import fastac
from fastac.models.gosavi import Case1

TWO_STATES = Case1().mdp


def random_model(states: int, actions: int, branches: int) -> fastac.FiniteMDP:
    rng = np.random.default_rng(0)
    state, action, _ = np.indices((states, actions, branches)).reshape(3, -1)
    return fastac.FiniteMDP.from_transitions(
        states,
        actions,
        state=state,
        action=action,
        next_state=rng.integers(states, size=len(state)),
        probability=rng.dirichlet(np.ones(branches), states * actions).ravel(),
        reward=rng.normal(size=len(state)),
    )


def best_of(job: Callable[[], Any], repeats: int = 3) -> float:
    """Wall-clock seconds."""
    return min(timeit.repeat(job, number=1, repeat=repeats))


@dataclass(frozen=True)
class Workload:
    model: Any
    """A FiniteMDP, "lqr" or "cartpole"."""
    replicas: int
    steps: int
    decay: float = 0.999

    def ours(self, printed: bool = True, **options: Any) -> Callable[[], Any]:
        """A whole `fastac.run`: set-up, default recording and peaks included. Compiled now."""
        settings: dict[str, Any] = {"time_limit": 0}
        if not isinstance(self.model, str):
            settings = {"discount": 0.8}
            if printed:
                settings |= {"preset": "paper", "exploration": f"(A-1)/A*{self.decay}**(k-1)"}
        settings |= {"replicas": self.replicas, "threads": 1} | options
        fastac.run(self.model, steps=1, **settings)
        return lambda: fastac.run(self.model, steps=self.steps, **settings)

    def c(self) -> Callable[[], Any]:
        if isinstance(self.model, str):
            return lambda: c_baseline.eligibility(self.model, self.replicas, self.steps)
        return lambda: c_baseline.bounded(self.model, self.replicas, self.steps, self.decay)

    def jax(self) -> Callable[[], Any]:
        import jax_peer

        if isinstance(self.model, str):
            return jax_peer.eligibility(self.model, self.replicas, self.steps)
        tables = c_baseline.tables(self.model)
        return jax_peer.bounded(tables, self.replicas, self.steps, self.decay)

    def nanoseconds(self, job: Callable[[], Any], repeats: int = 3) -> float:
        return best_of(job, repeats) / (self.replicas * self.steps) * 1e9
