"""A slow, plain `neural` for the loop in twins.py, from its manual page. It imports no fastac."""

import copy
import itertools
import math

import numpy as np


class Network:
    """A list of matrices, each with its bias as the last row."""

    def __init__(self, sizes, rng, bins=0):
        shapes = [(n + 1, m) for n, m in itertools.pairwise(sizes)]
        shapes[0] = sizes[0] + bins + 1, sizes[1]
        self.layers = [np.reshape([rng.normal() for _ in range(n * m)], (n, m)) for n, m in shapes]
        for layer, inputs in zip(self.layers[:-1], sizes, strict=False):
            layer[:-1] *= math.sqrt(2 / inputs)
        self.layers[0][sizes[0] : -1] = 0
        self.layers[-1][:-1] *= 0.01
        self.layers[0][-1] *= 0.75
        if sizes[1] >= 4 * sizes[0]:
            self.layers[0] *= 0.05
            for unit in range(sizes[1]):
                kink = 3.4 * unit / (sizes[1] - 1) - 1.7
                self.layers[0][unit % sizes[0], unit] += 1.5 if kink > 0 else -1.5
                self.layers[0][-1, unit] -= 1.5 * abs(kink)
        for layer in self.layers[1:]:
            layer[-1] = 0
        self.means, self.squares, self.updates = [0] * len(shapes), [0] * len(shapes), 0

    def flat(self):
        return np.concatenate([layer.ravel() for layer in self.layers])

    def __call__(self, x):
        self.seen = []
        for layer in self.layers:
            self.seen.append(x)
            totals = x @ layer[:-1] + layer[-1]
            x = np.where(totals > 0, totals, totals / 100)
        return totals

    def climb(self, pull, step, weight_decay):
        """Along the gradient of `pull` times the last outputs."""
        self.updates += 1
        for i in reversed(range(len(self.layers))):
            gradient = np.vstack([self.seen[i].T @ pull, pull.sum(axis=0)])
            pull = pull @ self.layers[i][:-1].T * np.where(self.seen[i] > 0, 1, 0.01)
            self.means[i] = 0.9 * self.means[i] + 0.1 * gradient
            self.squares[i] = 0.999 * self.squares[i] + 0.001 * gradient**2
            size = step * math.sqrt(1 - 0.999**self.updates) / (1 - 0.9**self.updates)
            self.layers[i] *= 1 - step * weight_decay
            self.layers[i] += size * self.means[i] / np.sqrt(self.squares[i] + 1e-16)


def clipped(advantage, ratio):
    return 0 if (ratio > 1.2 if advantage > 0 else ratio < 0.8) else advantage * ratio


class Softmax:
    def __init__(self, available):
        self.available, self.outputs = available, available.shape[1]

    def renew(self, rng):
        self.u = rng.random()

    def adapt(self, choices, share, layers):
        pass

    def chances(self, outputs, state):
        weights = np.exp(outputs - outputs.max()) * self.available[state]
        return weights / weights.sum()

    def draw(self, outputs, state):
        p = self.chances(outputs, state)
        action = int(np.searchsorted(np.cumsum(p), self.u, side="right"))
        return action, (state, action, p[action])

    def pull(self, outputs, choice, advantage, entropy):
        state, action, then = choice
        p = self.chances(outputs, state)
        logs = np.log(np.where(p > 0, p, 1))
        score = np.eye(len(p))[action] - p
        lift = sum(np.eye(len(p))[rare] - p for rare in np.flatnonzero((p > 0) & (p < 1e-4)))
        bonus = 0.01 * lift - p * (logs - p @ logs)
        return clipped(advantage, p[action] / then) * score + entropy * bonus


