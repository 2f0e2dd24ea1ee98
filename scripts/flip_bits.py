"""Flips one bit of a trace at a time, and counts how reading all of it then ends.

    python scripts/flip_bits.py [COUNT]

Each trial is a forked process, so that a crash or a hang inside HDF5 is counted too.
"""

import collections
import hashlib
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import fastac

OUTCOMES = "no result changed", "a message", "a wrong result", "a traceback", "a crash or a hang"
RUNS: dict[str, dict[str, Any]] = {
    "gosavi-1": {"steps": 1e5},
    "cartpole": {"steps": 2e4, "replicas": 4, "keep_episodes": 200},
    "forest": {"steps": 3000, "replicas": 1, "every": 1, "float32": True},
}


def everything(path: Path) -> str:
    """A hash of all that the trace gives its reader."""
    trace = fastac.open(path)
    found = [trace.settings, trace.stretches, trace.versions, trace.steps_done, trace.failure]
    arrays = [
        trace.diverged_at,
        trace.episode_length,
        *trace.checkpoint([*trace.state_layout])[2].values(),
    ]
    for name in trace:
        found += [name, trace[name].axes]
        arrays += [trace[name][:], *map(trace.labels, trace[name].axes)]
    arrays += [
        value
        for value in vars(trace.mdp or trace).values()
        if trace.mdp and hasattr(value, "shape")
    ]
    return hashlib.sha256(repr([found, [each.tolist() for each in arrays]]).encode()).hexdigest()


def outcome(path: Path, sound: str) -> str:
    if not (child := os.fork()):
        signal.alarm(10)
        status = 3
        try:
            status = 0 if everything(path) == sound else 2
        except fastac.InputError:
            status = 1
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return OUTCOMES[status if status >= 0 else -1]


def trial(path: Path, count: int) -> dict[str, list[int]]:
    """The bits that were flipped, by what came of it."""
    data, sound, found = path.read_bytes(), everything(path), collections.defaultdict(list)
    for bit in np.random.default_rng(0).integers(8 * len(data), size=count).tolist():
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        found[outcome(path, sound)].append(bit)
    return found


def main(count: int) -> bool:
    is_safe = True
    with tempfile.TemporaryDirectory() as folder:
        for model, options in RUNS.items():
            fastac.run(model, out=(path := Path(folder) / f"{model}.h5"), **options)
            found = trial(path, count)
            print(f"{model}: " + ", ".join(f"{name} {len(found[name])}" for name in OUTCOMES))
            for name in filter(found.get, OUTCOMES[2:]):
                print(f"  {name} at bits {found[name][:10]}")
                is_safe = False
    return is_safe


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1000))
