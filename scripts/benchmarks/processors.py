"""The headline workloads when Numba compiles for older processors: same bits, and how fast."""

import os
import subprocess
import sys
import zlib

from workloads import TWO_STATES, Workload, random_model

TARGETS = {
    "this one": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2"},
    "generic": {"NUMBA_CPU_NAME": "generic"},
}


def report() -> None:
    jobs = [
        Workload(TWO_STATES, 1024, 3 * 10**4),
        Workload(random_model(1000, 8, 16), 64, 3 * 10**5, 0.99999),
        Workload("lqr", 1024, 10**4),
        Workload("cartpole", 1024, 10**4),
    ]
    checksum = 0
    for job in jobs:
        run = job.ours()
        checksum = zlib.crc32(run().J[-1], checksum)
        print(f"{job.nanoseconds(run, 2):12.1f}", end="")
    print(f"{checksum:12x}", flush=True)


def main() -> None:
    titles = ("two-state", "large", "LQR", "cart-pole", "CRC of J")
    print(f"{'ns a step':10}" + "".join(f"{title:>12}" for title in titles))
    for name, variables in TARGETS.items():
        print(f"{name:10}", end="", flush=True)
        script = "import processors; processors.report()"
        subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)
