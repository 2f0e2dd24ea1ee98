"""Slow, plain versions of the loop, the learners and the models. Nothing here imports fastac.

They draw the same random numbers in the same order as the kernels, so the two can be compared
step for step.
"""

import math

import numpy as np

MASK = 2**64 - 1


def splitmix(key, steps):
    x = (key + steps * 0x9E3779B97F4A7C15) & MASK
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


class Random:
    """NumPy's SFC64, seeded as docs/architecture.md says."""

    def __init__(self, seed, replica):
        words = []
        for key in np.random.SeedSequence(seed).generate_state(3, np.uint64).tolist():
            words.append(splitmix(key, replica))
        self.source, self.spare = np.random.SFC64(), None
        self.source.state |= {"state": {"state": np.array([*words, 1], np.uint64)}}

    def bits(self):
        return int(self.source.random_raw())

    def random(self):
        return fraction(self.bits())

    def normal(self):
        if self.spare is not None:
            value, self.spare = self.spare, None
            return value
        radius, angle = math.sqrt(-2 * math.log(1 - self.random())), 2 * math.pi * self.random()
        self.spare = radius * math.sin(angle)
        return radius * math.cos(angle)


def fraction(word):
    return ((word & MASK) >> 12) / 2**52


def run(model, learner, rng, steps, discount, restart=0.0, time_limit=0, revisit=None):
    """Yield the learner and the lengths of the ended episodes, at step 0 and after each step."""

    def begin(k):
        length = math.inf
        if restart:
            u = fraction(splitmix(k, 1)) if revisit else rng.random()
            length = math.floor(math.log(1 - u) / math.log1p(-restart)) + 1
        place = rng.random() / revisit * len(met) if revisit else math.inf
        state, age = [*met.items()][int(place)] if place < len(met) else (model.reset(rng), 0)
        learner.begin()
        return state, age, min(age + length, time_limit or math.inf)

    met = {}
    learner.start(rng)
    (state, age, length), lengths = begin(0), []
    yield learner, lengths
    for k in range(1, steps + 1):
        action = learner.act(k, state, rng)
        following, reward, elapsed, terminated = model.step(state, action, rng)
        factor = 0.0 if terminated else discount**elapsed
        learner.update(k, state, action, reward, elapsed, following, factor, rng)
        if revisit:
            met[state] = min(met.get(state, age), age) if time_limit else 0
        state, age = following, age + 1
        if terminated or age >= length:
            lengths.append(age)
            state, age, length = begin(k)
        yield learner, lengths


class Finite:
    """`cells[state, action]` and `starts` are lists of (chance, one outcome, the other)."""

    def __init__(self, cells, starts):
        self.cells, self.starts = cells, starts

    @staticmethod
    def draw(cells, rng):
        rest, index = math.modf(rng.random() * len(cells))
        chance, one, other = cells[int(index)]
        return one if rest < chance else other

    def reset(self, rng):
        return self.draw(self.starts, rng)[0]

    def step(self, state, action, rng):
        return self.draw(self.cells[state, action], rng)


def clip(x, limit):
    return max(-limit, min(limit, x))


class LQR:
    def reset(self, rng):
        return [0.0]

    def step(self, state, action, rng):
        x, a = state[0], clip(action, 4)
        return [clip(x + a + 0.5 * rng.normal(), 4)], -(x**2) - a**2, 1, False


class CartPole:
    def reset(self, rng):
        return [0.0, 0.0, 0.0, 0.0]

    def step(self, state, action, rng):
        x, speed, angle, spin = state
        big, small, half, force = 1.0, 0.1, 0.5, clip(action, 20)
        sin, cos, friction = math.sin(angle), math.cos(angle), 0.0005 * np.sign(speed)
        angular = (
            9.8 * sin
            + cos * (-force - small * half * spin**2 * sin + friction) / (big + small)
            - 0.000002 * spin / (small * half)
        ) / (half * (4 / 3 - small * cos**2 / (big + small)))
        linear = (force + small * half * (spin**2 * sin - angular * cos) - friction) / (big + small)
        new = [x + 0.02 * speed, speed + 0.02 * linear, angle + 0.02 * spin, spin + 0.02 * angular]
        failed = abs(new[0]) > 2.4 or abs(new[2]) > math.radians(12)
        return new, -1.0 if failed else 0.0, 1, failed


