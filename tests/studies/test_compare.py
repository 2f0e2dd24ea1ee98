import itertools
import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import fastac
from fastac import InputError, Study
from fastac.analysis import statistics
from fastac.analysis.measures import final, measure
from fastac.cli import cli
from fastac.studies import inference

LQR = {"steps": 3000, "replicas": 16, "boxes": 3}
NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "unequal": lambda rng, shape: rng.normal(size=shape) * np.arange(1, shape[0] + 1)[:, None],
    "skewed": lambda rng, shape: rng.lognormal(0, 2, shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "coin": lambda rng, shape: 1.0 * (rng.random(shape) < 0.5),
    "mostly tied": lambda rng, shape: (rng.random(shape) < 0.2) * rng.exponential(size=shape),
    "diverging": lambda rng, shape: np.where(rng.random(shape) < 0.1, np.inf, rng.random(shape)),
}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    sweep = {"trace_decay": [0.9, 0], "actor_step": [0.002, 0.001, 0]}
    return fastac.sweep(Study("lqr", **LQR, sweep=sweep), tmp_path_factory.mktemp("grid"))


def rows(*sources, **options):
    (table,) = fastac.compare(*sources, **options).tables
    return table.rows


@pytest.mark.parametrize("test", [inference.mean_difference, inference.median_difference])
@pytest.mark.parametrize("noise", NOISES)
def test_with_no_true_difference_claims_are_as_rare_as_stated(test, noise):
    rng, trials, level = np.random.default_rng(7), 400, 0.1
    for settings, replicas in ((2, 3), (2, 12), (5, 30), (2, 600)):
        claims = 0
        for _ in range(trials):
            values = NOISES[noise](rng, (settings, replicas))
            best, *others = values[np.argsort(values.mean(axis=1))]
            pairs = (inference.differences(other, best) for other in others)
            claims += any(test(d, level, math.comb(settings, 2)).sign for d in pairs)
        assert claims <= stats.binom.ppf(0.999, trials, level), (settings, replicas)


@pytest.mark.parametrize("count", [2, 5, 11, 40, 256])
def test_on_0_1_data_the_level_holds_exactly(count):
    outcomes = np.arange(count + 1)
    pairs = (np.where(np.arange(count) < wins, 1.0, -1.0) for wins in outcomes)
    claimed = [abs(inference.mean_difference(d, 0.05, 1).sign) for d in pairs]
    assert stats.binom.pmf(outcomes, count, 0.5) @ claimed <= 0.05
    assert any(claimed) == (count >= inference.fewest_pairs(0.05, 1))


def test_runs_that_differ_only_by_luck_are_rarely_told_apart():
    def trial(first):  # a time limit that is never reached changes nothing
        options = LQR | {"steps": 30, "per_decade": 1, "keep_episodes": 0}
        runs = [
            fastac.run("lqr", **options, seed=s, time_limit=100 + s)
            for s in range(first, first + 3)
        ]
        return any(row.difference and row.difference.sign for row in rows(runs, level=0.2))

    assert sum(map(trial, range(0, 150, 3))) <= stats.binom.ppf(0.999, 50, 0.2)


def test_the_tests_agree_with_scipys():
    rng = np.random.default_rng(1)
    d = np.r_[256, rng.integers(-150, 256, 11)].astype(float)
    flips = np.array(list(itertools.product([-1, 1], repeat=len(d))))
    assert inference.flip_test(d) == np.mean(np.abs(flips @ d) >= abs(d.sum()))

    d = rng.normal(0.6, 1, 200)
    found, theirs = inference.mean_difference(d, 0.05, 10), stats.ttest_1samp(d, 0)
    assert found[1:3] == pytest.approx(tuple(theirs.confidence_interval(1 - 0.05 / 10)))
    assert statistics.mean(d)[1:] == pytest.approx(tuple(theirs.confidence_interval()))
    assert inference.mean_difference(d * 1e300, 0.05, 10).low == pytest.approx(found.low * 1e300)
    found = inference.median_difference(d, 0.05, 10)
    assert found[1:3] == tuple(stats.quantile_test(d).confidence_interval(1 - 0.05 / 10))
    assert found.p == pytest.approx(10 * stats.binomtest(int((d > 0).sum()), 200).pvalue)

    d = np.r_[np.inf, rng.normal(1, 1, 15)]
    p = stats.wilcoxon(np.minimum(d, 1e9)).pvalue
    assert inference.mean_difference(d, 0.05, 1).p == pytest.approx(p, rel=0.2)


