"""Time, peak memory and file size of whole commands as each size grows tenfold."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SERIES = {
    "steps": ("run gosavi-1 --replicas 1 --steps {}", (10**3, 10**7, 10**8, 10**9)),
    "replicas": ("run cartpole --steps 1e4 --replicas {}", (10**2, 10**3, 10**4, 10**5)),
    "replicas, over 10^9 steps in all": (
        "run gosavi-1 --record none --replicas {} --steps {rest}",
        (10**3, 10**4, 10**5, 10**6),
    ),
    "states, with 160 replicas": (
        "run garnet --steps 1e6 --replicas 160 --set size={}",
        (10**2, 10**3, 10**4),
    ),
    "states, of 12 transitions each": (
        "run garnet --steps 1e6 --set size={}",
        (10**3, 10**4, 10**5, 10**6),
    ),
}


def measure(words: str, folder: str) -> str:
    command = [Path(sys.executable).with_name("fastac"), *words.split()]
    began = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, child.communicate()[1]
    return f"{time.perf_counter() - began:6.2f} s {usage.ru_maxrss / 1000:7,.0f} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, (words, sizes) in SERIES.items():
            print(f"{name}: fastac {words.format('N', rest='1e9/N')} -o run.h5")
            for size in sizes:
                run = f"{words.format(size, rest=10**9 // size)} -o run.h5 --overwrite"
                measure(f"{run} --steps 1", folder)  # compile
                figures = measure(run, folder)
                stored = (path := Path(folder, "run.h5")).stat().st_size
                path.unlink()
                print(f"{size:15,} {figures}, a file of {stored / 1e6:,.1f} MB", flush=True)
        measure("run gosavi-1 --replicas 256 --steps 1e6 -o run.h5", folder)
        print("256 replicas, extended from 10^6 steps to 2×10^6:", end="")
        print(measure("resume run.h5 --steps 2e6", folder))
        print("256 replicas, a new run of 10^6 steps:           ", end="")
        print(measure("run gosavi-1 --replicas 256 --steps 1e6 -o new.h5", folder))
