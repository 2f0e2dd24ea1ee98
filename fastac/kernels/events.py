"""The `reset` and `step` of an event-driven model: run its events to the next decision.

Here `self` is the user's model. `models.events` adds to it `_clock`, `_calendar`, a description of
each kind of event, and the initial values of each Array.
"""

import math
from math import inf
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from fastac.kernels import frame
from fastac.kernels.calendar import KIND, KIND_BITS, SERIAL_BITS
from fastac.kernels.distributions import to_integer
from fastac.kernels.group import complain, narrow, widen
from fastac.kernels.lanes import any_lane, floor, from_bits, polynomial, to_bits, where
from fastac.kernels.maths import exp
from fastac.kernels.rule import OPTIONS, Frame, Index, Mask, Real, rule
from fastac.kernels.storage import Storage
from fastac.kernels.vector import F64, I64, broadcast

RUNNING, DECIDING, ENDED = 0, 1, 2
NOTHING, A_FLOAT, AN_INT = 0, 1, 2
"""What data a kind of event takes."""
AS_EVENT, AT_FIRST = " as an event", " at first"
"""After a member's name, these name its description and its initial values."""
_MEAN_DECAY = tuple((-1) ** i / math.factorial(i + 1) for i in range(12))


@rule
def reset(self: Frame, rng: Frame) -> Any:
    """What happens before the first decision earns nothing. If it terminates, begin again."""
    clock, patience = self._clock, events_allowed(self)
    clock.status = ENDED
    while any_lane((clock.status == ENDED) & narrow(self, True)):
        outer = narrow(self, clock.status == ENDED)
        rewind(self)
        self._calendar.clear()
        clock.origin, clock.now, clock.status = 0.0, 0.0, RUNNING
        self.start(rng)
        patience = run_events(self, patience - 100, rng)
        if patience <= 0:
            complain(self, clock.status == ENDED, clock.stillborn, 0.0)
            clock.status = DECIDING
        widen(self, outer)
    return self.observe()


@rule
def step(self: Frame, state: Any, action: Any, rng: Frame) -> tuple[Any, Real, Real, Mask]:
    clock = self._clock
    if any_lane(clock.serial >= clock.rebase_at):
        rebase(self)
    began = clock.now
    clock.reward, clock.worth, clock.status = 0.0, 1.0, RUNNING
    patience = events_allowed(self)
    if patience:
        self.apply(action, rng)
        run_events(self, patience, rng)
    elapsed, ended = clock.now - began, clock.status == ENDED
    clock.stalled = where((elapsed > 0.0) | ended, 0, clock.stalled + 1)
    complain(self, clock.stalled > clock.most_stalled, clock.stopped, now(self))
    complain(self, ~(abs(clock.reward) < inf), clock.bad_reward, clock.reward)
    return self.observe(), clock.reward, elapsed, ended


@rule
def events_allowed(self: Frame) -> int:
    """None once the run has failed: the rest of its block must pass quickly, and is thrown away."""
    return 0 if has_failed(self) else self._clock.max_events


@rule
def run_events(self: Frame, patience: int, rng: Frame) -> int:
    """Until every lane has a decision to make or has ended. Returns what is left of `patience`."""
    clock, began = self._clock, self._clock.now
    while any_lane((clock.status == RUNNING) & narrow(self, True)):
        outer = narrow(self, clock.status == RUNNING)
        due, key, tag = self._calendar.pop()
        patience -= 1
        if patience < 0 or any_lane((due == inf) & narrow(self, True)):
            complain(self, due == inf, clock.empty, now(self))
            complain(self, True, clock.endless, due - began)
            clock.status, patience = DECIDING, -1
        else:
            accrue(clock, self.reward_rate(), due - clock.now)
            clock.now = due
            dispatch(self, key & KIND, tag, rng)
        widen(self, outer)
    return patience


@rule
def accrue(clock: Frame, rate: Real, time: Real) -> None:
    """Add the integral of rate × discount**t. `worth` is discount**(time since the decision)."""
    if clock.discounted:
        x = clock.decay * time
        kept = exp(-x)
        # 1 - kept would cancel when x is small, as it is under a discount near 1.
        mean = where(x < 0.25, polynomial(x, _MEAN_DECAY), (1.0 - kept) / x)
        clock.reward += rate * clock.worth * time * mean
        clock.worth *= kept
    else:
        clock.reward += rate * time


@rule
def rebase(self: Frame) -> None:
    """Move the origin of time up to the present, so that short delays never lose their digits.

    The move has 8 significant bits, so subtracting it is exact, and events stay simultaneous.
    """
    clock = self._clock
    outer = narrow(self, clock.serial >= clock.rebase_at)
    move = from_bits(to_bits(clock.now) & -(1 << 45))
    self._calendar.shift(move)
    clock.now -= move
    clock.origin += move
    clock.rebase_at = clock.serial + clock.rebase_every
    widen(self, outer)