class Gaussian:
    """For one action within ± `radius`."""

    outputs = 2

    def __init__(self, radius):
        self.radius, self.middle, self.reach = radius, 0.0, 1.0

    def renew(self, rng):
        self.noise = rng.normal()

    def law(self, outputs):
        return self.middle + self.reach * outputs[0], math.exp(np.clip(outputs[1], -3, 0))

    def draw(self, outputs, state):
        mean, sigma = self.law(outputs)
        action = mean + self.reach * sigma * self.noise
        return self.radius * np.clip(action, -1, 1), (
            action,
            math.exp(-(self.noise**2) / 2) / sigma,
        )

    def pull(self, outputs, choice, advantage, entropy):
        mean, sigma = self.law(outputs)
        z = (choice[0] - mean) / sigma / self.reach
        weight = clipped(advantage, math.exp(-z * z / 2) / sigma / choice[1])
        excess = [mean, outputs[1]] - np.clip([mean, outputs[1]], [-1, -3], [1, 0])
        excess[0] /= sigma * self.reach
        return np.array([weight * z / sigma, weight * (z * z - 1) + entropy]) - excess

    def adapt(self, choices, share, layers):
        taken = np.array([action for action, _ in choices])
        middle = self.middle + share * (taken.mean() - self.middle)
        reach = self.reach + share * (min(3 * taken.std(), 1) - self.reach)
        for layer in layers:
            layer[:, 0] *= self.reach / reach
            layer[-1] += (self.middle - middle) / reach, math.log(self.reach / reach)
        self.middle, self.reach = middle, reach


