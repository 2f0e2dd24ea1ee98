"""Check `--backend cuda` on a GPU. Each check goes on past a failure, and says what went wrong.

python scripts/gpu_check.py [CHECK ...] [--only WORD]     by default, all but `assemble`

It needs the extra `dev`, no network, and for `speed` JAX with CUDA.
"""

import argparse
import cProfile
import ctypes
import functools
import importlib.metadata
import itertools
import json
import os
import pstats
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "scripts" / "benchmarks")]
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import assembling  # noqa: E402
import numpy as np  # noqa: E402
import pinned  # noqa: E402
from running import applied  # noqa: E402
from stand_in import StandIn  # noqa: E402
from traces import assert_same, command, live, wait_for  # noqa: E402
from workloads import TWO_STATES, Workload  # noqa: E402

import fastac  # noqa: E402
from fastac.compiler.cuda import cards  # noqa: E402
from fastac.kernels.primitives import to_bits  # noqa: E402
from fastac.learners import roster  # noqa: E402
from fastac.models import catalog  # noqa: E402

Cases = Iterator[tuple[str, Callable[[], object]]]
"""Each has a name, and passes unless it raises. What it returns is printed."""
GPU: Any = {"backend": "cuda"}
SPEEDS = {"two-state MDP": TWO_STATES, "LQR": "lqr", "cart-pole": "cartpole"}
ENDLESS = """import fastac
class Endless(fastac.Model):
    states, actions, default_discount = fastac.Discrete(2), fastac.Discrete(2), 0.9
    def reset(self, rng):
        return 0
    def step(self, state, action, rng):
        while self.k > 10**7 and rng.random() < 2:
            pass
        return action, 0.0, False
"""


def same_on_both(function: Any, *arguments: Any, **options: Any) -> None:
    paths = [Path(tempfile.mkdtemp(dir=FOLDER), "run.h5") for _ in range(2)]
    for path, backend in zip(paths, ("cuda", "cpu"), strict=True):
        function(*arguments, **options, backend=backend, out=path)
    assert_same(*map(fastac.open, paths))


def quick() -> Cases:
    """A few small runs. Begin here."""
    run = functools.partial(same_on_both, fastac.run, steps=400, replicas=100, play=False)
    for model in "gosavi-1", "garnet", "cartpole", "admission", pinned.Shop:
        yield getattr(model, "__name__", model), functools.partial(run, model)
    yield "neural", functools.partial(run, "cartpole", "neural", **pinned.SMALL_NETWORK)
    yield "edges", edges


def _at_edges(x: float, y: float) -> float:
    """Where NVIDIA's instructions are not quite LLVM's: the signs of zeros and of NaNs."""
    is_nan = to_bits(abs(x * y)) > 0x7FF0000000000000
    return 1.0 if is_nan else (x * y if x * y < 0.0 else 0.0)


def edges() -> None:
    values = [0.0, -0.0, 5e-324, -1.0, 1e308, -np.inf, np.inf, np.nan, -np.nan]
    x, y = (each.ravel() for each in np.meshgrid(values, values))
    on_gpu, on_cpu = (applied(_at_edges, x, y, **way) for way in (GPU, {"lanes": 1}))
    assert on_gpu.tobytes() == on_cpu.tobytes(), (on_gpu, on_cpu)


def bits() -> Cases:
    """The pinned bits, and the CPU's for each learner, each example, and many replicas."""
    hashes = json.loads(pinned.FILE.read_text())

    def as_pinned(name: str) -> None:
        found = pinned.hashes(pinned.run(name, play=False, **GPU))
        assert not (wrong := [p for p in found if found[p] != hashes[name][p]]), wrong

    def evaluated() -> None:
        trace = fastac.run("cartpole", steps=2000, replicas=500, play=False)
        assert str(fastac.evaluate(trace, **GPU)) == str(fastac.evaluate(trace))

    def swept() -> None:
        study = fastac.Study("lqr", replicas=500, steps=2000, seed=range(8))
        both = (fastac.sweep(study, FOLDER / way, backend=way).files for way in ("cuda", "cpu"))
        for pair in zip(*both, strict=True):
            assert_same(*map(fastac.open, pair))

    for name in hashes.keys() - {"swing", "car"}:  # those call the C library
        yield name, functools.partial(as_pinned, name)
    run = functools.partial(same_on_both, fastac.run, steps=1000, play=False)
    for name in roster.BUILT_IN:
        yield name, functools.partial(run, "garnet", name, replicas=70)
    for name, (function, arguments, options) in assembling.examples().items():
        yield name, functools.partial(same_on_both, function, *arguments, **options)
    yield "many replicas", functools.partial(run, "gosavi-1", replicas=ARGUMENTS.replicas + 1)
    yield from {"evaluate": evaluated, "sweep": swept}.items()


