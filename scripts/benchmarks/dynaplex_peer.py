"""DynaPlex on its own lost-sales model: its exact solver, and its DCL as a side of `learning`.

DCL runs one generation, which improves on the best base-stock rule. It is given that for nothing.
"""

import tempfile
from collections.abc import Callable
from typing import Any

import dynaplex
import numpy as np
from dynaplex.modelling import DiscreteDist
from dynaplex.models.lost_sales import BaseStockPolicy, LostSalesFeaturizer, LostSalesMDP
from problems.tuning import LostSales

BEST_BASE_STOCK, ROLLOUTS, HORIZON = 25, 8, 16


def lost_sales() -> LostSalesMDP:
    return LostSalesMDP(p=4.0, h=1.0, leadtime=4, demand_dist=DiscreteDist.poisson(5.0))


def optimal_cost() -> float:
    return dynaplex.ExactSolver(lost_sales()).solve().cost


class Dcl:
    first_rung, unit, compiles_every_run = 2**8, "samples", True

    def __init__(self, gain: Callable, epochs: int) -> None:
        # These three would be imported while the clock runs.
        import dynaplex.dcl.collect
        import dynaplex.interpreter  # noqa: F401
        import torch._dynamo  # noqa: F401
        from dynaplex.nn import MLP

        self.gain, self.epochs, self.mdp, self.network = gain, epochs, lost_sales(), MLP

    def run(self, seed: int, samples: int, rollouts: int, horizon: int, epochs: int) -> Any:
        training = {"loss": "soft_ce", "lr": 0.01, "batch_size": 1024, "val_fraction": 0}
        with tempfile.TemporaryDirectory() as folder:
            [agent] = dynaplex.DCL(
                self.mdp,
                BaseStockPolicy(self.mdp, BEST_BASE_STOCK),
                features=LostSalesFeaturizer,
                n=samples,
                m=rollouts,
                h=horizon,
                network=self.network((32, 32)),
                train=training | {"epochs": epochs},
                seed=seed,
                workdir=folder,
                machine=None,  # one worker
                torch_threads=1,
                checks=False,  # or it compiles twice
                verbose=False,
            ).run(generations=1)
        return agent

    def compile(self) -> Any:
        return self.run(seed=0, samples=8, rollouts=2, horizon=2, epochs=1)

    def use_cache(self) -> None:
        """It has none."""

    def learn(self, budget: int, seed: int) -> Any:
        return self.run(seed, budget, ROLLOUTS, HORIZON, self.epochs)

    def score(self, learnt: Any) -> float:
        states = np.array(list(np.ndindex(LostSales.states.sizes)), np.float32)
        return self.gain(lambda available: learnt.act({"v": states}, available.copy()))
