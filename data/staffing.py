from call_centre import CallCentre

import fastac


class Staffing(CallCentre):
    """Every two minutes a manager may call an agent in, or send one home."""

    states = fastac.Box([0, 1, 0], [24, 20, 30], strict=False, names=["hour", "staff", "calls"])
    actions = fastac.Discrete(["send home", "carry on", "call in"])
    default_average = True

    def start(self, rng):
        self.spawn(self.calls)
        self.spawn(self.manager)

    @fastac.process
    def manager(self, rng):
        while True:
            change = (yield self.decision()) - 1
            self.agents.resize(min(max(self.agents.capacity + change, 1), 20))
            self.earn(-10 * (change == 1))
            yield self.timeout(2)

    def observe(self):
        return self.now() / 60 % 24, self.agents.capacity, self.agents.count + self.agents.queue

    def reward_rate(self):
        """An agent costs 1 a minute, until the last call is done. A waiting caller costs 4."""
        return -max(self.agents.capacity, self.agents.count) - 4 * self.agents.queue


def forecast(model, state, rng, margin=1.0, queue=3, idle=4):
    """Staff for the expected load, and react to a long queue or to many idle agents."""
    hour, staff, calls = state
    needed = margin * 4 * model.rates[int(hour / 3)]  # a call takes four minutes
    if staff + 1 <= needed or calls - staff >= queue:
        return 2
    return 0 if staff - 1 >= needed and staff - calls >= idle else 1