@pytest.mark.parametrize("count", [30, 3000])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_runaway_does_not_hide_a_plain_difference(count, sign):
    d = np.r_[1e30, np.random.default_rng(3).normal(2, 1, count)]
    assert stats.ttest_1samp(d, 0).pvalue > 0.3
    found = inference.mean_difference(sign * d, 0.05, 100)
    assert found.sign == sign and 0.8 < min(sign * found.low, sign * found.high) < 2.2
    d[0] *= -1  # now the mean says one thing, and the rest another
    assert inference.mean_difference(sign * d, 0.05, 100).sign == 0


def test_one_large_pair_does_not_turn_the_test_of_means_into_a_sign_test():
    differences = np.r_[1000.0, np.linspace(0.001, 0.01, 75), -np.linspace(1, 3, 24)]
    assert inference.mean_difference(differences, 0.05, 1).p > 0.3


@pytest.mark.parametrize("spread", [0.1, 1, 4, 12])
def test_any_mix_of_sizes_has_the_p_of_all_patterns_of_signs(spread):
    rng = np.random.default_rng(4)
    for count in [3, 8, 13, 17, 20] * 6:
        d = rng.lognormal(0, spread, count) * rng.choice([-1, 1, 1], count)
        sums = np.zeros(1)
        for size in np.abs(d):
            sums = np.r_[sums, sums + size]
        truth = min(2 * np.mean(sums <= min(d[d > 0].sum(), -d[d < 0].sum()) * (1 + 1e-14)), 1)
        assert truth <= inference.flip_test(d) <= 1.01 * truth


@pytest.mark.parametrize("count", [100, 256, 300, 2000])
def test_many_pairs_of_mixed_sizes_have_the_p_of_random_signs(count):
    rng = np.random.default_rng(5)
    signs = rng.choice([-1.0, 1.0], (10_000, count))
    for large in ([], [1e6], [1e6, -1e6], [1e9, 1e6, 1e3, -999], [50] * 9 + [-50] * 3):
        for d in (rng.normal(1.5 / count**0.5, 1, count), rng.standard_cauchy(count) + 1):
            d[: len(large)] = large
            truth = np.mean(np.abs(signs @ d) >= abs(d.sum()))
            error = 4 * math.sqrt(truth * (1 - truth) / len(signs)) + 0.02 * truth + 3e-4
            assert inference.flip_test(d) == pytest.approx(truth, abs=error)


def test_the_exact_test_costs_little_power_on_normal_data():
    samples = np.random.default_rng(2).normal(0.9, 1, (500, 16))
    ours = sum(inference.mean_difference(d, 0.05, 10).sign for d in samples)
    assert ours > 0.9 * (stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.005).sum()


def test_settings_are_ranked_and_paired_with_the_best(grid):
    comparison = fastac.compare(grid)
    ranked = comparison.tables[0].rows
    assert (comparison.comparisons, ranked[0].values["trace_decay"]) == (15, 0.9)
    errors = [final(row.traces[0], "w1_error") for row in ranked]
    assert [row.estimate.value for row in ranked] == pytest.approx(sorted(map(np.mean, errors)))
    interval = stats.ttest_rel(errors[-1], errors[0]).confidence_interval(1 - 0.05 / 15)
    assert ranked[-1].difference[1:3] == pytest.approx(tuple(interval))
    assert (ranked[0].verdict, ranked[-1].verdict) == ("reference", "worse")
    rates = [row.estimate.value for row in rows(grid, measure="reward_rate", statistic="median")]
    assert rates == sorted(rates, reverse=True)
    assert list(comparison.to_pandas()["rank"]) == [1, 2, 3, 4, 5, 6]


