"""The headline workloads: `fastac.run` on one thread beside hand-written C and JAX."""

import importlib.util
from dataclasses import replace

from headline import ensembles


def main() -> None:
    jobs, rows = ensembles(), []
    for name, job in jobs.items():
        rows += [(name, replace(job, steps=job.steps // 10)), (name, job)]
    rows += [(name, replace(job, replicas=1, steps=10**7)) for name, job in jobs.items()]

    print("Nanoseconds a step. JAX runs at most 10^6 steps in all, and may use every core.")
    print(
        f"{'workload':20}{'replicas':>9}{'steps':>12}{'fastac':>8}{'C':>7}{'JAX':>7}{'C/fastac':>10}"
    )
    for name, job in rows:
        ours, theirs = job.nanoseconds(job.ours()), job.nanoseconds(job.c(), 2)
        brief = replace(job, steps=min(10**6 // job.replicas, 10**5))
        jax = f"{brief.nanoseconds(brief.jax(), 2):.0f}" if importlib.util.find_spec("jax") else "-"
        sizes = f"{name:20}{job.replicas:9,}{job.steps:12,}"
        print(f"{sizes}{ours:8.2f}{theirs:7.1f}{jax:>7}{theirs / ours:10.1f}", flush=True)

    print(f"\n{'workload':20}{'two threads/one':>17}{'default schedules/printed':>27}")
    for name, job in jobs.items():
        one, two = (job.nanoseconds(job.ours(threads=threads)) for threads in (1, 2))
        finite = not isinstance(job.model, str)
        default = f"{job.nanoseconds(job.ours(printed=False)) / one:.2f}" if finite else "-"
        print(f"{name:20}{one / two:17.2f}{default:>27}", flush=True)
