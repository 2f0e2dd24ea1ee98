"""The README's table: how many times as fast as hand-written C, on one core."""

from dataclasses import replace

from workloads import TWO_STATES, Workload, random_model


def ensembles() -> dict[str, Workload]:
    return {
        "two-state MDP": Workload(TWO_STATES, 1024, 10**5),
        "1,000-state MDP": Workload(random_model(1000, 8, 16), 64, 10**6, 0.99999),
        "LQR": Workload("lqr", 1024, 10**5),
        "cart-pole": Workload("cartpole", 1024, 10**5),
    }


def main() -> None:
    print(f"{'times as fast as C':20}{'many replicas':>15}{'one replica':>13}")
    for name, many in ensembles().items():
        jobs = many, replace(many, replicas=1, steps=10**7)
        ratios = [job.nanoseconds(job.c(), 1) / job.nanoseconds(job.ours()) for job in jobs]
        print(f"{name:20}{ratios[0]:15.1f}{ratios[1]:13.1f}", flush=True)
