"""More slow, plain learners for the loop in twins.py. Nothing here imports fastac."""

import math

import numpy as np
import twins


class Tabular(twins.Tabular):
    """With a `gain_step` it learns the average reward. With `paced`, a discount, it counts time."""

    def __init__(self, available, gain_step=None, paced=None, warm_up=0, sifting=False, **settings):
        super().__init__(available, **settings)
        self.sifting, self.mean_value, self.kept_share, self.leak = sifting, 0.0, 0.0, 0.0
        self.available, self.gain_step, self.paced = available, gain_step, paced
        self.warm_up, self.seen, self.times, self.rho = warm_up, [], {}, 0.0
        self.pace, self.greedy_discounts = 1.0, []

    def update(self, k, i, a, reward, elapsed, j, discount, rng):
        self.seen.append((reward, elapsed, discount))
        self.times.setdefault((i, a), []).append(elapsed)
        rewards, times, discounts = np.transpose(self.seen)
        if self.paced and self.H[i, a] == self.H[i].max():
            self.greedy_discounts.append(discount)
            self.pace = (1 - np.mean(self.greedy_discounts)) / (1 - self.paced)
        reward -= self.rho * np.mean(self.times[i, a])
        weight = self.weight(self.gain_step(k), i, a, j) if self.sifting else 1
        error = self.learn(k, i, a, reward, j, discount, rng)
        if self.gain_step:
            self.rho += self.gain_step(k) * weight * error / times.mean()
        if k == self.warm_up and discounts.all():
            level = rewards.sum() / (1 - discounts).sum()
            self.J[self.available.any(axis=1)] = self.H[self.available] = level

    def weight(self, step, i, a, j):
        self.mean_value += step * (self.J[i] - self.mean_value)
        kept = self.H[i, a] == self.H[i].max() and self.J[i] >= self.mean_value
        self.kept_share += step * (kept - self.kept_share)
        self.leak += step * ((kept and self.J[j] < self.mean_value) - self.leak)
        return 1 if kept else min(max(1000 * self.leak, 1 - 10 * self.kept_share), 1)

    def counts(self, i, a, critic_moves):
        counts = self.n[i, a], self.m[i], len(self.menu[i])
        self.n[i, a] += 1
        self.m[i] += critic_moves
        return counts


class Bounded(Tabular):
    def learn(self, k, i, a, reward, j, discount, rng):
        greedy = self.H[i, a] == self.H[i].max()
        n, m, choices = self.counts(i, a, greedy)
        target = reward + discount * self.J[j]
        error = target - self.H[i, a]
        self.H[i, a] += self.actor_step(k, n, m, choices) * error
        if greedy:
            self.J[i] += self.critic_step(k, n, m * self.pace, choices) * (target - self.J[i])
        return error


class AverageClassical(Tabular):
    act = twins.Classical.act

    def __init__(self, available, temperature, **settings):
        super().__init__(available, **settings)
        self.temperature = temperature

    def learn(self, k, i, a, reward, j, discount, rng):
        greedy = self.H[i, a] == self.H[i].max()
        counts = k, *self.counts(i, a, greedy)
        error = reward + self.J[j] - self.J[i]
        self.H[i, a] += self.actor_step(*counts) * error
        self.J[i] += greedy * self.critic_step(*counts) * error
        return greedy * error


class QLearning(Tabular):
    def next_value(self, k, i, j, discount, rng):
        return self.H[j].max()

    def learn(self, k, i, a, reward, j, discount, rng):
        following = self.next_value(k, i, j, discount, rng)
        error = reward + (discount * following if discount else 0) - self.H[i, a]
        n, m, choices = self.counts(i, a, True)
        self.H[i, a] += self.actor_step(k, n * self.pace, m, choices) * error
        self.J[i] = self.H[i].max()
        return error


class Sarsa(QLearning):
    def begin(self):
        self.kept = None

    def act(self, k, i, rng):
        return super().act(k, i, rng) if self.kept is None else self.kept

    def next_value(self, k, i, j, discount, rng):
        self.kept = super().act(k, j if discount else i, rng)  # it draws even at the end
        return self.H[j, self.kept]


class Eligibility:
    """Figure 3 with whole-table traces. `actor(w, state, rng)` gives an action and ∇ln π."""

    def __init__(self, actor, w, J, box, actor_step, critic_step, trace_decay, lam=0.0, spread=0):
        self.actor, self.w, self.J, self.box, self.spread = actor, w, J, box, spread
        self.alpha, self.critic_step, self.beta, self.lam = (
            actor_step,
            critic_step,
            trace_decay,
            lam,
        )
        self.mean_square = 0.0

    def start(self, rng):
        if self.spread:
            self.w = self.w + [self.spread * (2 * rng.random() - 1) for _ in self.w]

    def begin(self):
        self.D, self.e = np.zeros_like(self.w), np.zeros_like(self.J)

    def act(self, k, state, rng):
        action, gradient = self.actor(self.w, state, rng)
        self.D = gradient + self.beta * self.D
        return action

    def update(self, k, state, action, reward, elapsed, following, discount, rng):
        error = reward + discount * self.J[self.box(following)] - self.J[self.box(state)]
        self.mean_square += (error**2 - self.mean_square) / min(k, 10_000)
        if error:
            self.w = self.w + self.alpha * error / math.sqrt(self.mean_square) * self.D
        self.e[self.box(state)] += 1
        self.J += self.critic_step * error * self.e
        self.e *= discount * self.lam


def softmax(preferences, rng):
    """An action, and the gradient of its log chance with respect to the preferences."""
    chances = np.exp(preferences - preferences.max())
    chances /= chances.sum()
    action = int(np.searchsorted(np.cumsum(chances), rng.random(), side="right"))
    return action, np.eye(len(chances))[action] - chances


def tabular_softmax(actions):
    def actor(w, state, rng):
        table = w.reshape(-1, actions)
        gradient = np.zeros_like(table)
        action, gradient[state] = softmax(table[state], rng)
        return action, gradient.ravel()

    return actor


def linear_softmax(w, state, rng):
    """For states in [0, 1] x [-2, 2]."""
    x = np.array([2 * state[0] - 1, state[1] / 2, 1])
    action, surprise = softmax(w.reshape(-1, 3) @ x, rng)
    return action, np.outer(surprise, x).ravel()


def tabular_gaussian(w, state, rng):
    """For actions in [0, 4] x [-1, 1], and a floor of 0.1 under σ."""
    table = w.reshape(-1, 2, 2)
    mean, squashed = table[state, :, 0], 1 / (1 + np.exp(-table[state, :, 1]))
    noise = (0.1 + squashed) * [rng.normal(), rng.normal()]
    gradient = np.zeros_like(table)
    gradient[state] = np.column_stack([noise, (noise**2 - (0.1 + squashed) ** 2) * (1 - squashed)])
    return np.clip((mean + noise) * [2, 1] + [2, 0], [0, -1], [4, 1]), gradient.ravel()
