"""Loading a large model from CSV, beside pandas.read_csv on the same file.

pandas alone makes a table, so it is also timed with the steps that make a checked model of it. Each
reader runs in a fresh process, so its time includes its imports and its peak memory is its own.
CPU time adds up all threads.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

READERS = {
    "fastac": "from fastac.models.readers import read; read(path)",
    "pandas.read_csv": "import pandas; pandas.read_csv(path)",
    "pandas.read_csv, then a model": """
import pandas
from fastac.models.mdp import FiniteMDP
table = pandas.read_csv(path)
both, states = pandas.factorize(pandas.concat([table.pop("state"), table.pop("next_state")]))
action, actions = pandas.factorize(table.pop("action"))
FiniteMDP.from_transitions(
    states, actions, state=both[: len(table)], action=action, next_state=both[len(table) :], **table
)""",
}
TIMER = """
import resource, sys, time
path, began = sys.argv[1], time.perf_counter()
{}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
peak *= 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - began, time.process_time(), peak)
"""
ACTIONS, BRANCHES = 10, 10
ROUNDS = 3


def write_model(path: Path, states: int, prefix: str = "") -> None:
    """A random model with 100 transitions a state, and numbers at full precision."""
    rng = np.random.default_rng(0)
    # Printing floats is slow, so pairs draw their numbers from a stock.
    stock = [
        [f"{p!r},{r!r}\n" for p, r in zip(ps.tolist(), rs.tolist(), strict=True)]
        for ps, rs in zip(
            rng.dirichlet(np.ones(BRANCHES), 10**4), rng.normal(size=(10**4, BRANCHES)), strict=True
        )
    ]
    with path.open("w") as file:
        file.write("state,action,next_state,probability,reward\n")
        for state in range(states):
            draws = rng.integers(len(stock), size=ACTIONS).tolist()
            targets = rng.integers(states, size=(ACTIONS, BRANCHES)).tolist()
            file.writelines(
                f"{prefix}{state},{action},{prefix}{target},{numbers}"
                for action in range(ACTIONS)
                for target, numbers in zip(targets[action], stock[draws[action]], strict=True)
            )


def measure(code: str, path: Path) -> tuple[float, ...]:
    """Seconds, CPU seconds and peak bytes."""
    output = subprocess.check_output([sys.executable, "-c", TIMER.format(code), path], text=True)
    return tuple(map(float, output.split()))


def main(states: int = 10**5, prefix: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.csv"
        write_model(path, states, prefix)
        print(
            f"Loading {states:,} states and {states * ACTIONS * BRANCHES:,} transitions "
            f"from {path.stat().st_size / 1e6:.0f} MB of CSV (best of {ROUNDS})"
        )
        # Readers take turns, so that none alone pays for cold memory.
        rounds = [{name: measure(READERS[name], path) for name in READERS} for _ in range(ROUNDS)]
        for name in READERS:
            seconds, cpu, peak = min(results[name] for results in rounds)
            print(f"  {name:<32}{seconds:6.2f} s {cpu:6.2f} s of CPU {peak / 1e9:6.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, default=10**5)
    parser.add_argument("--prefix", default="", help="text before each state's number")
    main(**vars(parser.parse_args()))
