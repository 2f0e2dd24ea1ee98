"""Environments run through their own `step`, beside a bare Python loop over it: µs a step."""

import itertools
import time

import gymnasium
from gymnasium.spaces import Discrete

import fastac

SECONDS, TRIES = 1.0, 3


class Corridor(gymnasium.Env):
    """About as little as a `step` can do."""

    observation_space, action_space = Discrete(20), Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.age = 0
        return 0, {}

    def step(self, action):
        self.at, self.age = max(self.at + (1 if action == 1 else -1), 0), self.age + 1
        return self.at, float(self.at == 19), self.at == 19, self.age == 100, {}


class Slippery(Corridor):
    """And one random number."""

    def step(self, action):
        return super().step(action if self.np_random.random() < 0.9 else 1 - action)


def bare(env, steps):
    """Its actions are drawn beforehand, and it learns nothing."""
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(1000)]
    if isinstance(env.action_space, Discrete):
        actions = [*map(int, actions)]
    env.reset(seed=0)
    began = time.process_time()
    for action in itertools.islice(itertools.cycle(actions), steps):
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return (time.process_time() - began) / steps


def learning(env, steps):
    """A whole `fastac.run` of 16 replicas, with the default learner."""
    began = time.process_time()
    trace = fastac.run(env, steps=steps // 16)
    return (time.process_time() - began) / (steps // 16 * 16), trace.settings["learner"]["name"]


def main() -> None:
    names = "Blackjack-v1", "CartPole-v1", "Pendulum-v1", "Acrobot-v1"
    envs = {name: gymnasium.make(name) for name in names}
    envs |= {"slippery corridor": Slippery(), "corridor": Corridor()}
    print(f"{'environment':20}{'learner':>10}{'fastac':>8}{'bare':>8}{'ratio':>7}")
    for name, env in envs.items():
        learner = learning(env, 160)[1]  # to compile
        steps = max(int(SECONDS / bare(env, 2000)), 16 * 4096)
        pairs = [(learning(env, steps)[0], bare(env, steps)) for _ in range(TRIES)]
        ours, theirs = (1e6 * min(each) for each in zip(*pairs, strict=True))
        print(f"{name:20}{learner:>10}{ours:8.2f}{theirs:8.2f}{ours / theirs:7.2f}", flush=True)

    print(f"\n{'exported model':30}{'step':>8}")
    for name in ("forest", "admission", "gym:CartPole-v1", "gym:Pendulum-v1"):
        print(f"{name:30}{1e6 * bare(fastac.to_gymnasium(name), 10**5):8.2f}", flush=True)
