"""Lost sales under a base-stock rule: `fastac.simulate` beside DynaPlex's PolicyComparer.

One thread, once compiled. fastac checks every state, action and reward of a user's model and rule,
and its time is that of the whole call. DynaPlex runs with its checks off.
"""

import sys
from functools import partial
from pathlib import Path

import dynaplex
from dynaplex.modelling import DiscreteDist
from dynaplex.models.lost_sales import BaseStockPolicy, LostSalesMDP
from workloads import best_of

import fastac

sys.path.insert(0, str(Path(__file__).parents[1]))
from problems.tuning import LostSales

PERIODS, WARM_UP, LEVEL, MOST = 32 * 10**6, 128, 25, 7


def base_stock(state, rng, level=LEVEL):
    return min(max(level - sum(state), 0), MOST)


def ours(model, policy, replicas: int, periods: int) -> float:
    how = {"until": periods // replicas, "warm_up": WARM_UP, "replicas": replicas, "threads": 1}
    return -fastac.simulate(model, policy, level=LEVEL, **how).reward_rate.mean


def theirs(trajectories: int):
    mdp = LostSalesMDP(p=4.0, h=1.0, leadtime=4, demand_dist=DiscreteDist.poisson(5.0))
    comparer = dynaplex.PolicyComparer(
        mdp,
        number_of_trajectories=trajectories,
        warmup_time=WARM_UP,
        horizon=PERIODS // trajectories - WARM_UP,
        workers=1,
        checks=False,
        max_steps=4 * PERIODS,
    )
    policy = BaseStockPolicy(mdp, LEVEL)
    return lambda: comparer.assess(policy).mean


def main() -> None:
    jobs = {f"DynaPlex, {count:,} trajectories": theirs(count) for count in (16, 4000)}
    for replicas in (16, 1):
        cases = ("built in", "lost-sales", "base_stock"), ("a user's", LostSales, base_stock)
        for title, *case in cases:
            jobs[f"fastac, {title}, {replicas} at a time"] = partial(ours, *case, replicas, PERIODS)
    print(f"{'':34}{'ns a period':>12}{'ratio':>7}{'cost':>7}")
    peer = float("inf")
    for title, job in jobs.items():
        cost, time = job(), best_of(job) / PERIODS * 1e9
        peer = min(peer, time) if title.startswith("DynaPlex") else peer
        print(f"{title:34}{time:12.1f}{peer / time:7.1f}{cost:7.3f}", flush=True)
