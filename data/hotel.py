import fastac


class Hotel(fastac.Model):
    """Sell 12 rooms in 30 days. The higher the day's price, the fewer guests book."""

    states = fastac.MultiDiscrete([13, 31], names=["rooms", "days"])
    actions = fastac.Discrete(["100", "150", "200", "250"])

    def reset(self, rng):
        return 12, 30

    def step(self, state, action, rng):
        rooms, days = state
        price = 100 + 50 * action
        sold = min(rng.poisson(3 * fastac.exp(-price / 80)), rooms)
        return (rooms - sold, days - 1), price * sold, days == 1

    @fastac.rule
    def one_price(self, state, rng):
        return 1
