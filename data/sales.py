from call_centre import CallCentre

import fastac


class Sales(CallCentre):
    """A short-staffed sales line. A caller's history says what the call is worth, and a call can be
    sent to voicemail, which keeps an agent free for a better one."""

    staff = 6
    states = fastac.Box([0, 0, 0], [24, 12, 40], strict=False, names=["hour", "calls", "worth"])
    actions = fastac.Discrete(["voicemail", "answer"])
    default_average = True
    worth = fastac.Array()

    @fastac.process
    def caller(self, rng):
        patience, length = rng.exponential(3.0), rng.lognormal(1.25, 0.5)
        self.worth = worth = rng.exponential(10.0)
        if (yield self.decision()) == 0:
            return
        if (yield self.agents.request(patience=patience)):
            self.earn(worth)
            yield self.timeout(length)
            self.agents.release()

    def observe(self):
        return self.now() / 60 % 24, self.agents.count + self.agents.queue, self.worth


def reserve(model, state, rng, free=2, price=5.0, slope=2.0):
    """Answer anyone while enough agents are free. After that, each call in hand raises the bar."""
    _, calls, worth = state
    beyond = calls + free - model.staff
    return beyond <= 0 or worth >= price + slope * (beyond - 1)
