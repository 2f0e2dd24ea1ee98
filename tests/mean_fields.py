"""Fixed points from the textbook's matrices (Sutton and Barto, 2018), with nothing of fastac's."""

import numpy as np


class Problem:
    """A random model as dense [state, action, next state] arrays, with features and policies."""

    def __init__(self, seed, states=6, features=3, ending=0.0, timed=False, off_policy=True):
        rng, shape = np.random.default_rng(seed), (states, 2, states)
        self.p = rng.dirichlet(np.full(states, 0.5), shape[:2])
        self.reward, self.terminal = rng.normal(1, 1, shape), rng.random(shape) < ending
        self.time = rng.uniform(0.3, 3, shape) if timed else np.ones(shape)
        self.start = rng.dirichlet(np.full(states, 0.3))
        self.phi = rng.normal(size=(states, features)) / np.sqrt(features)
        self.behaviour = rng.dirichlet([20, 20], states)
        self.target = rng.dirichlet([20, 20], states) if off_policy else self.behaviour

    def columns(self):
        state, action, following = np.indices(self.p.shape).reshape(3, -1)
        own = {"probability": self.p, "reward": self.reward, "terminal": self.terminal}
        flat = {name: values.ravel() for name, values in (own | {"time": self.time}).items()}
        return flat | {
            "state": state,
            "action": action,
            "next_state": following,
            "start": self.start,
        }

    def under(self, policy, factor):
        return np.einsum("sa,sat->st", policy, self.p * factor)

    def values(self, discount):
        ahead = self.under(self.target, ~self.terminal * discount**self.time)
        rewards = self.under(self.target, self.reward).sum(axis=1)
        return np.linalg.solve(np.eye(len(ahead)) - ahead, rewards)

    def equations(self, discount, decay=0.0, emphatic=False, restart=0.0, limit=0):
        """A, b and the share of visits, by adding up an episode step by step."""
        ahead = self.under(self.target, ~self.terminal * discount**self.time)
        onward = self.under(self.behaviour, ~self.terminal) * (1 - restart)
        visits, trace, follow_on = self.start, 0 * self.phi, 0.0
        all_visits, all_traces = 0, 0
        is_endless = not (limit or restart or self.terminal.any())
        for _ in range(limit or 3000):
            follow_on = follow_on + visits
            emphasis = decay * visits + (1 - decay) * follow_on if emphatic else visits
            trace = trace + emphasis[:, None] * self.phi
            all_visits = visits + all_visits * (not is_endless)
            all_traces = trace + all_traces * (not is_endless)
            visits, follow_on = visits @ onward, (1 - restart) * follow_on @ ahead
            trace = (1 - restart) * decay * ahead.T @ trace
        z, rewards = all_traces.T / all_visits.sum(), self.under(self.target, self.reward).sum(1)
        return z @ (self.phi - ahead @ self.phi), z @ rewards, all_visits / all_visits.sum()
