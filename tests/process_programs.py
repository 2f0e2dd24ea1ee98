"""Random deterministic models with processes, in which much happens at each whole time."""

import importlib.util
import random

HEAD = """
import itertools
from typing import NamedTuple

import fastac


class Job(NamedTuple):
    number: int
    size: float


class Random(fastac.EventModel):
    max_processes = 300
    desks = (fastac.Resource(1), fastac.Resource(2), fastac.Resource({}, preemptive={}))
    jobs, heap, tank = fastac.Store(Job, 2), fastac.Store(int), fastac.Level(5, 2)
    route = (2, 0, 1)
    log, notes = fastac.Array(dict(note=400, part=4)), fastac.Array(integer=True)
    tickets = fastac.Array(dict(process=8), integer=True)

    def note(self, line, value):
        if self.notes < 400:
            held = sum(5**i * desk.count + 125 * desk.queue for i, desk in enumerate(self.desks))
            state = held + 1e4 * self.jobs.count + 1e5 * self.tank.level + 1e6 * self.heap.count
            self.log[self.notes] = (self.now(), line, value, state)
            self.notes += 1

    def start(self, rng):
        self.schedule(self.tick, 1)
        for i in range(8):
            if i % 2:
                self.tickets[i] = self.spawn(self.odd, i)
            else:
                self.tickets[i] = self.spawn(self.even, i)

    @fastac.event
    def tick(self, rng):
        self.note(0, 0)
        self.heap.put(self.notes)
        self.schedule(self.tick, self.notes % 3)
"""


class Writer:
    def __init__(self, seed):
        self.rng, self.interrupts = random.Random(seed), seed % 2 == 1
        self.lines = HEAD.format(1 + seed // 2 % 2, self.interrupts).splitlines()
        self.function("helper(self, n, x=0.5)", "return n + x", {"return"})
        self.function("child(self, n, rng)", "", {"helper"})
        self.function("odd(self, n, rng)", "", {"helper", "child"})
        self.function("even(self, n, rng)", "", {"helper", "child"})

    def add(self, depth, *lines):
        for line in lines:
            for part in line.splitlines():
                self.lines.append("    " * depth + part.replace("LINE", str(len(self.lines))))

    def function(self, signature, end, may):
        if end:
            self.add(1, f"def {signature}:", "    yield self.timeout(n % 2)")
            self.block(2, 2, may)
            return self.add(2, end)
        self.add(1, "@fastac.process", f"def {signature}:", "    x = 0")
        self.add(2, f"for turn in {'range(3)' if 'child' in may else '[7]'}:", "    try:")
        self.block(4, 3, may | {"loop"})
        self.add(4, "yield self.timeout(1)")
        self.handler(3)

    def handler(self, depth):
        self.add(depth, "except fastac.Interrupt as stop:")
        self.add(depth + 1, "self.note(LINE, -1 if stop.preempted else stop.cause)")

    def number(self, below):
        return self.rng.choice(
            [str(self.rng.randrange(below)), f"n % {below}", f"self.notes % {below}"]
        )

    def block(self, depth, room, may):
        for _ in range(self.rng.randint(1, 2) + (room > 1)):
            kinds = [self.simple] * 2 + [self.holding, self.compound] * (room > 0)
            self.rng.choice(kinds)(depth, room - 1, may)
            self.add(depth, "self.note(LINE, n + x)")

    def simple(self, depth, room, may):
        k, patience = self.number(3), f"patience={self.number(3)}"
        options = [f"yield self.timeout({k})"] * 3 + ["n += 1", "x += 0.25"]
        options += [f"if n % 3 == 1: {word}" for word in ("break", "continue") if "loop" in may]
        options += ["if n % 4 == 1: return 2"] * ("return" in may)
        options += ["x += yield from self.helper(n + 1)"] * ("helper" in may)
        if "child" in may:
            options += ["self.spawn(self.child, n)"]
        if "child" in may and "holds" not in may:
            options += ["yield self.spawn(self.child, n)"]
            options += [f"t = self.spawn(self.child, n); yield self.timeout({k}); yield t"]
        if self.interrupts:
            other = f"t = self.tickets[{self.number(8)}]\nif t != self.active_process(): "
            options += [other + "self.interrupt(t, n)"] * 3
        else:
            options += [
                f"n += bool((yield self.jobs.put(Job(n, x), {patience})))",
                f"job = yield self.jobs.get({patience})\nyield self.timeout({k})\n"
                "if job is not None: x += job.size + job.number",
                f"n += bool((yield self.tank.put(1 + {k}, {patience})))",
                f"n += bool((yield self.tank.get(1 + {k}, {patience})))",
                "n += yield self.heap.get()",
                "self.heap.put(n)",
            ]
        self.add(depth, self.rng.choice(options))

    def holding(self, depth, room, may):
        if "holds" in may:
            return self.simple(depth, room, may)
        desk, claim = f"self.desks[{self.number(3)}]", f"{self.number(3)}, preempt=n % 3 > 0"
        may = may - {"helper"} | {"holds"}
        if self.interrupts or self.rng.random() < 0.5:
            self.add(depth, f"with {desk}.request({claim}) as asked:")
            if self.rng.random() < 0.5:
                self.add(depth + 1, "yield asked")
                return self.block(depth + 1, room, may)
            self.add(depth + 1, f"got = yield asked | self.timeout({self.number(3)})")
            self.add(depth + 1, "if asked in got:")
            return self.block(depth + 2, room, may)
        self.add(depth, f"desk = {desk}", f"if (yield desk.request({claim}, patience=n % 4)):")
        self.block(depth + 1, room, may - {"loop", "return"})
        self.add(depth + 1, "desk.release()")

    def compound(self, depth, room, may):
        i = f"i{depth}"
        loops = [
            f"for {i} in range({self.number(3)}):",
            f"for {i} in range(n % 4, 0, -2):",
            f"for _, {i} in enumerate(reversed(self.route), 1):",
            f"for {i}, _ in zip(itertools.count(n), (n, 2)):",
            f"{i} = 0\nwhile ({i} := {i} + 1) < 3:",
        ]
        head = self.rng.choice([*loops, "if n % 2:", "try:", "try:", "match n % 2:\n    case 0:"])
        self.add(depth, head)
        if head in loops:
            self.add(depth + 1, f"n += {i} % 2")
        self.block(depth + 1 + ("match" in head), room, may | {"loop"} if head in loops else may)
        if head == "try:":
            self.add(depth + 1, "yield self.timeout(1)")
            if is_caught := self.rng.random() < 0.6:
                self.handler(depth)
                self.block(depth + 1, 0, may)
            if not is_caught or self.rng.random() < 0.3:
                self.add(depth, "finally:", "    x += 1")
        elif "match" not in head and self.rng.random() < 0.4:
            self.add(depth, "else:")
            self.block(depth + 1, 0, may)


def written(seed, folder):
    (file := folder / f"random_{seed}.py").write_text("\n".join(Writer(seed).lines) + "\n")
    spec = importlib.util.spec_from_file_location(file.stem, file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.Random
