"""A model's own generators, run by Python and SimPy. It shares no code with fastac's processes."""

import functools
import inspect
from math import inf
from types import SimpleNamespace

import numpy as np
import simpy

import fastac


class Turn:
    """A request on a SimPy resource or store, perhaps with a patience."""

    def __init__(self, env, make, patience, resource, gives_item=False):
        self.env, self.make, self.patience = env, make, patience
        self.resource, self.gives_item, self.event = resource, gives_item, None

    def __or__(self, timeout):
        self.patience = timeout.delay
        return self

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if self.event and kind is not GeneratorExit:
            self.resource.release(self.event)

    def wait(self):
        event = self.make()
        try:
            yield event if self.patience == inf else event | self.env.timeout(self.patience)
        except simpy.Interrupt:
            if not event.triggered or event in self.resource.users:
                self.withdraw(event)
            raise
        if not event.triggered:
            self.withdraw(event)
            return None if self.gives_item else Gave()
        self.event = event
        return event.value if self.gives_item else Gave([self])

    def withdraw(self, event):
        event.cancel()
        if isinstance(self.resource, simpy.Resource):
            self.resource.release(event)
        else:  # SimPy would leave those behind it waiting
            side = "_trigger_put" if isinstance(event, simpy.resources.base.Put) else "_trigger_get"
            self.env.timeout(0).callbacks.append(getattr(self.resource, side))


class Gave(list):
    """True if the request is in it."""


class Servers:
    def __init__(self, env, capacity, preemptive):
        kind = simpy.PreemptiveResource if preemptive else simpy.PriorityResource
        self.env, self.real = env, kind(env, capacity)

    count = property(lambda self: self.real.count)
    queue = property(lambda self: len(self.real.queue))

    def request(self, priority=0, patience=inf, preempt=True):
        return Turn(self.env, lambda: self.real.request(priority, preempt), patience, self.real)

    def release(self):
        own = [user for user in self.real.users if user.proc is self.env.active_process]
        self.real.release(own[-1])


class Stock:
    def __init__(self, env, real):
        self.env, self.real = env, real

    count = property(lambda self: len(self.real.items))
    level = property(lambda self: self.real.level)

    def put(self, what, patience=inf):
        if self.real.capacity == inf:  # which need not be yielded
            return self.real.put(what)
        return Turn(self.env, lambda: self.real.put(what), patience, self.real)

    def get(self, *amount, patience=inf):
        return Turn(self.env, lambda: self.real.get(*amount), patience, self.real, not amount)


def converted(env, member):
    match member:
        case tuple():
            return tuple(converted(env, item) for item in member)
        case fastac.Resource():
            return Servers(env, *member.given)
        case fastac.Store():
            return Stock(env, simpy.Store(env, member.given[1]))
        case fastac.Level():
            return Stock(env, simpy.Container(env, *member.given))
        case fastac.Array():
            values = np.full(member.shape, member.initial, int if member.integer else float)
            return values if member.shape else values.item()
    return member


class Twin:
    def __init__(self, model):
        self.env, self.started = simpy.Environment(), [None]
        for name, member in inspect.getmembers(model):
            if inspect.isfunction(member) and name in vars(model):
                setattr(self, name, functools.partial(member, self))
            elif not (name.startswith("_") or callable(member)):
                setattr(self, name, converted(self.env, member))

    def run(self, until):
        self.start(None)
        self.env.run(until)
        return self

    def now(self):
        return self.env.now

    def timeout(self, delay):
        return SimpleNamespace(delay=delay)

    def schedule(self, event, delay):
        self.env.timeout(delay).callbacks.append(lambda _: event(None))

    def spawn(self, process, *arguments):
        self.started.append(self.env.process(self.driven(process(*arguments, None))))
        return len(self.started) - 1

    def is_alive(self, ticket):
        return ticket > 0 and self.started[ticket].is_alive

    def active_process(self):
        return self.started.index(self.env.active_process)

    def interrupt(self, ticket, cause=0):
        if self.is_alive(ticket):
            self.started[ticket].interrupt(cause)

    def driven(self, generator):
        go_on, given = generator.send, None
        while True:
            try:
                wanted = go_on(given)
            except StopIteration:
                return
            try:
                go_on = generator.send
                if isinstance(wanted, Turn):
                    given = yield from wanted.wait()
                elif isinstance(wanted, SimpleNamespace):
                    given = yield self.env.timeout(wanted.delay)
                else:
                    given = yield self.started[wanted] if isinstance(wanted, int) else wanted
            except simpy.Interrupt as interrupt:
                go_on, given = generator.throw, fastac.Interrupt()
                given.preempted = isinstance(interrupt.cause, simpy.resources.resource.Preempted)
                given.cause = interrupt.cause
