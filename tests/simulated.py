"""Models and rules for the tests of `simulate` and `watch`."""

import fastac


class Bank(fastac.EventModel):
    servers: int = 2
    service: float = 1.5
    max_processes = 400
    tellers = fastac.Resource(servers)
    wait = fastac.Tally()

    def start(self, rng):
        self.spawn(self.source)

    @fastac.process
    def source(self, rng):
        while True:
            yield self.timeout(rng.exponential(1.0))
            self.spawn(self.customer)

    @fastac.process
    def customer(self, rng):
        arrived = self.now()
        yield self.tellers.request()
        self.wait.add(self.now() - arrived)
        yield self.timeout(rng.exponential(self.service))
        self.tellers.release()


class Gate(fastac.EventModel):
    """M/M/1 at load 1, which may refuse. Each customer pays 4, and costs 1 a unit of time."""

    states, actions = fastac.Discrete(12), fastac.Discrete(["=refuse", "admit"])
    default_average, calendar_size = True, 4
    inside = fastac.TimeAverage()
    arrivals = fastac.Count()
    met = fastac.Tally()

    def start(self, rng):
        self.schedule(self.arrival, rng.exponential(1.0))

    @fastac.event
    def arrival(self, rng):
        self.arrivals.add()
        self.met.add(self.inside.value)
        self.schedule(self.arrival, rng.exponential(1.0))
        self.decide()

    @fastac.event
    def departure(self, rng):
        self.inside.add(-1)
        self.schedule(self.departure, rng.exponential(1.0), when=self.inside.value > 0)

    def observe(self):
        return int(self.inside.value)

    def apply(self, action, rng):
        if action == 1 and self.inside.value < 11:
            self.earn(4)
            self.inside.add(1)
            self.schedule(self.departure, rng.exponential(1.0), when=self.inside.value == 1)

    def reward_rate(self):
        return -self.inside.value

    @fastac.rule
    def below(self, state, rng, limit=5):
        return state < limit

    @staticmethod
    def gain(limit):
        return 4 * limit / (limit + 1) - limit / 2


def by_clock(model, state, rng, opens=0.0, *, limit=2):
    return model.now() >= opens and model.inside.value < limit


class Count(fastac.Model):
    """It counts its steps, pays the action, and ends an episode at `last`."""

    last: int = 10**9
    states = fastac.MultiDiscrete([10**12] * 3)
    actions = fastac.MultiDiscrete([10**6] * 4)
    drawn = fastac.Tally()

    def reset(self, rng):
        return 0, 0, 10**12 - 1

    def step(self, state, action, rng):
        self.drawn.add(rng.random())
        return (state[0] + 1, self.k, state[2]), action[0], state[0] + 1 == self.last


class Echo(fastac.Rule):
    """Its last state's first number, times a factor."""

    factor: int = 1
    before = fastac.Array(integer=True)

    def act(self, model, state, rng):
        action, self.before = self.factor * self.before, state[0]
        return action, 0, 0, 0
