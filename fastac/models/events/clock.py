"""An event model's time, and the reward that it has earned since the last decision."""

from fastac.kernels import discounting
from fastac.kernels.primitives import from_bits, to_bits
from fastac.language.compiled import Array, Sealed
from fastac.models.events.calendar import KIND_BITS, SERIAL

RUNNING, DECIDING, ENDED, PAUSED = range(4)


class Clock(Sealed):
    origin: float = Array()
    now: float = Array()
    """Counted from the origin, as the calendar's times are."""
    reward: float = Array()
    worth: float = Array()
    """discount ** (the time since the decision)."""
    status: int = Array(integer=True)
    serial: int = Array(integer=True)
    """How many events have been scheduled."""
    rebase_at: int = Array(integer=True)
    stalled: int = Array(integer=True)
    """How many decisions in a row have taken no time."""

    def __init__(self, discount: float, size: int, max_events: int, who: str) -> None:
        self.discounted, self.decay = discount < 1, discounting.decay_rate(discount)
        self.size, self.max_events, self.who = size, max_events, who
        self.most_stalled, self.rebase_every = max(10**5, 4 * size), max(4096, 4 * size)

    def time(self) -> float:
        """Since the episode began."""
        return self.origin + self.now

    def key(self, rest: int) -> int:
        """For the next event, with these bits for its priority and its kind."""
        self.serial += 1
        return rest | ((self.serial & SERIAL) << KIND_BITS)

    def earn(self, amount: float) -> None:
        self.reward += amount * self.worth if self.discounted else 1.0 * amount

    def run_to(self, due: float, rate: float) -> None:
        """Earning the integral of rate × discount**t on the way."""
        time, self.now = due - self.now, due
        if self.discounted:
            kept, mean = discounting.over(self.decay, time)
            self.reward += rate * self.worth * time * mean
            self.worth *= kept
        else:
            self.reward += rate * time

    def rebase(self) -> float:
        """Move the origin up to the present, so that short delays never lose their digits.

        Returns the move. It has 8 significant bits, so subtracting it is exact, and events stay
        simultaneous.
        """
        move = from_bits(to_bits(self.now) & -(1 << 45))
        self.now -= move
        self.origin += move
        self.rebase_at = self.serial + self.rebase_every
        return move
