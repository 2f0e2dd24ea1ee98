"""Every draw of `rng` against scipy.stats, on one lane and on several."""

import math

import numpy as np
import pytest
from scipy import stats

import fastac
from fastac.engine.settings import configure
from fastac.engine.simulation import Simulation
from fastac.errors import RunError
from fastac.kernels.primitives import where

NAMES = "uniform integers normal lognormal exponential weibull triangular gamma poisson".split()  # noqa: SIM905
NAMES += ["choice", "weighted", "resampled", "joined", "position", "beta", "binomial", "geometric"]
NAMES += ["defaults"]
REPLICAS, STEPS = 4, 50_000


class Sampler(fastac.Model):
    """Draws from one law. The law and its parameters are numbers, so all share one kernel."""

    states = actions = fastac.Discrete(1)
    default_discount = 0.5
    law: int = 0
    a: float = 0.0
    b: float = 0.0
    c: float = 0.0
    spread: float = 0.0
    """Each replica's `a` grows by this, so that lanes take different branches."""
    points: tuple = (1.0, 2.0, 4.0, 8.0, 9.0)
    chances: tuple = (0.1, 0.0, 0.6, 0.3, 0.0)
    cumulative: tuple = (0.0, 0.5, 0.5, 0.7, 1.0)

    def declare(self, task):
        return {"draws": fastac.Array({"draw": STEPS}), "extra": fastac.Array()}

    def reset(self, rng):
        self.extra = where(rng.random() < 0.5, self.spread, 0.0)
        return 0

    def step(self, state, action, rng):
        a, b, x = self.a + self.extra, self.b, 0.0
        if self.law == 0:
            x = rng.uniform(low=a, high=b)
        elif self.law == 1:
            x = 1.0 * rng.integers(int(self.a), int(b))
        elif self.law == 2:
            x = rng.normal(loc=a, scale=b)
        elif self.law == 3:
            x = rng.lognormal(mean=a, sigma=b)
        elif self.law == 4:
            x = rng.exponential(scale=a)
        elif self.law == 5:
            x = rng.weibull(a=a)
        elif self.law == 6:
            x = rng.triangular(left=a, mode=b, right=self.c)
        elif self.law == 7:
            x = rng.gamma(shape=a, scale=b)
        elif self.law == 8:
            x = 1.0 * rng.poisson(lam=a)
        elif self.law == 9:
            x = rng.choice(self.points)
        elif self.law == 10:
            x = rng.choice(self.points, p=self.chances)
        elif self.law == 11:
            x = rng.empirical(self.points)
        elif self.law == 12:
            x = rng.empirical(self.points, self.cumulative)
        elif self.law == 13:
            x = 1.0 * rng.choice(5, p=self.chances) + rng.choice(1)
        elif self.law == 14:
            x = rng.beta(a=a, b=b)
        elif self.law == 15:
            x = rng.binomial(n=int(a), p=b)
        elif self.law == 16:
            x = rng.geometric(p=a)
        else:
            x = rng.exponential() + rng.integers(1) + rng.gamma(2)
        self.draws[self.k - 1] = x
        return 0, 0.0, False


class Idle(fastac.Learner):
    def act(self, state, rng):
        return 0

    def update(self, transition, rng):
        pass


def sample(name, *parameters, lanes=1, steps=STEPS, **more):
    model = Sampler(law=NAMES.index(name), **dict(zip("abc", parameters, strict=False)), **more)
    settings = configure(model, Idle())
    simulation = Simulation(settings.task, settings.learner, REPLICAS, 7, 1, lanes)
    simulation.advance(steps)
    return simulation["model.draws"][:, :steps].ravel()


def joined_cdf(x):
    return np.interp(x, Sampler.points, Sampler.cumulative)


CONTINUOUS = [
    ("uniform", (-2, 5), stats.uniform(-2, 7).cdf),
    ("normal", (3, 0.5), stats.norm(3, 0.5).cdf),
    ("lognormal", (1, 0.7), stats.lognorm(0.7, scale=math.e).cdf),
    ("exponential", (2.5,), stats.expon(scale=2.5).cdf),
    *(("weibull", (a,), stats.weibull_min(a).cdf) for a in (0.3, 1, 2.5, 40)),
    *(("triangular", (1, m, 5), stats.triang((m - 1) / 4, 1, 4).cdf) for m in (1, 2, 5)),
    *(("gamma", (a, 3), stats.gamma(a, scale=3).cdf) for a in (0.05, 0.5, 1, 1.5, 9, 1e4, 1e12)),
    *(
        ("beta", ab, stats.beta(*ab).cdf)
        for ab in [(0.05, 0.5), (0.5, 3), (1, 1), (4, 2), (1e6, 3e6)]
    ),
    ("joined", (), joined_cdf),
    ("defaults", (), stats.gamma(3).cdf),
]
DISCRETE = [
    ("integers", (-3, 4), stats.randint(-3, 4)),
    ("integers", (0, 2**40), stats.randint(0, 2**40)),
    *(("poisson", (m,), stats.poisson(m)) for m in (0.01, 1, 9.99, 10, 14, 300, 1e6, 1e10)),
    *(
        ("binomial", given, stats.binom(*given))
        for given in [
            (1, 0.5),
            (12, 0.3),
            (19, 0.5),
            (20, 0.5),
            (21, 0.52),
            (45, 0.25),
            (300, 0.99),
            (1000, 0.6),
            (10**9, 3e-9),
            (10**9, 2e-8),
            (10**11, 0.4),
        ]
    ),
    *(("geometric", (p,), stats.geom(p)) for p in (0.999, 0.5, 0.03, 1e-12)),
    ("choice", (), stats.rv_discrete(values=(Sampler.points, [0.2] * 5))),
    ("resampled", (), stats.rv_discrete(values=(Sampler.points, [0.2] * 5))),
    ("position", (), stats.rv_discrete(values=([0, 2, 3], [0.1, 0.6, 0.3]))),
    ("weighted", (), stats.rv_discrete(values=([1, 4, 8], [0.1, 0.6, 0.3]))),
]


