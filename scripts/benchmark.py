"""Time fastac beside its peers: `python scripts/benchmark.py [NAME]...`, on an idle machine.

With no name it runs them all. Each is a module of scripts/benchmarks/, and gets a process of its
own. They need a C compiler and the `benchmark` extra. docs/benchmarks.md has the results.
"""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().with_name("benchmarks")
NAMES = ["headline", "engine", "breadth", "variants", "processors"]
NAMES += ["scaling", "startup", "recording"]
NAMES += ["simulators", "events", "processes", "rules"]
NAMES += ["loading", "solving", "analysis", "sweeps", "learning"]
NAMES += ["features", "outside"]

if __name__ == "__main__":
    chosen = sys.argv[1:] or NAMES
    if not set(chosen) <= set(NAMES):
        sys.exit(f"Choose from: {', '.join(NAMES)}")
    for name in chosen:
        print(f"\n== {name}", flush=True)
        subprocess.run(
            [sys.executable, "-c", f"import {name}; {name}.main()"], cwd=FOLDER, check=True
        )
