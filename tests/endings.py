"""Runs whose truth is known, and how often their summaries make each claim.

`python tests/endings.py 50` prints the table of docs/how-to/ending.md.
"""

import sys

import fastac


class Lottery(fastac.Model):
    """An action earns its number, less a cost that has nothing to do with it."""

    states, actions = fastac.Discrete(1), fastac.Box(-10, 10)
    default_discount = 0.9

    law: str = "normal"
    end: float = 0.0
    offer: float = 0.0

    def reset(self, rng):
        return 0

    def step(self, state, action, rng):
        if self.law == "normal":
            cost = 10 * rng.standard_normal()
        elif self.law == "skewed":
            cost = rng.lognormal(0.0, 2.0)
        elif self.law == "rare":
            cost = 2000.0 * (rng.random() < 1e-4)
        else:
            cost = (1 - rng.random()) ** (-1 / 1.5)
        return 0, action - cost, rng.random() < self.end

    @fastac.rule
    def usual(self, state, rng):
        return self.offer


class Line(Lottery):
    """The cost is the length of a queue, which forgets its start only slowly."""

    waiting = fastac.Array()
    load: float = 0.9

    def reset(self, rng):
        self.waiting = 0.0
        return 0

    def step(self, state, action, rng):
        self.waiting = max(self.waiting + (1 if rng.random() * (1 + self.load) > 1 else -1), 0)
        return 0, action - self.waiting, False


class Steady(fastac.Learner):
    """Its policy wanders about 0 if told to, and rises by `slope` in each 10,000 steps."""

    wander: float = 0.0
    slope: float = 0.0
    w = fastac.Array()
    noise = fastac.Array()

    def act(self, state, rng):
        return self.w

    def update(self, t, rng):
        self.noise = 0.99 * self.noise + 0.141 * rng.standard_normal()
        self.w = self.wander * self.noise + self.slope * self.k / 1e4


CRITERIA = {"discounted": {}, "average": {"average": True}, "total": {"discount": 1, "end": 0.05}}
CRITERIA["horizon"] = {"horizon": 12}
CASES = {
    f"{law}, {name}": (Lottery(law=law), options)
    for law in ("normal", "skewed", "rare", "heavy")
    for name, options in CRITERIA.items()
} | {f"queue at {load}": (Line(load=load), {"average": True}) for load in (0.9, 0.99, 1.2)}


def claims(model, options, seed, replicas=8, **more):
    """Those in one summary."""
    steps = max(5000, 20_000 // replicas)
    sizes = {"steps": steps, "replicas": replicas, "seed": seed, "threads": 1}
    trace = fastac.run(model, Steady, play=True, **sizes, **options, **more)
    played = fastac.inspect(trace, short=True).played
    found = {row["claim"] for row in played["yardsticks"]} | {played["progress"]["claim"]}
    found |= {"some worse" for row in played["yardsticks"] if row["worse_replicas"]}
    return found - {None}


if __name__ == "__main__":
    count, wanted = int(sys.argv[1]), sys.argv[2:]
    for number, (name, case) in enumerate(CASES.items()):
        if wanted and not any(word in name for word in wanted):
            continue
        # The learned policies, the rule and the random policy all earn the same.
        seeds = range(number * count, (number + 1) * count)
        steady = sum(bool(claims(*case, seed)) for seed in seeds)
        wandering = sum("improving" in claims(*case, seed, wander=0.5) for seed in seeds)
        print(f"{name}: {steady} with any claim; {wandering} improving as they wander", flush=True)
