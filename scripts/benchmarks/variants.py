"""What each learner and option costs, in nanoseconds a step of a whole `fastac.run`."""

from functools import partial

from workloads import best_of

import fastac

GARNET = {"size": 300, "choices": 5}
RUNS = {
    "bounded": ("garnet", GARNET),
    "bounded --average": ("garnet", GARNET | {"average": True}),
    "the same, not sifting": ("garnet", GARNET | {"average": True, "sifting": False}),
    "bounded, step 1/(1+n)**0.7": ("garnet", GARNET | {"actor_step": "1/(1+n)**0.7"}),
    "classical": ("garnet", GARNET | {"learner": "classical"}),
    "q-learning": ("garnet", GARNET | {"learner": "q-learning"}),
    "sarsa": ("garnet", GARNET | {"learner": "sarsa"}),
    "eligibility, softmax": ("garnet", GARNET | {"learner": "eligibility"}),
    "LQR, TD(0)": ("lqr", {}),
    "LQR, TD(λ)": ("lqr", {"critic_trace_decay": 0.8}),
    "cart-pole, TD(0)": ("cartpole", {}),
    "cart-pole, TD(λ)": ("cartpole", {"critic_trace_decay": 0.8}),
}


def main() -> None:
    print("Tabular learners run on garnet with 300 states and 5 actions, with default settings.")
    print(f"{'':28}{'1 replica':>11}{'100 replicas':>14}")
    for name, (model, options) in RUNS.items():
        costs = []
        for replicas, work in ((1, 2 * 10**6), (100, 10**7)):
            run = partial(fastac.run, model, replicas=replicas, threads=1, **options)
            run(steps=1)
            costs.append(best_of(partial(run, steps=work // replicas), 2) / work * 1e9)
        print(f"{name:28}{costs[0]:11.1f}{costs[1]:14.1f}", flush=True)
