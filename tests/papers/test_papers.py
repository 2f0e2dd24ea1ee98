"""The engine against figures that separate, plain programs measured under the papers' settings.

Most figures are the experiments' reference ranges. The rest are here. Each tolerance is five
standard errors of the difference between the two programs, plus the reference's rounding.
"""

import functools

import numpy as np
import pytest

import fastac
from fastac.analysis import regulator
from fastac.analysis.measures import final
from fastac.papers import actor_growth, cases, equation_5, feedback, figure_11, table_1
from fastac.papers.contents import EXPERIMENTS
from fastac.papers.experiment import near, near_share

FAILING = {
    "table-1": [
        "Case 1: printed H(2,2)",
        "Case 2: share",
        "Case 2: printed H(2,1)",
        "Case 3: printed H(2,2)",
        "Case 4 as in the text",
    ],
    "exploration": ["Case 2, q decaying by 0.999:", "Case 2, q = 0.5/k"],
    "growth": ["Classical, T = 1:"],
    "classical": [
        *(f"Case {case}, T = 1, no clip: share" for case in cases.CASES),
        "Case 1, T = 1: share of runs that reach",
    ],
    "linear": ["Features, exploration 0.1", "Features, exploration 0.75"],
    "figures-4-8": [
        "Figure 6: median",
        "Figure 4: 50,000",
        "Figure 6: 50,000",
        "Figure 7 ends nearest",
        "Figure 7 scatters least",
        "Figure 7 from the printed start",
    ],
    "equation-5": ["β = γ, learning"],
    "figure-11": ["As printed"],
}
"""How the claims that fail begin. All others hold."""


@functools.cache
def reproduced(name):
    return fastac.reproduce(name)


def agrees(values, reference, theirs, rounding):
    return near(reference, values.std(), len(values), theirs, rounding).has(values.mean())


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_results_are_in_their_reference_ranges(name):
    assert reproduced(name).claims[name]
    reproduced(name).check()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_verdicts_are_the_documented_ones(name):
    failing = tuple(FAILING.get(name, ()))
    found = {claim.text: claim.verdict for claim in reproduced(name).claims[name]}
    assert found == {text: "fails" if text.startswith(failing) else "holds" for text in found}
    assert all(any(text.startswith(start) for text in found) for start in failing)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_figures_have_labelled_axes_and_a_legend(name):
    drawn = reproduced(name).figure(name)
    for ax in drawn.axes:
        assert ax.has_data() and ax.get_ylabel()
        assert ax.get_xlabel() or name == "table-1"  # whose ticks name the entries
    assert drawn.legends or any(ax.get_legend() for ax in drawn.axes)


@pytest.mark.parametrize(
    ("case", "sds"), [(1, (0.39, 0.85)), (2, (1.27, 4.00)), (3, (0.27, 0.87)), (4, (1.41, 0.90))]
)
def test_spread_of_the_bounded_critic(case, sds):
    critic = table_1.entries(reproduced("table-1").traces[f"bounded-{case}"])[:2]
    for values, sd in zip(critic, sds, strict=True):
        assert agrees((values - values.mean()) ** 2, sd**2, 20_000, 0.01 * sd)


@pytest.mark.parametrize("case", [1, 2, 3])
def test_harmonic_exploration_solves_30_to_52_percent(case):
    trace = fastac.run(**cases.printed(case, exploration="0.5/k"))
    low, high = (near_share(share, trace.replicas, 4000) for share in (0.30, 0.52))
    assert low.low <= cases.share_optimal(trace).value <= high.high


@pytest.mark.parametrize(
    ("run", "medians", "sds", "rounding"),
    [
        ("classical", (22, 22, 22, 22), (4.5, 4.5, 4.5, 4.5), 0.5),
        ("hot", (59, 81, 103, 122), (4.3, 3.7, 3.0, 3.0), 0.5),
        ("exploring", (32, 303, 3006, 30_100), (1.7, 5.2, 16, 50), (0.5, 0.5, 0.5, 50)),
    ],
)
def test_growth_of_the_classical_actor(run, medians, sds, rounding):
    trace = reproduced("growth").traces[f"growth-{run}"]
    rows = np.searchsorted(trace.step[:], 10 ** np.arange(4, 8))
    found = np.median(actor_growth.size(trace)[rows], axis=1)
    error = np.sqrt(np.pi / 2) * np.array(sds) * np.sqrt(2 / trace.replicas)
    assert (np.abs(found - medians) <= 5 * error + rounding).all()


@pytest.mark.parametrize(
    ("figure", "sigma"), [(4, 0.399), (5, 0.387), (6, 0.396), (7, 0.383), (8, 0.380)]
)
def test_mean_sigma_on_the_regulator(figure, sigma):
    trace = reproduced("figures-4-8").traces[f"figure-{figure}"]
    assert agrees(final(trace, "sigma"), sigma, 4000, 0.0005)


def test_figure_9_is_what_a_fixed_policy_earns():
    fixed = {"actor_step": 0, "initial": (-0.35, 0), "initial_spread": 0}
    trace = fastac.run(**feedback.printed(3, 0, steps=100_000, replicas=64, **fixed))
    # From x = 0 the first steps are cheap: about three steps' worth of reward in all.
    assert agrees(trace.reward[-1] / trace.steps, regulator.gain(-0.35, 0.5), np.inf, 1e-4)


def test_true_gradient_of_equation_5():
    np.testing.assert_allclose(equation_5.gradient(), [-0.3072, -0.1644], atol=5e-5)


def test_frozen_learner_moves_neither_policy_nor_critic():
    trace = reproduced("equation-5").traces["equation-5-coarse-0.9"]
    assert (trace.final("w") == [-0.35, 0]).all()
    value = regulator.value(-0.35, 0.5, 0.9, x=np.array([-8 / 3, 0, 8 / 3]))
    np.testing.assert_allclose(trace.final("J"), np.tile(value, (trace.replicas, 1)))


def test_mean_update_with_no_trace_and_no_critic():
    """E[(a − μ) x r] = −2 w1 σ² E[x²], which points away from the optimum."""
    trace = reproduced("equation-5").traces["equation-5-none-0"]
    expected = 2 * 0.35 * 0.25 * 0.5 / (1 - 0.65**2)
    assert agrees(trace.total[-1, :, 0] / trace.steps, expected, np.inf, 0.001)


@pytest.mark.parametrize(
    ("variant", "means"), [("both", (333, 3000)), ("trace", (1465, 2884)), ("critic", (78, 93))]
)
def test_cartpole_on_the_way(variant, means):
    trace = reproduced("figure-11").traces[f"cartpole-{variant}"]
    for lengths, reference in zip(figure_11.windows(trace)[[3, 9]], means, strict=True):
        assert agrees(lengths, reference, 100, 0.5)


@pytest.mark.parametrize("variant", figure_11.VARIANTS)
def test_printed_cartpole_lasts_57_steps(variant):
    trace = reproduced("figure-11").traces[f"cartpole-printed-{variant}"]
    assert agrees(figure_11.windows(trace)[-1], 57, 100, 0.5)