@pytest.mark.parametrize(("name", "parameters", "cdf"), CONTINUOUS)
def test_continuous_laws(name, parameters, cdf):
    draws = sample(name, *parameters)
    assert stats.kstest(draws, cdf).pvalue > 1e-3
    u = cdf(draws)
    assert abs(np.corrcoef(u[1:], u[:-1])[0, 1]) < 0.01
    for tail in (u < 1e-3, u > 1 - 1e-3):
        assert stats.binomtest(tail.sum(), len(u), 1e-3).pvalue > 1e-4


@pytest.mark.parametrize(("name", "parameters", "law"), DISCRETE)
def test_discrete_laws(name, parameters, law):
    draws = sample(name, *parameters)
    assert (law.pmf(draws[:5000]) > 0).all()
    # Spreading each value evenly over its step of the CDF makes the draws uniform.
    values, which = np.unique(draws, return_inverse=True)
    below, above = law.cdf(values - 1)[which], law.cdf(values)[which]
    u = below + np.random.default_rng(0).random(len(draws)) * (above - below)
    assert stats.kstest(u, "uniform").pvalue > 1e-3
    assert stats.binomtest((abs(u - 0.5) > 0.499).sum(), len(u), 2e-3).pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "parameters", "spread"),
    [(name, parameters, 0) for name, parameters, _ in CONTINUOUS + DISCRETE]
    + [
        ("gamma", (0.5, 1), 2),
        ("poisson", (3,), 20),
        ("binomial", (3, 0.4), 90),
        ("beta", (0.5, 2), 3),
    ],
)
def test_lanes_do_not_change_a_bit(name, parameters, spread):
    one, four = (sample(name, *parameters, lanes=n, steps=2000, spread=spread) for n in (1, 4))
    assert np.array_equal(one, four)


@pytest.mark.parametrize(
    ("name", "parameters", "value"),
    [
        ("uniform", (2, 2), 2),
        ("normal", (2, 0), 2),
        ("exponential", (0,), 0),
        ("gamma", (0, 1), 0),
        ("gamma", (2, 0), 0),
        ("poisson", (0,), 0),
        ("binomial", (0, 0.5), 0),
        ("binomial", (70, 0), 0),
        ("binomial", (70, 1), 70),
        ("geometric", (1,), 1),
        ("triangular", (3, 3, 3), 3),
    ],
)
def test_degenerate_laws(name, parameters, value):
    assert (sample(name, *parameters, steps=100) == value).all()


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize(
    ("name", "parameters", "more", "message"),
    [
        ("uniform", (2, 1), {}, "rng.uniform was given high - low = -1"),
        ("integers", (2, 2), {}, "rng.integers was given 0 numbers"),
        ("normal", (0, -1), {}, "rng.normal was given scale = -1"),
        ("lognormal", (0, -1), {}, "rng.lognormal was given sigma = -1"),
        ("exponential", (-2,), {}, "rng.exponential was given scale = -2"),
        ("weibull", (0,), {}, "rng.weibull was given a = 0"),
        ("triangular", (0, 3, 2), {}, "rng.triangular was given mode = 3"),
        ("triangular", (2, 1, 0), {}, "right - left = -2"),
        ("gamma", (-1, 1), {}, "rng.gamma was given shape = -1"),
        ("gamma", (1, -1), {}, "rng.gamma was given scale = -1"),
        ("gamma", (1e308, 1), {"spread": 1e308}, "shape = inf"),
        ("beta", (0, 1), {}, "rng.beta was given a = 0"),
        ("binomial", (-1, 0.5), {}, "rng.binomial was given n = -1"),
        ("binomial", (3, 1.5), {}, "rng.binomial was given p = 1.5"),
        ("geometric", (0,), {}, "rng.geometric was given p = 0"),
        ("poisson", (-1,), {}, "rng.poisson was given lam = -1"),
        ("poisson", (1e300,), {}, "rng.poisson was given lam = 1e"),
        ("weighted", (), {"chances": (0.5, 0.1, 0.1, 0.1, 0.1)}, "add up to 0.9, not 1"),
        ("weighted", (), {"chances": (1.5, -0.5, 0.0, 0.0, 0.0)}, "a chance of -0.5"),
        ("weighted", (), {"chances": (math.nan, 1.0, 0.0, 0.0, 0.0)}, "a chance of nan"),
        ("joined", (), {"cumulative": (0.0, 0.1, 0.2, 0.3, 0.4)}, "end at 0.4, not 1"),
        ("joined", (), {"cumulative": (0.0, 0.6, 0.3, 0.7, 1.0)}, "fall at position 2"),
        ("joined", (), {"points": (1.0, 0.0, 2.0, 3.0, 4.0)}, "fall at position 1"),
    ],
)
def test_bad_parameters(name, parameters, more, message, lanes):
    with pytest.raises(RunError, match=message):
        sample(name, *parameters, lanes=lanes, steps=1000, **more)


def test_beta_with_shapes_so_small_that_each_gamma_would_underflow():
    draws = sample("beta", 1e-4, 3e-4)
    assert ((draws >= 0) & (draws <= 1)).all()
    assert stats.binomtest((draws > 0.5).sum(), len(draws), 0.25).pvalue > 1e-3
