"""Time inspect, plot and export beside what a researcher would write by hand.

Each side is a whole process, so imports count: the least time of three, and its peak memory.
The baselines load J and H with h5py, and do less than fastac: `inspect`'s is given the optimum,
and `plot`'s draws two of the six panels. `--large` adds a 5 GB trace, for fastac alone.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOAD = """
import h5py, numpy as np
f = h5py.File("a.h5"); step, J, H = f["step"][:], f["J"][:], f["H"][:]
"""
BASELINES = {
    "inspect a.h5": (
        "h5py and NumPy",
        """
error = np.median(np.abs(J - [53.0333, 51.8667]).max(axis=2), axis=1)
late = step >= step[-1] / 10
policy = H.argmax(axis=3)
changed = (policy != policy[-1]).any(axis=2)[::-1].argmax(axis=0)
print(np.polyfit(np.log(step[late]), np.log(error[late]), 1), np.abs(H).max(), changed.min())
print((policy[-1] == [1, 0]).all(axis=1).mean())
""",
    ),
    "plot a.h5 -o a.png": (
        "pyplot, 2 panels",
        """
import matplotlib; matplotlib.use("agg"); import matplotlib.pyplot as plt
for ax, x in zip(plt.subplots(1, 2, figsize=(10, 3.6))[1], (J, H.reshape(*J.shape[:2], -1))):
    for low, middle, high in np.quantile(x[1:], [0.1, 0.5, 0.9], axis=1).transpose(2, 0, 1):
        ax.semilogx(step[1:], middle); ax.fill_between(step[1:], low, high, alpha=0.2)
plt.savefig("b.png", dpi=150)
""",
    ),
    "export a.h5 -o a.npz --arrays J,H": ("np.savez", 'np.savez("b.npz", step=step, J=J, H=H)'),
    "export a.h5 -o a.csv --arrays J --rows 1000": (
        "pandas to_csv",
        """
import pandas as pd
rows = np.load("rows.npy"); J = J[rows]
index = pd.MultiIndex.from_product([["J"], step[rows], range(J.shape[1]), [1, 2]])
pd.Series(J.ravel(), index).to_csv("b.csv")
""",
    ),
}
TRACES = {
    "small: 16 replicas, default rows": "--steps 1e6 --replicas 16",
    "long: 512 replicas, every step": "--steps 6000 --replicas 512 --every 1",
    "wide: 20,000 replicas, default rows": "--steps 3000 --replicas 20000",
}
REPORT = "report a.h5 -o a.html"
LARGE = "--steps 5e5 --replicas 128 --every 1"
ROWS = """
import numpy as np
from fastac.analysis.learning_run import LearningRun
np.save("rows.npy", LearningRun("a.h5").rows(1000))
"""


def cost(folder: str, *arguments: str) -> str:
    seconds, megabytes = min(once(folder, *arguments) for _ in range(3))
    return f"{seconds:6.2f} s {megabytes:5.0f} MB"


def once(folder: str, *arguments: str) -> tuple[float, float]:
    """Seconds and peak megabytes of one Python process."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0, arguments
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - began, megabytes


def fastac(folder: str, line: str) -> str:
    return cost(folder, "-m", "fastac", *line.split(), *["--overwrite"] * (" -o " in line))


def main(large: bool = False) -> None:
    compileall.compile_dir(Path(__file__).parents[2] / "fastac", quiet=1)  # as installing it does
    for title, options in ({"large: 128 replicas, every step": LARGE} if large else TRACES).items():
        with tempfile.TemporaryDirectory() as folder:
            once(folder, *f"-m fastac run gosavi-1 {options} -o a.h5".split())
            once(folder, "-c", ROWS)
            print(f"{title} ({Path(folder, 'a.h5').stat().st_size / 1e6:,.1f} MB)")
            for line, (name, code) in list(BASELINES.items())[: 2 if large else None]:
                theirs = "" if large else f"   {cost(folder, '-c', LOAD + code)}  {name}"
                print(f"  {line:45} {fastac(folder, line)}{theirs}", flush=True)
            print(f"  {REPORT:45} {fastac(folder, REPORT)}", flush=True)


if __name__ == "__main__":
    main("--large" in sys.argv)
