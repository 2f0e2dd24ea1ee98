from call_centre import CallCentre

import fastac


class Sales(CallCentre):
    """A short-staffed sales line. A caller's history says what the call is worth, and a call can be
    sent to voicemail, which keeps an agent free for a better one."""

    staff = 4
    states = fastac.Box([0, 0, 0], [24, 12, 40], strict=False, names=["hour", "calls", "worth"])
    actions = fastac.Discrete(["voicemail", "answer"])
    default_average = True
    ringing = fastac.Array()  # what the newest call is worth

    @fastac.process
    def caller(self, rng):
        patience, length = rng.exponential(3.0), rng.lognormal(1.25, 0.5)
        self.ringing = worth = rng.exponential(10.0)
        if (yield self.decision()) == 0:
            return
        if (yield self.agents.request(patience=patience)):
            self.earn(worth)
            yield self.timeout(length)
            self.agents.release()

    def observe(self):
        return self.now() / 60 % 24, self.agents.count + self.agents.queue, self.ringing


def rising_bar(model, state, rng, free=0.0, slope=2.0):
    """The more calls are in hand, the more the next one has to be worth."""
    _, calls, worth = state
    return worth >= slope * (calls - free)
