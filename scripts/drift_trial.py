"""How often `evaluate` withholds its interval, on systems whose truth is known.

Usage: python scripts/drift_trial.py [SEEDS [EPISODES]]
"""

import sys
from pathlib import Path

import fastac

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from drifting import SETTLED, UNSETTLED


def main(seeds: int = 200, episodes: int | None = None) -> None:
    for title, systems in (("false alarms", SETTLED), ("found", UNSETTLED)):
        for name, system in systems.items():
            found = (fastac.evaluate(system, 0, seed=s, episodes=episodes) for s in range(seeds))
            alarms = sum(each.drift is not None for each in found)
            print(f"{name}: {alarms} of {seeds} {title}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