@rule
def schedule(self: Frame, event: Any, delay: Real, data: Real = 0, when: Mask = True) -> Index:
    clock, kind, wanted = self._clock, described(event), when != 0
    complain(self, wanted & ~(delay >= 0.0), kind.bad_delay, delay)
    due = where(wanted, clock.now + delay, inf)
    complain(self, self._calendar.is_full() & (due < inf), kind.overflow, now(self))
    if kind.takes == AN_INT:
        complain(self, wanted & (floor(data) != data), kind.bad_data, data)
    clock.serial += 1
    key = kind.key | ((clock.serial & ((1 << SERIAL_BITS) - 1)) << KIND_BITS)
    return self._calendar.push(due, key, 1.0 * data)


@rule
def cancel(self: Frame, ticket: Index, when: Mask = True) -> Mask:
    return self._calendar.remove(where(when != 0, to_integer(ticket), 0))


@rule
def remaining(self: Frame, ticket: Index) -> Real:
    return self._calendar.due_of(to_integer(ticket)) - self._clock.now


@rule
def now(self: Frame) -> Real:
    return self._clock.origin + self._clock.now


@rule
def earn(self: Frame, amount: Real) -> None:
    clock = self._clock
    clock.reward += amount * clock.worth if clock.discounted else 1.0 * amount


@rule
def decide(self: Frame, when: Mask = True) -> None:
    clock = self._clock
    clock.status = where((when != 0) & (clock.status == RUNNING), DECIDING, clock.status)


@rule
def terminate(self: Frame, when: Mask = True) -> None:
    self._clock.status = where(when != 0, ENDED, self._clock.status)


@rule
def no_rate(self: Frame) -> Real:
    return 0.0


def dispatch(self: Frame, kind: Index, tag: Real, rng: Frame) -> None:
    """Call each handler for the lanes whose event is of its kind."""


@overload(dispatch, jit_options=OPTIONS, strict=False)
def _dispatch(self: Any, kind: Any, tag: Any, rng: Any) -> Any:
    # Indices are checked in every lane, so the idle ones are handed a 0.
    data = ("", "where(mine, tag, 0.0), ", "to_integer(where(mine, tag, 0.0)), ")
    lines = ["def dispatch(self, kind, tag, rng):", "    active = narrow(self, True)"]
    for name in (name for name in self.plan.slots if name + AS_EVENT in self.plan.slots):
        event = self.plan.slots[name + AS_EVENT].detail.slots
        lines += [
            f"    mine = active & (kind == {event['key'].detail & KIND})",
            "    if any_lane(mine):",
            "        narrow(self, mine)",
            f"        self.{name}({data[event['takes'].detail]}rng)",
            "        widen(self, active)",
        ]
    scope = dict(globals())
    exec("\n".join(lines), scope)
    return scope["dispatch"]


@intrinsic
def described(typing: Any, handler: Any) -> Any:
    """From `self.arrival`, a method, to what is known of that kind of event."""
    name = getattr(handler, "member", None)
    if not (name and (slot := handler.frame.plan.slots.get(name + AS_EVENT))):
        return None  # `mistakes` has the words for this

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return frame.Frame(builder, handler.frame, values[0]).inner(name + AS_EVENT).pointer

    return frame.FrameType(slot.detail, handler.frame.lanes)(handler), lower


@intrinsic
def has_failed(typing: Any, owner: Any) -> Any:
    """Whether this thread has noted a fault at this step or an earlier one."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        own = frame.Frame(builder, owner, values[0])
        noted = builder.load(own.read_group("fault", F64))
        return builder.fcmp_ordered("<=", noted, builder.sitofp(own.read_group("k"), F64))

    return types.boolean(owner), lower


@intrinsic
def rewind(typing: Any, owner: Any) -> Any:
    """Give each of the model's Arrays its initial values again."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        for own in frame.Frame(builder, owner, values[0]).walk():
            for name in (name for name in own.plan.slots if name + AT_FIRST in own.plan.slots):
                _copy(Storage(own, name + AT_FIRST), Storage(own, name))
        return context.get_dummy_value()

    return types.none(owner), lower


def _copy(table: Storage, array: Storage) -> None:
    builder = array.builder
    if table.tiny:  # constant indices keep it in registers
        for i in map(I64, range(table.size)):
            array.put(i, broadcast(builder, table.get(i), array.lanes))
        return
    with cgutils.for_range(builder, table.length(0)) as loop:
        array.put(loop.index, broadcast(builder, table.get(loop.index), array.lanes))