def stopping() -> Cases:
    """Killing and resuming across the two, Ctrl-C, a failure, and a lack of memory."""

    def killed(first: str, second: str) -> str:
        path, steps = FOLDER / f"{first}.h5", 10**7
        words = "--steps", steps, "--replicas", 64, "--threads", 1, "--backend", first
        with live(path, "lqr", *words):
            pass
        done, whole = fastac.open(path).steps_done, fastac.run("lqr", steps=steps, replicas=64)
        assert 0 < done < steps, done
        assert_same(fastac.resume(path, backend=second, play=False), whole)
        return f"killed after a checkpoint at step {done:,}"

    def interrupted(model: object, replicas: int, wait: float, limit: float) -> str:
        path = FOLDER / f"interrupted-{replicas}.h5"
        words = "--steps", "1e12", "--replicas", replicas, "--per-decade", 1, "--backend", "cuda"
        with live(path, model, *words) as process:
            time.sleep(wait)
            process.send_signal(signal.SIGINT)
            began = time.monotonic()
            wait_for(lambda: process.poll() is not None, 30)
            seconds, message = time.monotonic() - began, process.stderr.read()
        assert process.returncode == 130 and seconds < limit, (seconds, message)
        return f"{seconds:.2f} s, with the checkpoint and the exit: {message.splitlines()[-2]}"

    def failed(backend: str, **options: Any) -> str:
        try:
            fastac.run("gosavi-1", backend=backend, **options)
        except (fastac.RunError, fastac.InputError) as error:
            return str(error)
        raise AssertionError("it did not fail")

    def same_failure() -> None:
        options = {"actor_step": "0.5+0.6*exp(-(k-777)**2)", "replicas": 1000}
        assert (found := failed("cuda", **options)) == failed("cpu", **options), found

    def crowded() -> str:
        address = (card := cards.first()).allocate(card.room() - 2**28)
        try:
            found = failed("cuda", steps=10, replicas=10**6)
        finally:
            card.free(address)
        assert "GPU's memory" in found, found
        return found

    (FOLDER / "endless.py").write_text(ENDLESS)
    yield "GPU to CPU", lambda: killed("cuda", "cpu")
    yield "CPU to GPU", lambda: killed("cpu", "cuda")
    yield "Ctrl-C", lambda: interrupted("gosavi-1", ARGUMENTS.replicas, 2, 1)
    yield from {"failure": same_failure, "memory": crowded}.items()
    yield "endless loop", lambda: interrupted(FOLDER / "endless.py", 1, 10, 6)


def under(tool: str, options: list[str], program: list[str]) -> str:
    """One of NVIDIA's tools, from the PATH, the toolkit or a wheel."""
    files = (file for each in importlib.metadata.distributions() for file in each.files or ())
    found = shutil.which(tool) or shutil.which(tool, path="/usr/local/cuda/bin")
    found = found or next((file.locate() for file in files if file.name == tool), None)
    assert found, f"{tool} is not installed"
    done = subprocess.run([found, *options, *program], capture_output=True, text=True, timeout=480)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def sanitizer() -> Cases:
    """`quick` under compute-sanitizer, which the package nvidia-cuda-sanitizer-api has."""
    # `wait` expects cuStreamQuery's error, and any other stops the run by itself.
    options = ["--tool", "memcheck", "--error-exitcode", "1", "--report-api-errors", "no"]
    program = [sys.executable, __file__, "quick"]
    yield "memcheck", lambda: under("compute-sanitizer", options, program).splitlines()[-1]


def rate(make: Callable[[Workload], Any], model: Any, replicas: int) -> tuple[float, Any]:
    """Steps a second of all replicas, in a whole run of some seconds; and that run."""
    steps = 64
    while True:
        job = make(Workload(model, replicas, steps))
        began = time.perf_counter()
        job()
        if (seconds := time.perf_counter() - began) > ARGUMENTS.seconds:
            return replicas * steps / seconds, job
        steps = int(steps * min(2 * ARGUMENTS.seconds / seconds, 64))


def ours(**way: Any) -> Callable[[Workload], Any]:
    return lambda work: work.ours(keep_episodes=0, play=False, per_decade=1, **way)


class Counting(StandIn):
    """It counts the float64 instructions that it carries out, comparisons included."""

    def prepared(self, code: str, machine: Any) -> Any:
        names = itertools.count()
        counted = re.sub(
            r"(?m)^.* = (f(add|sub|mul|div|cmp)|.*@llvm\.(fma|sqrt)\.).*",
            lambda line: f"{line[0]}\n%op{next(names)} = atomicrmw add ptr @ops, i64 1 monotonic",
            str(super().prepared(code, machine)),
        )
        return super().prepared(counted + "@ops = global i64 0", machine)


def peak_share(model: Any, steps_a_second: float) -> str:
    """A division is counted as one instruction, so this is a lower bound."""
    with mock.patch.object(cards, "first", lambda counting=Counting(): counting):  # noqa: B008
        ours(**GPU)(Workload(model, 64, 20_000))()
        address = cards.first().engines[-1].get_global_value_address("ops")
        each = ctypes.c_int64.from_address(address).value / (64 * 20_000)
    from cuda.bindings import driver

    def asked(name: str) -> int:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return driver.cuDeviceGetAttribute(attribute, 0)[1]

    units = asked("MULTIPROCESSOR_COUNT") * 128 / asked("SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO")
    share = each * steps_a_second / (units * 1e3 * asked("CLOCK_RATE"))
    return f"{each:.0f} float64 instructions a step: {share:.1%} of the peak of {units:.0f} units"