class Neural:
    """`coordinates` gives a state's inputs, and `flags` from those a 1 for each bin that it is in.

    The schedules are constants.
    """

    limit = math.inf
    """The time limit, if it ends a total."""

    def __init__(self, head, coordinates, flags, inputs, least_variance, average, **settings):
        self.head, self.coordinates, self.average = head, coordinates, average
        self.flags, self.inputs, self.least_variance = flags, inputs, least_variance
        vars(self).update(settings)
        self.centre, self.variance, self.scale = np.zeros((3, inputs))
        self.slopes = np.zeros((3, 32, self.width))
        self.rows, self.rounds, self.timed_out = [], 0, 1.0
        self.level = self.spread = self.mean_cost = self.mean_square = 0.0

    w = property(lambda self: self.actor.flat())
    played = property(lambda self: self.average_actor.flat())
    v = property(lambda self: self.critic.flat())

    def start(self, rng):
        hidden = [self.inputs] + [self.width] * self.layers
        self.actor = Network([*hidden, self.head.outputs], rng, len(self.flags([0] * self.inputs)))
        self.critic = Network([*hidden, 1], rng)
        self.average_actor = copy.deepcopy(self.actor)
        self.head.renew(rng)

    def begin(self):
        if self.rows and (self.rows[-1].get("discount") or self.age == self.limit):  # cut short
            self.close()
        self.age = 0

    def seen(self, raw):
        return np.clip((np.array(raw) - self.centre) * self.scale, -10, 10)

    def binned(self, raw):
        return np.append(self.seen(raw), 2 * self.flags(raw))

    def act(self, k, state, rng):
        if rng.random() >= self.persistence or len(self.rows) >= self.rollout / 2:
            self.head.renew(rng)
        action, choice = self.head.draw(self.actor(self.binned(self.coordinates(state))), state)
        ahead = copy.deepcopy(rng)
        bins = [ahead.bits() >> 59 for _ in range(3)]
        self.rows.append({"x": self.coordinates(state), "choice": choice, "bins": bins})
        return action

    def update(self, k, state, action, reward, elapsed, following, discount, rng):
        self.age += 1
        before, after = (1 - self.timed_out * age / self.limit for age in (self.age - 1, self.age))
        discount = discount if self.age < self.limit else 0.0
        if not discount:
            self.timed_out += 0.05 * ((self.age == self.limit) - self.timed_out)
        cost = elapsed if self.average else before - discount * after
        self.rows[-1] |= {"reward": reward, "cost": cost, "discount": discount}
        self.following = following
        if len(self.rows) >= self.rollout - 1:
            self.close()

    def close(self):
        self.rows.append({"x": self.coordinates(self.following)})
        if len(self.rows) >= self.rollout - 1:
            self.learn(self.rows + self.rows[-1:] * (self.rollout - len(self.rows)))
            self.rows = []

    def learn(self, rows):
        self.rounds += 1
        raw, share = np.array([row["x"] for row in rows], float), 1 / self.rounds
        shift = raw.mean(axis=0) - self.centre
        self.centre += share * shift
        self.variance = (1 - share) * (self.variance + share * shift**2) + share * raw.var(axis=0)
        old, self.scale = self.scale, (self.variance + self.least_variance) ** -0.5
        kept = (old > self.scale / 2) & (old < 2 * self.scale)
        for first in (each.layers[0] for each in (self.actor, self.average_actor, self.critic)):
            first[-1] += (kept * old * share * shift) @ first[: self.inputs]
            first[: self.inputs] *= np.where(kept, old / self.scale, 1)[:, None]
        x, stepped = self.seen(raw), np.array(["reward" in row for row in rows])
        advantages, targets = self.judge(rows, x, stepped, share)

        stride = next(n for n in range(int(0.618 * len(x)), len(x)) if math.gcd(n, len(x)) == 1)
        order = np.arange(int(self.passes * len(x))) * stride % len(x)
        for batch in order.reshape(-1, self.batch):
            errors = stepped[batch] * (targets[batch] - self.critic(x[batch])[:, 0])
            self.critic.climb(errors[:, None], self.critic_step, self.weight_decay)
            pull = np.zeros((len(batch), self.head.outputs))
            binned = np.array([*map(self.binned, raw[batch])])
            for i, (j, outputs) in enumerate(zip(batch, self.actor(binned), strict=True)):
                if stepped[j]:
                    pull[i] = self.head.pull(
                        outputs, rows[j]["choice"], advantages[j], self.entropy
                    )
            self.actor.climb(pull, self.actor_step, self.weight_decay)
            for mean, now in zip(self.average_actor.layers, self.actor.layers, strict=True):
                mean += min(self.averaging / self.actor.updates, 1) * (now - mean)
        choices = [row["choice"] for row in rows if "choice" in row]
        lasts = self.actor.layers[-1], self.average_actor.layers[-1]
        self.head.adapt(choices, self.rollout / 5e4, lasts)

    def judge(self, rows, x, stepped, share):
        names = "reward", "cost", "discount"
        reward, cost, discount = (np.array([row.get(name, 0.0) for row in rows]) for name in names)
        self.mean_cost += share * (cost[stepped].mean() - self.mean_cost)
        if self.rounds == 1:
            self.level = reward[stepped].mean() / self.mean_cost
        values = self.spread * self.critic(x)[:, 0]
        errors = stepped * (reward - self.level * cost + discount * np.roll(values, -1) - values)
        self.take_off_luck(rows, self.critic.seen[-1], errors)
        self.level += share * errors[stepped].mean() / self.mean_cost

        def sums(decay):
            weights = [np.cumprod([1, *decay * discount[i:-1]]) for i in range(len(errors))]
            return np.array([each @ errors[i:] for i, each in enumerate(weights)])

        advantages, targets = sums(self.trace_decay), values + sums(self.critic_trace_decay)
        advantages -= advantages[stepped].mean()
        self.mean_square += share * (np.mean(advantages[stepped] ** 2) - self.mean_square)

        shift = share * targets[stepped].mean()
        variance = np.mean((targets[stepped] - shift) ** 2)
        spread = math.sqrt((1 - share) * (self.spread**2 + shift**2) + share * variance)
        if self.rounds > 1:
            self.critic.layers[-1] *= self.spread / spread
            self.critic.layers[-1][-1] -= shift / spread
        self.level, self.spread = self.level + shift * (not self.average), spread
        return advantages / math.sqrt(self.mean_square), (targets - shift) / spread

    def take_off_luck(self, rows, features, errors):
        for chunk in np.arange(len(rows)).reshape(-1, 64)[::-1]:
            centred = self.slopes - self.slopes.mean(axis=1, keepdims=True)
            step = 0.03 / (1 + (features[chunk] ** 2).sum(axis=1).mean())
            for i in (i for i in chunk if "reward" in rows[i]):
                errors[i] -= centred[[0, 1, 2], rows[i]["bins"]].sum(axis=0) @ features[i]
                self.slopes[[0, 1, 2], rows[i]["bins"]] += step * errors[i] * features[i]
