"""Each way for a process to go wrong gets a message with its cause and the user's line."""

import textwrap

import pytest
from timed_runs import simulate

import fastac
from fastac.models.catalog import find

HEAD = """import numpy as np
import fastac
class M(fastac.EventModel):
    max_processes, max_events = 50, 10**4
    a, b = fastac.Resource(1), fastac.Resource(1)
    box, tank = fastac.Store(int, room=5), fastac.Level(3)
    def start(self, rng):
        self.spawn(self.other)
        self.spawn(self.one)
    def helper(self):
        yield self.timeout(1)
    @fastac.event
    def tick(self, rng):
        self.schedule(self.tick, 1)
    @fastac.process
    def other(self, rng):
        yield self.b.request()
        yield self.timeout(1)
        yield self.a.request()
        self.a.release()
        self.b.release()
    @fastac.process
    def one(self, rng):
        yield self.timeout(0)
"""
KNOT = "yield self.a.request()\nyield self.timeout(2)\nyield self.b.request()"
COMMON = {
    "self.schedule(self.tick, 1)\n" + KNOT: r"deadlock at time \d+: .* in M.o.* line (19|28)\)",
    "yield self.timeout(-0.5)": "self.timeout was given a delay of -0.5; .*HERE",
    "x = np.zeros(3)\nyield self.timeout(1)\nself.tank.put(x[0])": r"line 26\).* x is .*array",
    "x = 2**60 + self.box.count\nyield self.timeout(1)\nself.box.put(x)": r"x is an int above",
    "x = (1,) * 12\nyield self.timeout(1)\nself.box.put(x[0])": r"line 26.*process\(room=",
    "yield": "HERE.*For a delay, yield self.timeout",
}
OTHERS = {
    KNOT: r"deadlock at time 2: .* in M.other \(m.py, line 19\)",
    "self.b.release()": "b is released at time 0 without a request.*HERE",
    "yield self.box.get()": "deadlock at time 1.*meant to run dry.*HERE",
    "yield self.a.request(patience=np.nan)": "patience of nan.*HERE",
    "yield 1.5": "1.5 is no process's ticket.*HERE",
    "self.timeout(1)": "self.timeout waits, so it must come straight after a `yield`.*HERE",
    "self.a.request()": "request waits, so it must.*HERE",
    "yield self.a": "must be a call that waits.*HERE",
    "yield self.a.request()": "ends while it holds a resource.*HERE",
    "while True: self.spawn(self.other)": "50 processes are alive.*raise max_processes.*HERE",
    "while True: self.box.put(1)": "box holds 5 items.*raise its room.*HERE",
    "self.box.put(1.5)": "box was given 1.5 where it keeps a whole number.*HERE",
    "for _ in range(305): self.schedule(self.tick, 9)\nyield self.timeout(1)": "calendar_size",
    "self.box.take()": "box is empty at time 0.*HERE",
    "self.tank.put(2); self.tank.put(2)": "tank has no room for that.*HERE",
    "yield self.tank.get(4)": "asked to move 4.*HERE",
    "self.a.resize(-1)": "a was given a capacity of -1.*HERE",
    "t = self.spawn(self.other)\nself.interrupt(t)": r"no `except fastac.Interrupt`.*line 17",
    "self.interrupt(self.active_process())": "cannot interrupt itself.*HERE",
    "self.interrupt(1, 'stop')": "HERE.*cause must be a number",
    "self.spawn(self.other, 3)": "HERE.*takes 0 between self and rng",
    "self.spawn(self.helper)": "HERE.*takes a method marked @fastac.process",
    "self.spawn(self.other(rng))": r"HERE.*write self.spawn\(self.other\)",
    "yield self.decision()": "needs `states`, `actions` and `observe`",
    "self.helper()": "HERE.*`yield from`",
    "yield self.helper()": "HERE.*`yield from`",
    "yield from self.one(rng)": "HERE.*cannot call itself",
    "yield from self.helper(1)": "HERE.*too many",
    "x = self.now() + (yield self.timeout(1))": "HERE.*a line of its own",
    "yield self.a.request() | self.box.get()": "HERE.*one queue at a time",
    "yield self.a.request() & self.b.request()": "HERE.*one by one",
    "yield self.a.request() | self.timeout(-1)": "given a delay of -1.*HERE",
    "yield self.a.request() | self.b": "HERE.*joins calls that wait",
    "t = self.a.request(); yield self.timeout(1); yield t": "HERE.*very next `yield`",
    "with self.a.request() as t, self.b.request() as u:\n yield u\n yield t": "very next `yield`",
    "with self.a.request() as t:\n while t not in (yield t | self.timeout(1)): pass": "in a loop",
    "with self.a.request() as t:\n if t.triggered: yield t": "line 26.*not asked for until",
    "t = self.a.request(); yield t; print(t)": "HERE.*`t` stands for a wait",
    "f = lambda x: x > 1; yield self.box.get(f)": "HERE.*filter in the `yield` itself",
    "self.box.put(1); self.box.take(lambda x: x > 1)": "box has no such item.*HERE",
    "yield [self.wait_until(lambda: True)][0]": "HERE.*straight after a `yield`",
    "yield self.box.put(1) and self.tank.put(1)": "tank is used after another call.*HERE",
    "yield self.a.request(); yield self.a.release()": "HERE.*Leave out the `yield`",
    "if self.box.count: x = 1\nyield self.timeout(x + 1)": "x is None, or has no value.*line 26",
    "for x in np.ones(2): yield self.timeout(x)": "HERE.*what it loops over.*Keep an index",
    "with self.a.request(): yield self.timeout(1)": r"HERE.*`x.request\(\) as turn`",
    "try: yield self.timeout(1)\nexcept ValueError: pass": "HERE.*only fastac.Interrupt",
    "return 3": "HERE.*nothing takes what a process returns",
    "while True: yield self.timeout(0)": "its time never advances",
}


