"""The headline workloads on older x86 processors, beside C that is built for the same ones."""

import os
import subprocess
import sys
import zlib

from workloads import TWO_STATES, Workload, random_model

TARGETS = {
    "this one": {},
    "AVX2": {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2",
        "BASELINE_ARCH": "haswell",
    },
    "generic": {"NUMBA_CPU_NAME": "generic", "BASELINE_ARCH": "x86-64"},
}


def report() -> None:
    jobs = [
        Workload(TWO_STATES, 1024, 10**5),
        Workload(random_model(1000, 8, 16), 64, 10**6, 0.99999),
        Workload("lqr", 256, 10**5),
        Workload("cartpole", 256, 10**5),
    ]
    checksum = 0
    for job in jobs:
        run = job.ours()
        checksum = zlib.crc32(run().J[-1], checksum)
        ours, theirs = job.nanoseconds(run, 2), job.nanoseconds(job.c(), 2)
        print(f"{ours:8.1f}{theirs:6.1f}{theirs / ours:6.1f}", end="")
    print(f"{checksum:12x}", flush=True)


def main() -> None:
    print("Nanoseconds a step for fastac and for C, and C/fastac. Equal CRCs mean equal bits.")
    titles = "".join(f"{title:>20}" for title in ("two-state", "large", "LQR", "cart-pole"))
    print(f"{'':10}{titles}{'CRC of J':>12}")
    for name, variables in TARGETS.items():
        print(f"{name:10}", end="", flush=True)
        script = "import processors; processors.report()"
        subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)
