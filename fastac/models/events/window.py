"""An EventModel run up to a simulated time, as a Model whose every step is a bounded slice of that.

So the one loop drives it, with its checkpoints and its Ctrl-C. Where the slices end changes no bit.
"""

import dataclasses
from typing import Any

from fastac.language.blame import Fault, Mistake
from fastac.language.compiled import Array, sized
from fastac.language.parameters import parameter, real
from fastac.language.rng import Rng
from fastac.language.spaces import Discrete
from fastac.models.events.clock import DECIDING, ENDED, PAUSED, RUNNING
from fastac.models.events.event_model import EventModel
from fastac.models.events.turns import advance
from fastac.models.ledger import Ledger
from fastac.models.model import Model
from fastac.models.tallies import NOW


class Window(Model):
    """Steps after the end do nothing. Time runs on through the model's episodes.

    As in SimPy, what is due at the very end has not happened yet.
    """

    states, actions, default_average = Discrete(1), Discrete(1), True

    model: EventModel = dataclasses.field(repr=False)
    until: float = parameter(1.0, "the simulated time to run to", real(0))
    warm_up: float = parameter(0.0, "the time at which the statistics are cleared", real(0))

    goal: float = Array()
    """`until`, at first. A driver may move it later between blocks."""
    reached: int = Array(integer=True)
    warm: int = Array(integer=True)
    paid: float = Array()
    """How much of the reward up to the present the steps have returned already."""
    idle: int = Array(integer=True)
    """Events since time last passed."""

    def choose(self, state: Any, rng: Rng) -> Any:
        """The action at a decision. A subclass gives it."""
        raise Mistake("the model asks for decisions, so it needs a rule or a policy")

    def _finish(self, task: Any) -> None:
        self.goal = sized(Window.goal, {}, self.until)
        vars(self.model)["_ledger"] = self.model._ledger or Ledger({}, True)

    def reset(self, rng: Rng) -> int:
        self.model._begin(rng)
        return 0

    def step(self, state: Any, action: Any, rng: Rng) -> tuple[int, float, float, bool]:
        model, clock = self.model, self.model._clock
        ledger: Any = model._ledger
        began, end = ledger.span[NOW], self.goal if self.warm else min(self.warm_up, self.goal)
        events = advance(model, rng, end) + 1
        earned, clock.reward, self.reached = clock.reward - self.paid, 0.0, 0
        self.paid, ended = 0.0, clock.status == ENDED
        if clock.status == PAUSED:  # the clock stays, so that the events after this are the same
            clock.status, ledger.span[NOW] = RUNNING, max(end, began)
            self.paid = model.reward_rate() * (ledger.span[NOW] - ledger.began - clock.time())
            self.reached = end == self.goal
            if not self.warm and end == self.warm_up:
                self.warm = 1
                ledger.clear()
        elif model._decides and clock.status == DECIDING:
            model._carry_out(self.choose(model.observe(), rng), rng)
        elapsed = ledger.span[NOW] - began
        self.idle = 0 if elapsed > 0.0 or self.reached else self.idle + events
        if self.idle > clock.max_events:
            raise Fault(
                f"{clock.who} ran {clock.max_events:,} events at time {model.now():.12g}: its time "
                "never advances"
            )
        return 0, earned + self.paid, elapsed, ended
