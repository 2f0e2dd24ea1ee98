"""`backend="cuda"`, on a stand-in that runs the GPU's own code and layout on the CPU."""

import gc
import json
import math
import os
import subprocess

import numpy as np
import pinned
import pytest
from assembling import DATA
from running import applied, simulation
from stand_in import StandIn
from traces import assert_same, command, contents, small

import fastac
from fastac.compiler.cuda import cards, entry, resident
from fastac.engine.simulation import Failure

CARD, GPU = StandIn(), {"backend": "cuda"}
HASHES = json.loads(pinned.FILE.read_text())


@pytest.fixture(autouse=True)
def card(monkeypatch):
    monkeypatch.setattr(cards, "first", lambda: CARD)


@pytest.mark.parametrize(
    "name",
    [
        *("bounded, printed", "sarsa, episodes", "classical, average by default", "large"),
        *("listed traces", "lqr", "cartpole", "admission, heap", "shop", "draws", "optimist"),
        "neural, masked",
    ],
)
def test_it_gives_the_pinned_bits(name):
    assert pinned.hashes(pinned.run(name, threads=1, play=False, **GPU)) == HASHES[name]


@pytest.mark.parametrize("recording", [{"every": 7, "record_replicas": 66}, {"float32": True}])
def test_rows_are_recorded_across_launches_and_blocks_of_the_grid(recording, monkeypatch):
    monkeypatch.setattr(resident, "PIECE", 1)
    options = {"steps": 3 * entry.STEPS, "replicas": 70, "preset": "paper", "play": False}
    on_cpu, on_gpu = (small(**options | recording | way) for way in ({}, GPU))
    assert on_gpu.rows == on_cpu.rows
    assert_same(on_gpu, on_cpu)


def test_a_run_moves_between_the_two(tmp_path):
    small("cartpole", steps=500, out=(path := tmp_path / "a.h5"))
    fastac.resume(path, steps=1500, **GPU)
    fastac.resume(path, steps=2000, threads=1)
    assert_same(fastac.resume(path, steps=3000, **GPU), small("cartpole", steps=3000))


def test_the_mountain_car_for_a_gpu_gives_the_cpus_trace():
    assert_same(*(small(DATA / "gpu_car.py", play=False, **way) for way in (GPU, {})))


def test_evaluate_gives_the_cpus_figures():
    trace = small("gosavi-1")
    on_cpu, on_gpu = (fastac.evaluate(trace, episodes=20, threads=1, **way) for way in ({}, GPU))
    assert str(on_gpu) == str(on_cpu)


@pytest.mark.filterwarnings("ignore::fastac.UnsettledWarning")
def test_processes_give_the_cpus_trace(tmp_path):
    for backend in "cpu", "cuda":
        how = {"threads": 1, "backend": backend, "out": tmp_path / f"{backend}.h5"}
        fastac.simulate(DATA / "call_centre.py", until=500, replicas=3, **how)
    assert_same(*(fastac.open(path) for path in tmp_path.iterdir()))


def test_a_sweep_compiles_once_and_gives_the_cpus_files(tmp_path):
    study = fastac.Study("gosavi-1", steps=500, replicas=3, sweep={"discount": [0.5, 0.6, 0.7]})
    before = len(CARD.codes)
    on_gpu = fastac.sweep(study, tmp_path / "gpu", threads=2, **GPU).files
    assert len(CARD.codes) <= before + 1
    for ours, theirs in zip(on_gpu, fastac.sweep(study, tmp_path / "cpu").files, strict=True):
        assert_same(fastac.open(ours), fastac.open(theirs))


def test_state_stays_on_the_card_and_only_what_is_asked_for_comes_back():
    gc.collect()
    held, run = len(CARD.memory), simulation("gosavi-1", None, 1024, **GPU)
    run.advance(resident.CHECKED_STEPS)
    before = CARD.copied
    run.advance(300)
    assert CARD.copied - before < 100
    run["reward"][:] = 1e9
    run.advance(301)
    assert CARD.copied - before < 2 * 8 * 1024 + 200
    assert run["reward"].min() > 9e8
    del run
    gc.collect()
    assert len(CARD.memory) == held


class Brittle(pinned.Shop):
    def step(self, stock, order, rng):
        if (chance := rng.random()) < 1e-4:
            raise ValueError(f"{chance:.3g} is too small with {stock} in stock")
        return order, chance, False


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (Brittle, {"replicas": 9}, "is too small with"),
        ("gosavi-1", {"actor_step": "0.5+0.6*exp(-(k-777)**2)"}, "at step 777"),
    ],
)
def test_a_failure_is_the_cpus_and_the_steps_before_it_are_kept(model, options, words, tmp_path):
    messages = []
    for backend in "cpu", "cuda":
        with pytest.raises(Failure, match=words) as failure:
            small(model, steps=10**5, out=tmp_path / backend, backend=backend, **options)
        messages.append(str(failure.value))
    assert messages[0] == messages[1]
    assert fastac.open(tmp_path / "cuda").steps_done == failure.value.step - 1
    assert_same(fastac.open(tmp_path / "cuda"), fastac.open(tmp_path / "cpu"))