class Tabular:
    """Schedules are functions of (k, n, m, A)."""

    def __init__(self, available, actor_step, critic_step, exploration, initial=0.0):
        self.actor_step, self.critic_step, self.exploration = actor_step, critic_step, exploration
        self.menu = [np.flatnonzero(row).tolist() for row in available]
        self.J = np.where(available.any(axis=1), initial, 0.0)
        self.H = np.where(available, initial, -np.inf)
        self.n, self.m = np.zeros(available.shape), np.zeros(len(available))

    def start(self, rng):
        pass

    def begin(self):
        pass

    def step_sizes(self, k, i, a, critic_moves):
        counts = k, self.n[i, a], self.m[i], len(self.menu[i])
        self.n[i, a] += 1
        self.m[i] += critic_moves
        return self.actor_step(*counts), self.critic_step(*counts)

    def act(self, k, i, rng):
        menu, word = self.menu[i], rng.bits()
        best = [a for a in menu if self.H[i, a] == self.H[i].max()]
        greedy = best[int(fraction(word) * len(best))]
        if rng.random() < self.exploration(k, 0, self.m[i], len(menu)) and len(menu) > 1:
            others = [menu[-1] if a == greedy else a for a in menu[:-1]]
            return others[int(fraction(word << 32) * len(others))]
        return greedy


class Bounded(Tabular):
    def update(self, k, i, a, reward, elapsed, j, discount, rng):
        greedy = self.H[i, a] == self.H[i].max()
        alpha, beta = self.step_sizes(k, i, a, greedy)
        target = reward + discount * self.J[j]
        self.H[i, a] += alpha * (target - self.H[i, a])
        if greedy:
            self.J[i] = (1 - beta) * self.J[i] + beta * target


class Classical(Tabular):
    def __init__(self, available, temperature, limit=math.inf, **settings):
        super().__init__(available, **settings)
        self.H[available] = 0.0
        self.temperature, self.limit, self.clipped = temperature, limit, 0

    def act(self, k, i, rng):
        menu, u = self.menu[i], rng.random()
        counts = k, 0, self.m[i], len(menu)
        if rng.random() < self.exploration(*counts):
            return menu[int(u * len(menu))]
        weights = np.exp((self.H[i] - self.H[i].max()) / self.temperature(*counts))
        return int(np.searchsorted(np.cumsum(weights), u * weights.sum(), side="right"))

    def update(self, k, i, a, reward, elapsed, j, discount, rng):
        alpha, beta = self.step_sizes(k, i, a, True)
        target = reward + discount * self.J[j]
        h = self.H[i, a] + alpha * (target - self.J[i])
        self.clipped += abs(h) > self.limit
        self.H[i, a] = clip(h, self.limit)
        self.J[i] = (1 - beta) * self.J[i] + beta * target


class Eligibility:
    """Kimura and Kobayashi's Figure 3. The state's box is ± `extent`."""

    def __init__(self, extent, boxes, actor_step, critic_step, trace_decay, **options):
        self.extent, self.boxes = np.array(extent), boxes
        self.alpha, self.critic_step, self.beta = actor_step, critic_step, trace_decay
        self.scale = options.get("scale", 1.0)
        self.eligibility_scale = options.get("eligibility_scale", self.scale)
        self.floor, self.lam = options.get("floor", 0.0), options.get("lam", 0.0)
        self.centre, self.spread = options.get("initial", 0.0), options.get("spread", 0.0)
        self.J = np.zeros(max(boxes, 1) ** len(extent))

    def start(self, rng):
        draws = np.array([rng.random() for _ in range(len(self.extent) + 1)])
        self.w = self.centre + np.asarray(self.spread) * (2 * draws - 1)

    def begin(self):
        self.D, self.e = np.zeros_like(self.w), np.zeros_like(self.J)

    def box(self, state):
        across = max(self.boxes, 1)
        along = np.floor((np.array(state) / self.extent + 1) / 2 * across).clip(0, across - 1)
        return np.ravel_multi_index(along.astype(int), [across] * len(state))

    def act(self, k, state, rng):
        x = np.array(state)
        mean, sigma = self.w[:-1] @ (x * self.scale), self.floor + 1 / (1 + math.exp(-self.w[-1]))
        a = mean + sigma * rng.normal()
        last = ((a - mean) ** 2 - sigma**2) * (1 + self.floor - sigma)
        self.D = np.append((a - mean) * x * self.eligibility_scale, last) + self.beta * self.D
        return a

    def update(self, k, state, action, reward, elapsed, following, discount, rng):
        error = reward + discount * self.J[self.box(following)] - self.J[self.box(state)]
        self.w = self.w + self.alpha * error * self.D
        if self.boxes:
            self.e[self.box(state)] += 1
            self.J += self.critic_step * error * self.e
            self.e *= discount * self.lam