def speed() -> Cases:
    """Whole runs: 50 times one core, and twice the best of four ways to set JAX up."""
    gpu = functools.cache(lambda name: rate(ours(**GPU), SPEEDS[name], ARGUMENTS.replicas))

    def beside(name: str, other: float, least: float) -> str:
        words = f"{gpu(name)[0]:.3g} steps a second, {gpu(name)[0] / other:.1f} times {other:.3g}"
        assert gpu(name)[0] >= least * other, words
        return words

    def core(name: str) -> str:
        return beside(name, rate(ours(), SPEEDS[name], 1024)[0], 50)

    def peer(name: str) -> str:
        import jax

        assert jax.default_backend() == "gpu", "JAX has no GPU"
        rates = {}
        for generator, unroll in itertools.product(("threefry2x32", "unsafe_rbg"), (1, 8)):
            scan = functools.partial(jax.lax.scan, unroll=unroll)
            with jax.default_prng_impl(generator), mock.patch.object(jax.lax, "scan", scan):
                rates[generator, unroll] = rate(Workload.jax, SPEEDS[name], ARGUMENTS.replicas)[0]
        return f"{beside(name, max(rates.values()), 2)}, with {max(rates, key=rates.__getitem__)}"

    def where(name: str) -> str:
        job = gpu(name)[1]
        with cProfile.Profile() as profiler:
            job()
        found = pstats.Stats(profiler).get_stats_profile()
        most = sorted(found.func_profiles.items(), key=lambda pair: -pair[1].tottime)[:5]
        times = ", ".join(
            f"{function} {each.tottime / found.total_tt:.0%}" for function, each in most
        )
        return f"{peak_share(SPEEDS[name], gpu(name)[0])}. Sleep is the card's time: {times}"

    for check, name in itertools.product((core, where, peer), SPEEDS):
        yield f"{name}, {check.__name__}", functools.partial(check, name)


def profile() -> Cases:
    """Nsight Compute on one launch. It needs leave to read the card's counters."""
    sections = ("SpeedOfLight", "ComputeWorkloadAnalysis", "Occupancy")
    options = ["-k", "advance", "-s", "16", "-c", "1", *(f"--section={x}" for x in sections)]
    words = "--steps", "1e5", "--replicas", ARGUMENTS.replicas, "--per-decade", 0.2, "--no-play"
    for model in "gosavi-1", "lqr", "cartpole":
        output = "--set", "keep_episodes=0", "--backend", "cuda", "-o", FOLDER / f"ncu-{model}.h5"
        yield (
            model,
            functools.partial(under, "ncu", options, command("run", model, *words, *output)),
        )


def assemble() -> Cases:
    """Every built-in pair, through ptxas. It needs no GPU."""

    def pair(model: str, learner: str) -> object:
        try:
            fastac.sweep(fastac.Study(model, learner, discount=0.9), dry_run=True)
        except fastac.InputError:
            return "no pair on any back end"
        return assembling.assembled(assembling.code_of(fastac.run, model, learner, discount=0.9))

    for model, learner in itertools.product(catalog.BUILT_IN, roster.BUILT_IN):
        yield f"{model}, {learner}", functools.partial(pair, model, learner)


def main() -> int:
    failed = []
    for check in ARGUMENTS.checks or [*CHECKS][:-1]:
        for name, case in CHECKS[check]():
            if ARGUMENTS.only in name:
                began, verdict = time.monotonic(), "ok"
                try:
                    found = case() or ""
                except Exception:
                    failed.append(f"{check}: {name}")
                    verdict, found = "FAILED", "\n" + traceback.format_exc(-4)
                print(
                    verdict,
                    f"{check}: {name} ({time.monotonic() - began:.0f} s)",
                    found,
                    flush=True,
                )
    print(f"{len(failed)} failed.", *failed, sep="\n")
    return bool(failed)


CHECKS = {f.__name__: f for f in (quick, speed, bits, stopping, sanitizer, profile, assemble)}

if __name__ == "__main__":
    listed = "\n".join(f"  {name:10} {check.__doc__}" for name, check in CHECKS.items())
    parser = argparse.ArgumentParser(usage=f"{__doc__}\n{listed}".replace("%", "%%"))
    parser.add_argument("checks", nargs="*", metavar="CHECK")
    parser.add_argument(
        "--only", default="", metavar="WORD", help="the cases with this in their name"
    )
    parser.add_argument("--replicas", type=int, default=2**17)
    parser.add_argument("--seconds", type=float, default=3, help="the shortest run that is timed")
    ARGUMENTS = parser.parse_args()
    if not {*ARGUMENTS.checks} <= CHECKS.keys():
        parser.error(f"the checks are {', '.join(CHECKS)}")
    warnings.simplefilter("ignore", fastac.UnsettledWarning)
    with tempfile.TemporaryDirectory() as folder:
        FOLDER = Path(folder)
        sys.exit(main())