def test_a_named_reference_needs_fewer_comparisons(grid):
    comparison = fastac.compare(grid, against={"trace_decay": "0", "actor_step": 0})
    assert comparison.comparisons == 5
    verdicts = [row.verdict for row in comparison.tables[0].rows]
    assert verdicts[0] == "better" and sorted(verdicts[-2:]) == ["not shown", "reference"]


def test_seeds_are_pooled_and_no_replica_counts_twice():
    def run(seed, decay, replicas=16):
        return fastac.run("lqr", **LQR | {"replicas": replicas}, seed=seed, trace_decay=decay)

    a1, a2, b1, b2 = (run(seed, decay) for decay in (0.9, 0) for seed in (1, 2))
    best, other = rows(a1, b2, run(1, 0.9, replicas=1), a2, b1, a1)
    assert (best.replicas, other.replicas, best.values) == (32, 32, {"trace_decay": 0.9})
    a, b = (np.hstack([final(t, "w1_error") for t in pool]) for pool in ((a1, a2), (b1, b2)))
    assert other.difference[1:3] == pytest.approx(
        tuple(stats.ttest_rel(b, a).confidence_interval())
    )
    assert [each.trace for each in fastac.results(run(1, 0.9, replicas=1), a1, a1)] == [a1]
    lopsided = fastac.compare(a1, a2, b2)
    assert lopsided.tables[0].rows[1].difference.value == pytest.approx(np.mean((b - a)[16:]))
    assert "differ in seeds" in lopsided.text()


@pytest.mark.parametrize("name", ["w1_error", "w1", "reward_rate"])
def test_diverged_replicas_count_as_the_worst(name, tmp_path):
    runs = [fastac.run("lqr", **LQR, actor_step=step) for step in (1e306, 0.001)]
    better = "lower" if name == "w1" else None
    comparison = fastac.compare(runs, measure=name, better=better, out=tmp_path / "figure.svg")
    last = comparison.tables[0].rows[1]
    assert last.diverged == (runs[0].diverged_at >= 0).sum() > 0
    assert last.replicas == 16 and math.isinf(last.estimate.value)
    assert last.verdict == "worse" and "diverged counts" in comparison.text()
    assert f"({last.diverged} diverged)" in (tmp_path / "figure.svg").read_text()
    json.dumps(comparison.to_dict(), allow_nan=False)


def test_each_problem_has_its_own_table(tmp_path):
    sweep = {"model": ["gosavi-1", "gosavi-2"], "discount": [0.5, 0.8], "actor_step": [0.1, 0.2]}
    done = fastac.sweep(Study(steps=300, replicas=1, sweep=sweep), tmp_path)
    comparison = fastac.compare(done)
    assert [table.names for table in comparison.tables] == [["actor_step"]] * 4
    assert comparison.tables[1].title == "gosavi-1, discount = 0.8"
    assert "fewer than 8 replicas" in comparison.text()
    assert len(fastac.compare(done, measure="reward_rate").tables) == 2
    assert "easier task" not in comparison.text()
    assert "easier task" in fastac.compare(done.files[0], done.files[-1]).text()


def test_objects_of_one_name_are_told_apart_by_what_differs(tmp_path):
    learners = [fastac.Bounded(actor_step=step) for step in (0.1, 0.2)]
    done = fastac.sweep(Study("gosavi-1", learners, steps=300, replicas=1), tmp_path)
    assert [run.values["actor_step"] for run in fastac.results(done)] == [0.1, 0.2]