def fails(body, message, backend, folder):
    (file := folder / "m.py").write_text(HEAD + textwrap.indent(body, " " * 8) + "\n")
    message = message.replace("HERE", r"M.one \(m.py, line 25\)")
    with pytest.raises((fastac.InputError, fastac.RunError), match=message):
        simulate(find(file), 1000, backend=backend)


@pytest.mark.parametrize("body", COMMON | OTHERS)
def test_uncompiled(body, tmp_path):
    fails(body, (COMMON | OTHERS)[body], "python", tmp_path)


@pytest.mark.parametrize("body", COMMON)
def test_compiled(body, tmp_path):
    fails(body, COMMON[body], "cpu", tmp_path)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print(3)", "HERE: it calls print.*Move that to a plain method"),
        ("self.spawn(self.other(rng))", r"HERE.*write self.spawn\(self.other\)"),
    ],
)
def test_what_only_python_can_do(body, message, tmp_path):
    fails(body, message, "cpu", tmp_path)


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("c = fastac.Resource(1.5)", "the capacity of c = 1.5: must be a whole number"),
        ("c = fastac.Store(5)", "the items of c must be int, float, or a typing.NamedTuple"),
        ("c = fastac.Level(2, 3)", "the init of c = 3: must be at most 2"),
        ("c = [fastac.Tally() for _ in range(300)]", "c has 300 parts, and the limit is 256"),
        ("timeout = 3", "M.timeout hides a method"),
        ("@fastac.process\ndef c(self, rng): pass", r"line 25\) has no `yield`"),
    ],
)
def test_a_wrong_declaration(member, message, tmp_path):
    (file := tmp_path / "m.py").write_text(HEAD + textwrap.indent(member, "    ") + "\n")
    with pytest.raises(fastac.InputError, match=message):
        simulate(find(file), 1, backend="python")


@pytest.mark.parametrize("command", [fastac.run, fastac.solve])
def test_a_model_without_decisions_is_sent_to_simulate(command, tmp_path):
    (file := tmp_path / "m.py").write_text(HEAD)
    with pytest.raises(fastac.InputError, match=r"M makes no decisions.*fastac simulate"):
        command(file)
