"""What analysis says of `neural`, of fading restarts and of revisits."""

import pytest

import fastac
from fastac.analysis import growth


class Plain(fastac.Model):
    """Once it is learned every value is the same, and the critic's weights multiply."""

    states, actions = fastac.Box(0, 1), fastac.Discrete(2)
    default_discount, reward_bound = 0.9, 1e-3

    def reset(self, rng):
        return 0.5

    def step(self, state, action, rng):
        return rng.random(), 1e-3 * action, False


@pytest.mark.parametrize("kind", growth.GROWING)
def test_a_networks_rescaling_is_no_divergence_whatever_its_shape(kind, monkeypatch):
    classify = growth.classify

    def suspicious(*arguments, **options):
        found = classify(*arguments, **options)
        found.kind[:], found.pace[:] = kind, 1.0
        return found

    trace = fastac.run(Plain, steps=4e5, replicas=1)
    assert trace.final("peak_v") > 30 * trace.peak_v[0]
    monkeypatch.setattr(growth, "classify", suspicious)
    found = fastac.inspect(trace)
    assert (found.verdict, found.diverging) == ("unknown", 0) and "has grown" not in str(found)


def test_every_command_takes_a_networks_traces(tmp_path):
    study = fastac.Study(Plain, steps=1e4, replicas=2, sweep={"entropy": [0, 0.1]})
    path = fastac.sweep(study, tmp_path / "study").files[0]
    assert "frozen policy" in fastac.compare(tmp_path / "study", out=tmp_path / "a.png").text(5)
    assert fastac.export(path, tmp_path / "a.npz").exists()
    axes = fastac.plot(path, tmp_path / "b.png")
    titles = [ax.get_title("left") for ax in axes]
    assert titles[:2] == ["Values of replica 0", "Peaks"]
    assert "Constant: policy = " in axes[0].figure.get_suptitle()  # it has only begun to learn
    assert "random policy" in fastac.report(path, tmp_path / "a.html", model=Plain).read_text()


def test_fading_restarts_are_given_as_they_ended():
    options = {"restart": 0.01, "restart_fading": 1e3, "every": 2e4}
    trace = fastac.run("gosavi-1", steps=2e5, replicas=256, **options)
    found, (before, after) = fastac.inspect(trace), trace.episodes[-2:].mean(axis=1)
    assert found.last_restart == pytest.approx((after - before) / 2e4, rel=0.25)
    assert "a chance that faded to 5e-05" in str(found) and "0.01" not in str(found).split("\n")[2]


def test_episodes_that_begin_late_give_no_length():
    trace = fastac.run("forest", horizon=10, steps=1e4, replicas=2, restart=0, revisit=0.5)
    found = fastac.inspect(trace)
    assert (found.episode_length, found.no_episode_length) == (None, "revisits")
    assert "with 50% of episodes begun at a state met before" in str(found)
