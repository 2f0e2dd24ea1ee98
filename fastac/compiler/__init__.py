"""From plain Python classes to a loop that runs. No other room imports Numba or llvmlite."""
