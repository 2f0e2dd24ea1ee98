import fastac


class CallCentre(fastac.EventModel):
    """Calls come at a rate that varies through the day, and callers hang up. Time is in minutes."""

    staff: int = 10
    rates = (0.6, 0.4, 1.5, 2.6, 2.2, 2.8, 1.8, 1.0)  # calls a minute, for three hours each
    agents = fastac.Resource(staff)

    def start(self, rng):
        self.spawn(self.calls)

    @fastac.process
    def calls(self, rng):
        while True:
            yield self.timeout(rng.interarrival(self.rates, self.now(), 180))
            self.spawn(self.caller)

    @fastac.process
    def caller(self, rng):
        if (yield self.agents.request(patience=rng.exponential(3.0))):
            yield self.timeout(rng.lognormal(1.25, 0.5))
            self.agents.release()
