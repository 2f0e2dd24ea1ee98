"""baseline.c, built for this machine or for `BASELINE_ARCH`, and called through ctypes."""

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from fastac import FiniteMDP


@functools.cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("baseline.c"), Path(folder) / "baseline.so"
        flags = ["-O3", f"-march={os.environ.get('BASELINE_ARCH', 'native')}", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", built, "-lm"], check=True)
        return ctypes.CDLL(str(built))


def tables(mdp: FiniteMDP) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(cdf, next state, reward) as [state, action, branch]. Every pair needs as many branches."""
    shape = (*mdp.shape, -1)
    cdf = mdp.probability.reshape(shape).cumsum(axis=2)
    return cdf, mdp.next_state.reshape(shape), mdp.reward.reshape(shape)


def bounded(mdp: FiniteMDP, replicas: int, steps: int, decay: float) -> np.ndarray:
    """The final J, at discount 0.8."""
    arrays = tables(mdp)
    J, H = np.zeros((replicas, mdp.shape[0])), np.zeros((replicas, *mdp.shape))
    sizes = (replicas, ctypes.c_long(steps), *arrays[0].shape)
    rates = map(ctypes.c_double, (0.8, decay))
    _library().bounded(*sizes, *(array.ctypes for array in arrays), *rates, J.ctypes, H.ctypes)
    return J


def eligibility(model: str, replicas: int, steps: int) -> np.ndarray:
    """The final w on "lqr" or "cartpole"."""
    w = np.zeros((replicas, 2 if model == "lqr" else 5))
    getattr(_library(), model)(replicas, ctypes.c_long(steps), w.ctypes)
    return w


def td(mdp: FiniteMDP, phi: np.ndarray, replicas: int, steps: int, *rates: float) -> np.ndarray:
    """The final v. The rates are the discount, λ and the step size."""
    arrays, v = tables(mdp), np.zeros((replicas, phi.shape[1]))
    sizes = (replicas, ctypes.c_long(steps), *arrays[0].shape)
    model, features = (array.ctypes for array in arrays), (phi.shape[1], phi.ctypes)
    _library().td(*sizes, *model, *features, *map(ctypes.c_double, rates), v.ctypes)
    return v


def sarsa(replicas: int, steps: int, across: int, listed: bool, *rates: float) -> np.ndarray:
    """Each replica's count of episodes. The rates are the discount, λ, the step size and ε."""
    w, episodes = np.zeros((replicas, 8 * (across + 1) ** 2 * 3)), np.zeros(replicas, int)
    sizes = replicas, ctypes.c_long(steps), across, listed
    _library().sarsa(*sizes, *map(ctypes.c_double, rates), w.ctypes, episodes.ctypes)
    return episodes
