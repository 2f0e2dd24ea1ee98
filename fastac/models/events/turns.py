"""An event model's inner loop: its events and its processes, each in its turn."""

from math import inf
from typing import Any

from fastac.kernels.primitives import rarely, where
from fastac.language.blame import Fault
from fastac.language.rng import Rng
from fastac.models.events.calendar import KIND
from fastac.models.events.clock import PAUSED, RUNNING
from fastac.models.events.structures import NOTHING
from fastac.models.tallies import NOW


def rebase(model: Any) -> None:
    if rarely(model._clock.serial >= model._clock.rebase_at):
        model._calendar.shift(model._clock.rebase())


def advance(model: Any, rng: Rng, until: float | None = None) -> int:
    """Up to a decision, or the episode's end. Returns how many events that took.

    With `until`, a time of the model's ledger, it is PAUSED there, and it also returns after every
    few thousand events.
    """
    if until is not None:
        rebase(model)
    clock, scheduler, ledger = model._clock, model._scheduler, model._ledger
    began, events = clock.now, 0
    while clock.status == RUNNING and (until is None or clock.serial < clock.rebase_at):
        due, key, tag = model._calendar.first()
        entry = 0, 0, 0
        if scheduler is not None:
            entry = scheduler.next_entry(where(due == clock.now, key, NOTHING))
            if rarely((due == inf) & (entry[0] == 0)):
                entry = scheduler.stranded()
        if entry[0] == 0:
            if until is not None and not ledger.began + (clock.origin + due) < until:
                clock.status = PAUSED
                break
            if due == inf:
                raise Fault(
                    f"{clock.who} has no event pending at time {model.now():.12g}, and has not "
                    "called self.decide() or self.terminate()"
                )
            model._calendar.drop_first()
            clock.run_to(due, model.reward_rate())
            if ledger is not None:
                ledger.span[NOW] = ledger.began + clock.time()
            for kind in model._kinds:
                if key & KIND == kind.number:
                    kind.handler(model, *([] if kind.takes is None else (kind.takes(tag),)), rng)
            if scheduler is not None:
                entry = scheduler.after_event(key, tag)
        if scheduler is not None and entry[0] != 0:
            scheduler.carry_out(model, entry)
        if (events := events + 1) > clock.max_events:
            raise Fault(
                f"{clock.who} ran {clock.max_events:,} events in {clock.now - began:.12g} units of "
                "time and never reached a decision. Call self.decide() in an event, or raise "
                "max_events"
            )
    return events
