"""An ordinary slip gets a message in the user's words."""

import pytest
from drifting import Queue

import fastac
from fastac import InputError, Study

STUDY = Study("gosavi-1", steps=10, replicas=1)
SLIPS = [
    (lambda t: fastac.evaluate(Queue), "give `policy` too"),
    (lambda t: fastac.evaluate(Queue()), "give `policy` too"),
    (lambda t: fastac.evaluate("own.py:Queue"), "give `policy` too"),
    (lambda t: fastac.evaluate("machine.csv"), "give `policy` too"),
    (lambda t: fastac.evaluate([t, t]), "give one trace"),
    (lambda t: fastac.evaluate(None), "give one trace"),
    (lambda t: fastac.evaluate("."), "is a folder"),
    (lambda t: fastac.evaluate(t, [1, 2]), "its own policies"),
    (lambda t: fastac.evaluate(t, set=3), "must be a dictionary"),
    (lambda t: fastac.evaluate(t, episods=3), 'Did you mean "episodes"'),
    (lambda t: fastac.evaluate(t, progress=True), "must be a function"),
    (lambda t: fastac.evaluate(t, model="gosavi-2"), "is not the model"),
    (lambda t: fastac.evaluate(t, Queue), "under --model"),
    (lambda t: fastac.evaluate(fastac.run(Queue, steps=10), model=""), "Give it again"),
    (lambda t: fastac.evaluate(None, 1), "^this is not a model"),
    (lambda t: fastac.evaluate("gosavi-1", t), "not a policy"),
    (lambda t: fastac.evaluate("gosavi-1", fastac.Bounded), "Bounded is not a rule"),
    (lambda t: fastac.evaluate("gosavi-1", fastac.Bounded()), "an action for each state"),
    (lambda t: fastac.evaluate("gosavi-1", lambda a, b, c, d: 1), "must take .model, state"),
    (lambda t: fastac.evaluate("gosavi-1", lambda s: {}[s]), "KeyError"),
    (lambda t: fastac.evaluate("gosavi-1", 1, learner="sarsa"), "are for a trace"),
    (lambda t: fastac.policy(Queue), "a model, not a trace"),
    (lambda t: fastac.policy([t]), "give one trace"),
    (lambda t: fastac.policy(t).to_csv(None), "must be a path"),
    (lambda t: fastac.compare(Queue), "this is a model"),
    (lambda t: fastac.compare(STUDY), "folder of a finished sweep"),
    (lambda t: fastac.compare("study.toml"), "is a study"),
    (lambda t: fastac.compare(t.J[-1]), "folder of a finished sweep"),
    (lambda t: fastac.compare(t.J), "folder of a finished sweep"),
    (lambda t: fastac.compare({"a": t}), "in a list"),
    (lambda t: fastac.compare(t, against="sarsa"), "must be a dictionary"),
    (lambda t: fastac.compare(t, measure=["loss"]), "one name"),
    (lambda t: fastac.compare(t, out=True), "must be a path"),
    (lambda t: fastac.compare(t).figure(2), "takes one name"),
    (lambda t: fastac.results(None), "folder of a finished sweep"),
    (lambda t: fastac.results(t).to_pandas(["loss"]), "one by one"),
    (lambda t: fastac.sweep({"model": "lqr"}, "out"), "takes a study"),
    (lambda t: fastac.sweep("lqr", "out"), "takes a study"),
    (lambda t: fastac.sweep(STUDY, 3), "must be a path"),
    (lambda t: fastac.sweep(STUDY, "out", scheduler=4), "open Dask Client"),
]


@pytest.mark.parametrize(("slip", "words"), SLIPS)
def test_a_slip_is_named(slip, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=words):
        slip(fastac.run("gosavi-1", steps=10, replicas=1))
    assert not list(tmp_path.iterdir())
