"""Work made of runs: evaluating policies, sweeping settings and comparing them."""
