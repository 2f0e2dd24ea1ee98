"""What `fastac run gym:ID` learns by default, in its compiled twin and in Gymnasium itself.

python scripts/twins_trial.py [ID]...
"""

import sys

import gymnasium
import numpy as np

import fastac

IDS = "CartPole-v1 Pendulum-v1 Acrobot-v1 MountainCar-v0 MountainCarContinuous-v0"
EPISODES = 25
"""For each replica in Gymnasium. In the twin there are `evaluate`'s usual 10,000 in all."""


def score(policy, env, seed):
    state, total, over = env.reset(seed=seed)[0], 0.0, False
    while not over:
        state, reward, terminated, truncated, _ = env.step(policy(state))
        total, over = total + reward, terminated or truncated
    return total


def row(name):
    trace, env = fastac.run(f"gym:{name}"), gymnasium.make(name)
    twin = fastac.evaluate(trace).episode_return
    policies = (fastac.policy(trace, replica) for replica in range(trace.replicas))
    scores = [score(p, env, p.replica * EPISODES + i) for p in policies for i in range(EPISODES)]
    error = 1.96 * np.std(scores, ddof=1) / len(scores) ** 0.5
    found = f"{twin.mean:.1f} | {twin.by_replica.min():.1f} | {np.mean(scores):.1f} ± {error:.1f}"
    return f"| {name} | {found} | {env.spec.reward_threshold or ''} |"


if __name__ == "__main__":
    print("| environment | twin | its worst replica | Gymnasium | counts as solved |")
    print("| --- " * 5 + "|")
    for name in sys.argv[1:] or IDS.split():
        print(row(name), flush=True)