def test_a_diverged_replica_passes_the_check():
    class Overflowing(pinned.Shop):
        def step(self, stock, order, rng):
            return order, 1.7e308, False

    on_gpu = small(Overflowing, **GPU)
    assert 0 < on_gpu.diverged_at.max() < resident.CHECKED_STEPS
    assert np.array_equal(on_gpu.diverged_at, small(Overflowing).diverged_at)


def test_one_wrong_bit_stops_the_run_and_harms_no_file(tmp_path, monkeypatch):
    class Faulty(StandIn):
        def launch(self, function, blocks, threads, argument):
            words = argument[len(entry.Launch._fields) :]
            words[words.view(float) == 0.8] += 1  # the discount
            super().launch(function, blocks, threads, argument)

    small(out=(path := tmp_path / "a.h5"))
    before, faulty = contents(tmp_path), Faulty()
    monkeypatch.setattr(cards, "first", lambda: faulty)
    with pytest.raises(fastac.RunError, match=r"disagree by step [\d,]+: on the CPU, learner\."):
        fastac.resume(path, steps=2000, **GPU)
    assert contents(tmp_path) == before


def test_too_little_memory(tmp_path, monkeypatch):
    small(out=(path := tmp_path / "a.h5"))
    before = contents(tmp_path)
    monkeypatch.setattr(CARD, "size", 1000)
    with pytest.raises(fastac.InputError, match=r"of the GPU's memory, which has .* --replicas"):
        small(out=path, overwrite=True, **GPU)
    with pytest.raises(fastac.InputError, match="of the GPU's memory"):
        fastac.sweep(fastac.Study("gosavi-1", replicas=3), tmp_path / "study", **GPU)
    assert contents(tmp_path) == before and not (tmp_path / "study").exists()


def test_no_gpu(tmp_path):
    words = command("run", "gosavi-1", "--backend", "cuda", "-o", tmp_path / "a.h5")
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(words, env=hidden, capture_output=True, text=True)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1 and "cuda" in done.stderr
    assert not contents(tmp_path)


def remainder(x, y):
    return np.fmod(x, y) if y < 1 else x % y


def root(x, y):
    return (x if x > 0 or x == 0 or x == -math.inf else 2.0) ** 0.5 + math.log(3)


@pytest.mark.parametrize("function", [remainder, root])
def test_library_maths_whose_bits_are_certain(function):
    edges = [0.0, 5e-324, 1e-310, 0.1, 1.0, 3.0, 2.0**53 + 2, 1e300, 1.7e308, math.inf, math.nan]
    values = [*edges, *np.exp(np.random.default_rng(0).normal(0, 30, 10))]
    x, y = (each.ravel() for each in np.meshgrid(*[np.r_[values, np.negative(values)]] * 2))
    on_cpu, on_gpu = applied(function, x, y, lanes=1), applied(function, x, y, **GPU)
    assert [*map(repr, on_gpu)] == [*map(repr, on_cpu)]


def test_a_whole_power_is_multiplied_out_as_far_as_the_cpu_does():
    def power(x, y):
        return (1.0 + 1e-5 * x) ** y

    x, y = np.array([3, -7, 2]), np.array([5, -300, 65_536])
    assert np.array_equal(applied(power, x, y, **GPU), applied(power, x, y, lanes=1))
    with pytest.raises(Failure, match="a power above 65,536 comes from the C library"):
        applied(power, x, y + 1, **GPU)


def test_other_library_maths_is_refused_with_its_line():
    with pytest.raises(fastac.InputError, match=r"(?s)line 41.*cos comes from.*math\.cos\(3 \*"):
        small(DATA / "mountain_car.py", **GPU)
    with pytest.raises(fastac.InputError, match=r"a float as a power comes .* fastac\.exp"):
        applied(lambda x, y: x**y, np.ones(2), np.ones(2), **GPU)


def test_code_for_numbas_front_end_is_refused_with_its_line():
    def least(x, y):
        return sorted([x, y])[0]

    with pytest.raises(fastac.InputError, match=r"line \d+\): it calls sorted, .* --backend cpu"):
        applied(least, np.ones(2), np.ones(2), **GPU)


def test_an_environment_that_steps_in_python_is_refused():
    gymnasium = pytest.importorskip("gymnasium")

    class Idle(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, 1.0, False, False, {}

    with pytest.raises(fastac.InputError, match="a GPU cannot call an environment's Python"):
        small(Idle(), discount=0.9, **GPU)
