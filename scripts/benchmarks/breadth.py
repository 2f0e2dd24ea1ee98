"""Shapes that the engine was not tuned on, beside C: nanoseconds a step of a whole `fastac.run`."""

from workloads import TWO_STATES, Workload, random_model

WORK = 2 * 10**7
"""Steps of all replicas together."""


def compare(name: str, job: Workload) -> None:
    ours, theirs = job.nanoseconds(job.ours(), 2), job.nanoseconds(job.c(), 1)
    sizes = f"{name:24}{job.replicas:9,}{job.steps:12,}"
    print(f"{sizes}{ours:8.1f}{theirs:8.1f}{theirs / ours:10.1f}", flush=True)


def main() -> None:
    print(f"{'model':24}{'replicas':>9}{'steps':>12}{'fastac':>8}{'C':>8}{'C/fastac':>10}")
    for name, model in (("two-state MDP", TWO_STATES), ("LQR", "lqr"), ("cart-pole", "cartpole")):
        for replicas in (3, 17, 100, 100_000):
            compare(name, Workload(model, replicas, max(WORK // replicas, 1000)))
    shapes = [(2, 100, 2), (6, 2, 3), (50, 3, 1), (50, 100, 4), (500, 6, 2), (10**4, 20, 4)]
    for shape in [*shapes, (10**5, 4, 4), (10**6, 2, 2)]:
        model = random_model(*shape)
        for replicas in (1, 17):
            steps = max(WORK // 2, 100 * shape[0]) // replicas
            compare(
                "{:,} × {} × {}".format(*shape), Workload(model, replicas, steps, 1 - 5 / steps)
            )
    # Long enough for cache misses to count for more than first touching the tables does.
    compare("30,000 × 4 × 4", Workload(random_model(30_000, 4, 4), 32, 2 * 10**6, 1 - 5 / 2e6))
