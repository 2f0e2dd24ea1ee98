"""A replica has the same bits whatever the threads, lanes, blocks, recording or company."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from following import ragged_model
from running import WAYS, simulation

import fastac
from fastac.engine.commands import start
from fastac.engine.job import Job
from fastac.engine.settings import configure
from fastac.engine.shares import share_out
from fastac.engine.simulation import Failure, Simulation

RUNS = {
    "two states": ("gosavi-1", "bounded", {"preset": "paper"}),
    "ragged": (ragged_model(timed=True), "bounded", {"time_limit": 40}),
    "softmax": (ragged_model(30, 11), "classical", {}),
    "far": ("garnet", "bounded", {"size": 20_000, "record_states": "0,1,2", "per_decade": 2}),
    "lqr": ("lqr", None, {"critic_trace_decay": 0.5, "restart": 0.01}),
    "cartpole": ("cartpole", None, {}),
}
STEPS = 3000


def settings(name, **options):
    model, learner, own = RUNS[name]
    own = own | {"per_decade": None} if "every" in options else own
    return configure(model, learner, **{"steps": STEPS, "seed": 3, "replicas": 19} | own | options)


def assert_same(one, other, replicas):
    _, rows, other_rows = np.intersect1d(one.step, other.step, return_indices=True)
    assert one.step[rows[-1]] == STEPS
    for name in set(one.names) & set(other.names):
        ours, theirs = one[name][rows, :replicas], other[name][other_rows, :replicas]
        assert ours.tobytes() == theirs.tobytes(), name
    assert (one.episode_length[:, :replicas] == other.episode_length[:, :replicas]).all()


@pytest.mark.parametrize("name", RUNS)
def test_lanes_threads_recording_and_other_replicas_change_nothing(name):
    reference = start(settings(name), threads=1, lanes=1)
    assert_same(reference, start(settings(name, every=7), threads=3, lanes=4), 19)
    assert_same(reference, start(settings(name, replicas=50, record="J"), threads=2, lanes=32), 19)
    assert_same(reference, start(settings(name, replicas=1, every=1)), 1)


@pytest.mark.parametrize("name", RUNS)
def test_block_size_changes_nothing(name):
    chosen = settings(name)
    whole, pieces = (Simulation(chosen.task, chosen.learner, 19, 3, 1, 4) for _ in range(2))
    whole.advance(STEPS)
    for until in [0, 1, 2, 1023, 1024, 1025, 2047, 2500, 2501, STEPS]:
        pieces.advance(until)
    assert whole.state.tobytes() == pieces.state.tobytes()


def test_seeds_and_replicas_differ():
    ends = [start(settings("two states", seed=seed), lanes=4).J[-1, :, 0] for seed in (0, 1, 2**70)]
    assert len(np.unique(ends)) == 3 * 19


def test_a_runaway_is_marked_and_leaves_its_neighbours_alone():
    wild = {"actor_step": "0.002+1e306*max(0,min(1,k-2990))", "replicas": 64}
    one, wide = (start(settings("lqr", **wild, every=1), lanes=lanes) for lanes in (1, 16))
    finite = np.isfinite(wide.w[:]).all(axis=2) & np.isfinite(wide.J[:]).all(axis=2)
    assert 0 < (~finite[-1]).sum() < 64
    assert wide.diverged_at.tolist() == np.where(finite[-1], -1, finite.argmin(axis=0)).tolist()
    assert np.isinf(wide.peak_w[-1][~finite[-1]]).all()
    np.testing.assert_array_equal(one.w, wide.w)
    np.testing.assert_array_equal(one.diverged_at, wide.diverged_at)


def test_a_processor_without_vector_or_fma_instructions_gives_the_same_bits():
    script = """import fastac, json
print(json.dumps([fastac.run(m, steps=2000, replicas=8).J[-1].tolist() for m in ("cartpole", "riverswim")]))"""  # noqa: E501
    generic = os.environ | {"NUMBA_CPU_NAME": "generic"}
    output = subprocess.check_output([sys.executable, "-c", script], env=generic)
    here = [fastac.run(m, steps=2000, replicas=8).J[-1].tolist() for m in ("cartpole", "riverswim")]
    assert json.loads(output) == here


@pytest.mark.parametrize("threads", [1, 2, 3, 64])
def test_every_replica_is_in_exactly_one_share(threads):
    for replicas in range(1, 300):
        shares = share_out(replicas, threads, 10**9, 16, None)
        stretches = [stretch for share in shares for stretch in share]
        assert [r for s in stretches for r in range(s.first, s.end)] == list(range(replicas))
        assert len(shares) <= threads and len({s.lanes for s in stretches}) <= 2


def test_left_over_replicas_in_a_narrower_kernel_change_nothing():
    mixed, plain = (settings("two states", replicas=17, steps=10**6) for _ in range(2))
    assert len(Job(mixed, threads=1).simulation.compiled.kernels) == 2
    assert start(mixed, threads=1).H[:].tobytes() == start(plain, lanes=4).H[:].tobytes()


def test_a_schedule_may_leave_its_range_just_after_the_last_step():
    trace = fastac.run("gosavi-1", steps=1000, replicas=1, actor_step="1-k/1000")
    assert trace.complete


class Doomed(fastac.Learner):
    rate: fastac.Formula = fastac.schedule("one that depends on k", default="1/k")
    left = fastac.Array(integer=True)

    def act(self, state, rng):
        return 0

    def update(self, t, rng):
        self.left -= self.rate() == 1 / self.k
        if self.left == 0:
            raise ValueError("no steps are left")


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("steps", [(1500, 1400, 1450), (1500, 2100, 1025), (1100, 1050, 1000)])
def test_the_earliest_failure_of_any_group_is_the_one_that_is_told(way, steps):
    run = simulation("gosavi-1", Doomed, 17, **way)
    run["learner.left"][::8] = steps
    with pytest.raises(Failure) as caught:
        run.advance(STEPS)
    assert caught.value.step == min(steps)