def test_results_load_into_pandas_and_xarray(grid):
    results = fastac.results(grid)
    trace = results.runs[1].trace
    steps, history = measure(trace, "w1")

    table = results.to_pandas()
    assert len(table) == 6 * 16 and {"seed", "diverged_at", "w1_error", "file"} < {*table}
    chosen = "trace_decay == 0.9 and actor_step == 0.001"
    assert list(table.query(chosen).w1) == list(trace.w[-1, :, 0])
    curves = results.to_pandas("w1", curves=True).query(chosen)
    assert np.array_equal(curves.pivot(index="step", columns="replica", values="w1"), history)

    dataset = results.to_xarray("w1")
    assert dataset.w1.dims == ("trace_decay", "actor_step", "step", "replica")
    assert np.array_equal(dataset.w1.sel(trace_decay=0.9, actor_step=0.001, step=steps), history)
    ends = results.to_xarray(curves=False).w1
    assert np.array_equal(ends, dataset.w1.isel(step=-1))


def test_a_run_fills_the_axis_of_a_parameter_that_it_lacks(tmp_path):
    sweep = {"learner": ["bounded", "q-learning"], "critic_step": [0.1, 0.2]}
    done = fastac.sweep(
        Study("gosavi-1", steps=300, replicas=1, actor_step=0.1, sweep=sweep), tmp_path
    )
    errors = fastac.results(done).to_xarray("J_error", curves=False).J_error
    assert [len(np.unique(errors.sel(learner=name))) for name in sweep["learner"]] == [2, 1]
    assert np.isfinite(errors).all()
    assert len(fastac.compare(done, measure="J_error").figure().axes) == 4
    assert len(fastac.compare(done).figure().axes) == 1  # every loss is 0, which needs no map


def test_the_figure_shows_the_tables_numbers(grid):
    comparison = fastac.compare(grid)
    curves, sensitivity, heat, _ = comparison.figure("trace_decay,actor_step").axes
    ranked = comparison.tables[0].rows
    means = [row.estimate.value for row in ranked]
    assert [line.get_ydata()[-1] for line in curves.lines] == pytest.approx(means)
    assert sorted(y for line in sensitivity.lines[:3] for y in line.get_ydata()) == means
    for row in ranked:
        cell = [0, 0.001, 0.002].index(row.values["actor_step"]), int(row.values["trace_decay"] > 0)
        assert heat.images[0].get_array()[cell] == row.estimate.value


def test_what_was_not_recorded_comes_from_the_checkpoint(tmp_path):
    runs = [fastac.run("lqr", **LQR, seed=1), fastac.run("lqr", **LQR, seed=2, record="none")]
    runs.append(fastac.run("lqr", **LQR, trace_decay=0, record_replicas=3))
    assert [row.replicas for row in rows(runs, out=tmp_path / "a.png")] == [32, 16]
    table = fastac.results(runs).to_pandas("w1", curves=True)
    assert table.w1[table.step == LQR["steps"]].count() == 48


def test_the_command(grid, tmp_path):
    def invoke(*words):
        return CliRunner().invoke(cli, ["compare", *map(str, words)])

    assert "corrected for 15 comparisons" in invoke(grid.folder, "--top", 2).stdout
    loose = json.loads(invoke(*grid.files[:2], "--json", "-o", tmp_path / "a.pdf").stdout)
    assert [[*row["values"]] for row in loose["tables"][0]["rows"]] == [["actor_step"]] * 2
    assert invoke(grid.folder, "-o", tmp_path / "a.pdf").exit_code == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "w1_eror"}, 'Did you mean "w1_error"'),
        ({"level": 0.95}, "at most 0.5"),
        ({"statistic": "mode"}, "mean, median"),
        ({"against": {"trace_decay": 0}}, "3 settings have"),
        ({"against": {"decay": 0}}, 'Did you mean "trace_decay"'),
        ({"out": "table.doc"}, "must end in"),
        ({"out": "a.png", "axes": "actor"}, 'Did you mean "actor_step"'),
    ],
)
def test_a_mistake_is_named(grid, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        fastac.compare(grid, **options)
    with pytest.raises(InputError, match="no finished run"):
        fastac.compare(tmp_path)
    assert not list(tmp_path.iterdir())
