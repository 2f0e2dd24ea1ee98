"""Linear learners as the book has them, for the loop in twins.py. Nothing here imports fastac."""

import numpy as np
import twins


class TD:
    def __init__(self, phi, target, behaviour, step, lam=0.0, second_step=0.0):
        self.phi, self.target, self.behaviour = phi, target, behaviour
        self.alpha, self.lam, self.beta = step, lam, second_step
        self.v, self.w = np.full(phi.shape[1], 0.5), np.zeros(phi.shape[1])

    def start(self, rng):
        pass

    def begin(self):
        self.e, self.F, self.gamma, self.rho = np.zeros(len(self.v)), 0.0, 0.0, 0.0

    def act(self, k, i, rng):
        return int(np.searchsorted(np.cumsum(self.behaviour[i]), rng.random(), side="right"))

    def update(self, k, i, a, reward, elapsed, j, discount, rng):
        x, y, rho = self.phi[i], self.phi[j], self.target[i, a] / self.behaviour[i, a]
        self.learn(x, y, rho, reward + discount * self.v @ y - self.v @ x, discount)
        self.gamma, self.rho = discount, rho

    def learn(self, x, y, rho, delta, discount):
        self.e = rho * (self.gamma * self.lam * self.e + x)
        self.v = self.v + self.alpha * delta * self.e


class Emphatic(TD):
    def learn(self, x, y, rho, delta, discount):
        self.F = self.rho * self.gamma * self.F + 1
        M = self.lam + (1 - self.lam) * self.F
        self.e = rho * (self.gamma * self.lam * self.e + M * x)
        self.v = self.v + self.alpha * delta * self.e


class TDC(TD):
    def learn(self, x, y, rho, delta, discount):
        self.v = self.v + self.alpha * rho * (delta * x - discount * y * (x @ self.w))
        self.w = self.w + self.beta * rho * (delta - self.w @ x) * x


class Semigradient:
    """Mixed into a tabular twin, whose choice of actions it keeps. Steps are constants."""

    def __init__(self, phi, available, alpha, beta=0.0, lam=0.0, epsilon=0.3):
        self.phi, self.available, self.alpha, self.beta, self.lam = phi, available, alpha, beta, lam
        self.v, self.w = np.zeros(phi.shape[1]), np.zeros((phi.shape[1], available.shape[1]))
        self.menu = [np.flatnonzero(row).tolist() for row in available]
        self.exploration, self.m = lambda *_: epsilon, np.zeros(len(available))
        self.temperature = lambda *_: 1.0

    @property
    def H(self):
        return np.where(self.available, self.phi @ self.w, -np.inf)


class Bounded(Semigradient, twins.Tabular):
    def update(self, k, i, a, reward, elapsed, j, discount, rng):
        x, H, target = self.phi[i], self.H, reward + discount * self.phi[j] @ self.v
        if H[i, a] == H[i].max():
            self.v = self.v + self.beta * (target - x @ self.v) * x
        self.w[:, a] += self.alpha * (target - H[i, a]) * x


class Classical(Semigradient, twins.Classical):
    def update(self, k, i, a, reward, elapsed, j, discount, rng):
        delta = reward + (discount * self.phi[j] - self.phi[i]) @ self.v
        self.v = self.v + self.beta * delta * self.phi[i]
        self.w[:, a] += self.alpha * delta * self.phi[i]


class QLearning(Semigradient, twins.Tabular):
    def update(self, k, i, a, reward, elapsed, j, discount, rng):
        target = reward + (discount * self.H[j].max() if discount else 0)
        self.w[:, a] += self.alpha * (target - self.H[i, a]) * self.phi[i]


class Sarsa(Semigradient, twins.Tabular):
    def begin(self):
        self.kept, self.e = None, np.zeros_like(self.w)

    def act(self, k, i, rng):
        return super().act(k, i, rng) if self.kept is None else self.kept

    def update(self, k, i, a, reward, elapsed, j, discount, rng):
        self.kept = super().act(k, j if discount else i, rng)
        delta = reward + (discount * self.H[j, self.kept] if discount else 0) - self.H[i, a]
        self.e[:, a] += self.phi[i]
        self.w, self.e = self.w + self.alpha * delta * self.e, discount * self.lam * self.e
