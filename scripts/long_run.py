"""Checks that take too long for the tests. large-file needs 5 GB in TMPDIR.

python scripts/long_run.py [flat-memory] [large-file] [past-2-32]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import fastac

EDGE, TIME_LIMIT = 2**32, 2**32 + 500


def past_2_32(folder: Path) -> None:
    """One replica goes past 2^32 steps, where a 32-bit count would start again."""
    settings = {"actor_step": "1e5/(1e5+k)", "exploration": 0.3, "restart": 0}
    path, other = folder / "a.h5", folder / "b.h5"
    options = {"replicas": 1, "time_limit": TIME_LIMIT, **settings}
    fastac.run("gosavi-1", steps=EDGE - 1000, out=path, **options)
    shutil.copy(path, other)
    trace = fastac.resume(path, EDGE + 1000)
    for total in (EDGE - 1, EDGE, EDGE + 1, EDGE + 1000):
        in_legs = fastac.resume(other, total)
    assert in_legs.checkpoint([])[1].checksum == trace.checkpoint([])[1].checksum
    assert trace.step[-1] == trace.final("visits").sum() == EDGE + 1000
    assert trace.episodes[-1, 0] == 1 and trace.episode_length[0, 0] == TIME_LIMIT

    # One more step, worked by hand: its step size is that of the true k.
    k, mdp, discount = EDGE + 1001, trace.mdp, trace.settings["discount"]
    visits = trace.final("visits")[0]
    trace = fastac.resume(path, k)
    (state,), (action,) = np.nonzero(trace.final("visits")[0] - visits)
    landed, pair = trace.final("state")[0, 0], state * len(mdp.actions) + action
    outcomes = slice(*mdp.first[pair : pair + 2])
    (reward,) = mdp.reward[outcomes][mdp.next_state[outcomes] == landed]
    before, after = trace.H[-2:, 0, state, action]
    used = (after - before) / (reward + discount * trace.J[-2, 0, landed] - before)
    assert np.isclose(used, 1e5 / (1e5 + k), rtol=1e-6, atol=0), used

    error = np.abs(trace.J[-1, 0] / fastac.solve("gosavi-1").value - 1).max()
    assert error < 0.01
    print(f"{k:,} steps: counts exact, step size {used:.9g}, J within {error:.2%} of the optimum")


def peak_memory(path: Path, *words: str) -> float:
    """In MB, of a `fastac run` in a process of its own."""
    line = [sys.executable, "-m", "fastac", "run", "gosavi-1", "-o", str(path), "--overwrite"]
    run = subprocess.Popen([*line, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(run.pid, 0)
    assert status == 0
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def flat_memory(folder: Path) -> None:
    _, short, long = (  # the first may have to compile
        peak_memory(folder / "a.h5", "--replicas", "1", "--steps", steps)
        for steps in ("10", "1e7", "1e9")
    )
    print(f"Peak memory: {short:.0f} MB for 10^7 steps, {long:.0f} MB for 10^9")
    assert long < 1.1 * short


def large_file(folder: Path) -> None:
    path, words = folder / "a.h5", ("--replicas", "64", "--every", "1", "--steps")
    peak_memory(path, *words, "10")
    peak, size = peak_memory(path, *words, "1e6"), path.stat().st_size
    print(f"Peak memory: {peak:.0f} MB with --every 1 and a file of {size / 1e9:.1f} GB")
    assert peak < 500 and size > 5e9


# A child's peak counts its parent's memory at the fork, so the check that loads Numba comes last.
CHECKS = {"flat-memory": flat_memory, "large-file": large_file, "past-2-32": past_2_32}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    chosen = parser.parse_args().checks or [*CHECKS]
    for name in {*chosen} - CHECKS.keys():
        parser.error(f"there is no check {name}")
    for name in (name for name in CHECKS if name in chosen):
        with tempfile.TemporaryDirectory() as folder:
            CHECKS[name](Path(folder))


if __name__ == "__main__":
    main()
