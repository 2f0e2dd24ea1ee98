"""Arrays, entries, functions and summaries as measures, beside NumPy on the whole history."""

import numpy as np
import pytest
from analysed import case_2, paper, run, runaway

import fastac
from fastac import OwnMeasure
from fastac.analysis import summaries
from fastac.analysis.measures import final, measure


def test_an_array_its_entries_and_a_single_number():
    trace = case_2()
    assert np.array_equal(measure(trace, "J[2]")[1], trace.J[:, :, 1])
    assert np.array_equal(final(trace, "H[1, 1]"), trace.H[-1, :, 0, 0])
    assert np.array_equal(final(trace, "learner.H"), np.abs(trace.H[-1]).max(axis=(1, 2)))
    assert np.array_equal(final(trace, "reward"), trace.reward[-1])
    assert np.array_equal(final(trace, "visits"), trace.final("visits").max(axis=(1, 2)))


def test_with_part_of_the_history():
    whole, some, few = paper(), paper(record_states="2"), paper(record_replicas=2)
    for name in ("J[2]", "J"):
        assert np.array_equal(final(some, name), final(whole, name))
        assert np.array_equal(final(few, name), final(whole, name))
    assert measure(few, "J[2]")[1].shape[1] == 2
    for partial in ("area(J[2])", lambda trace: trace.J[:, :, 0]):
        with pytest.raises(fastac.InputError, match="without --record-replicas"):
            final(few, partial)
    with pytest.raises(fastac.InputError, match="no history of loss"):
        final(some, "area(loss)")


def test_area_and_first_step_use_every_row(monkeypatch):
    monkeypatch.setattr(summaries, "PIECE", 999)
    trace = paper(steps=3000, every=2)
    steps, j = trace.step[:], trace.J[:, :, 0]
    trapezoids = (np.diff(steps)[:, None] * (j[1:] + j[:-1]) / 2).sum(axis=0)
    assert final(trace, "area(J[1])") == pytest.approx(trapezoids / 3000)

    level = np.median(j.max(axis=0))
    for wanted, near in {
        f"first_within(J[1], 0.01, {level})": np.abs(j - level) <= 0.01,
        OwnMeasure("J[1]", better="higher").first_within(0, level): j >= level,
    }.items():
        expected = np.where(near.any(axis=0), steps[near.argmax(axis=0)], np.inf)
        assert np.array_equal(final(trace, wanted), expected)
        assert 0 < np.isinf(expected).mean() < 1
    assert np.isfinite(final(trace, "area(reward_rate)")).all()


def test_the_rate_is_the_power_of_the_step():
    trace = case_2()
    powers = np.linspace(-1, 0.5, trace.replicas)
    falling = OwnMeasure(lambda t: 3 + 2.0 * t.step[:][:, None] ** powers)
    assert final(trace, falling.rate(3)) == pytest.approx(powers, abs=1e-9)
    found = fastac.inspect(trace).rate["J_error"]["power"].value
    assert np.median(final(trace, "rate(J_error)")) == pytest.approx(found)
    assert np.array_equal(final(trace, "rate(loss)") == -np.inf, final(trace, "loss") == 0)


def test_a_diverged_replica_is_the_worst_in_either_direction():
    trace = runaway()
    lost = trace.diverged_at >= 0

    def zero(trace):
        return np.zeros((trace.rows, trace.replicas))

    lower, higher = (OwnMeasure(zero, better=way) for way in ("lower", "higher"))
    worst = {lower: np.inf, higher: -np.inf, higher.area(): -np.inf, zero: np.nan, "w": np.inf}
    for wanted, value in (worst | {lower.first_within(1): np.inf}).items():
        np.testing.assert_array_equal(final(trace, wanted)[lost], value)
    assert lost.any()


def test_the_return_is_that_of_the_episodes_that_ended_lately():
    options = {"time_limit": 70, "restart": 0, "steps": 1000, "every": 100, "replicas": 3}
    trace = run("gosavi-1", **options)
    assert final(trace, "episode_return") == pytest.approx(trace.episode_return[7:14].mean(axis=0))
    beyond = run("gosavi-1", keep_episodes=5, **options)
    assert final(beyond, "episode_return") == pytest.approx(
        (trace.reward[10] - trace.reward[5]) / 7
    )


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ("los", 'Did you mean "loss"'),
        ("J[3]", 'no state "3". It has "1", "2"'),
        ("H[1]", r"does not fit H\[state, action\]"),
        ("J[]", "does not fit"),
        ("reward[1]", "a single number"),
        ("visits[1,1]", "--record visits"),
        ("aera(loss)", 'Did you mean "area"'),
        ("first_within(loss)", "must be written as"),
        ("first_within(loss, -1)", "epsilon = -1"),
        ("rate(J[1])", "Give that target"),
        ("area(area(loss))", "no history of area"),
        ("absent.py:f", "No such file"),
        ("absent.py", "say which function"),
        (3, "or a function of the trace"),
        (lambda t: t.J, r"returned the shape \(\d+, \d+, 2\)"),
        (lambda t: None, "returned a NoneType"),
        (lambda t: t.jay, "test_own_measures.py, line .* raised AttributeError"),
        (OwnMeasure("loss", better="higher"), "for loss, lower is better"),
    ],
)
def test_slips_are_named(wanted, cause):
    with pytest.raises(fastac.InputError, match=cause):
        final(case_2(), wanted)
