"""Break each rule on purpose, in a temporary copy, and check that a test notices.

python scripts/mutate.py [WORD ...]     every mutation, or those whose name has a WORD
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[1]


class Mutation(NamedTuple):
    name: str
    module: str
    right: str
    """Text that stands exactly once in the module."""
    wrong: str
    test: str


MUTATIONS = [
    Mutation(
        "a spread among many features has twice the variance",
        "analysis/theory/__init__.py",
        "self.part(covariance, array) *",
        "self.part(covariance, array) * 2 *",
        "analysis/test_theory.py::test_features_that_outnumber_the_states_cost_by_the_states",
    ),
    Mutation(
        "the ODE stalls at a tie between actions",
        "analysis/theory/asked_rules.py",
        "h / (SHORT * k + 1))",
        "h)",
        "analysis/test_theory.py::test_the_ode_slides_along_a_tie_between_actions",
    ),
    Mutation(
        "an average's error is the iterate's",
        "analysis/measures.py",
        "mean + critic, fixed",
        "critic, fixed",
        "analysis/test_theory.py::test_an_average_has_its_own_errors",
    ),
    Mutation(
        "a GPU's later launches record over the first rows",
        "compiler/cuda/resident.py",
        "columns[:, 2] += row * columns[:, 3]",
        "pass",
        "compiler/test_cuda.py::test_rows_are_recorded_across_launches_and_blocks_of_the_grid",
    ),
    Mutation(
        "a GPU's first steps go unchecked",
        "compiler/cuda/resident.py",
        "elif before is not None:",
        "elif False:",
        "compiler/test_cuda.py::test_one_wrong_bit_stops_the_run_and_harms_no_file",
    ),
    Mutation(
        "a GPU runs past a formula's range",
        "compiler/cuda/entry.py",
        "self._lower(HORIZON, k - 1)",
        "pass",
        "compiler/test_cuda.py::test_a_failure_is_the_cpus_and_the_steps_before_it_are_kept",
    ),
    Mutation(
        "an environment's truncation is taken for a termination",
        "engine/loop.py",
        "terminated |= self.is_played",
        "terminated |= True",
        "models/test_outside.py::test_a_truncation_bootstraps_and_a_termination_does_not",
    ),
    Mutation(
        "copies of an environment share a generator's numbers",
        "models/outside/copies.py",
        "each.state = type(each)(seeds.integers(2**62)).state",
        "pass",
        "models/test_outside.py::test_a_generator_of_its_own_differs_between_replicas",
    ),
    Mutation(
        "the mountain car bounces off its wall",
        "models/control.py",
        "position == LEFT and speed < 0",
        "position < LEFT",
        "models/test_control.py::test_the_compiled_step_is_gymnasiums_on_random_states",
    ),
    Mutation(
        "theory forgets the noise's lags",
        "analysis/theory/chain.py",
        "centred + ahead[self.target] - ahead[self.source]",
        "centred",
        "analysis/test_theory.py::test_the_noise_includes_its_lags",
    ),
    Mutation(
        "theory lets a trace outlive its episode",
        "analysis/theory/fields.py",
        "d.ratio * d.discount * chain.goes_on",
        "d.ratio * d.discount + 0.5 * (chain.row < 0)",
        "analysis/test_theory.py::test_fixed_points_are_numpys",
    ),
    Mutation(
        "Theorem 2 is claimed for shared features",
        "analysis/boundedness.py",
        "if run.shares_features:",
        "if False:",
        "analysis/test_linear_roles.py::test_shared_features_have_no_bound_and_may_be_too_coarse",
    ),
    Mutation(
        "weights take a new value without giving up the old",
        "learners/parts/weighted.py",
        "fma(-x, old, weights[i, column])",
        "weights[i, column]",
        "learners/test_linear.py::test_one_hot_features_give_the_table_bit_for_bit",
    ),
    Mutation(
        "weights: a late entry is paid for earlier steps",
        "learners/parts/traces.py",
        "fma(amount, self.distance, self.excused[i])",
        "self.excused[i]",
        "learners/test_linear.py::test_a_deferred_trace_is_up_to_date_at_each_period",
    ),
    Mutation(
        "weights: an off-policy trace leaves out the ratio",
        "learners/prediction.py",
        "ratio * decay",
        "decay",
        "learners/test_linear.py::test_td_follows_its_twin",
    ),
    Mutation(
        "weights: tdc's correction has the wrong sign",
        "learners/prediction.py",
        "-step * t.discount",
        "step * t.discount",
        "learners/test_linear.py::test_tdc_follows_its_twin",
    ),
    Mutation(
        "rounding may hide a missing row",
        "models/rounding.py",
        " & hides_no_row)",
        ")",
        "models/readers/test_readers_forms.py::test_what_rounding_cannot_explain_is_refused",
    ),
    Mutation(
        "a missing reward is taken for 0",
        "models/readers/rewards.py",
        "and not is_met.all()",
        "and False",
        "models/readers/test_readers_forms.py::test_what_is_in_doubt_is_refused_with_its_cause",
    ),
    Mutation(
        "MATLAB 7.3's axes stay reversed",
        "models/readers/matlab.py",
        "self._read(node).T if kind",
        "self._read(node) if kind",
        "models/readers/test_readers_forms.py::test_a_random_model_is_the_same_in_each_container",
    ),
    Mutation(
        "a workbook's stated size is trusted",
        "models/readers/workbook.py",
        "sheet.reset_dimensions()",
        "pass",
        "models/readers/test_readers_limits.py::test_a_sheet_that_understates_its_size_is_read_whole",
    ),
    Mutation(
        "a narrowed uniform draw keeps its whole chance",
        "engine/following/continuous.py",
        "(high - low) / spread(walk, self.high - self.low)[index]",
        "high - low",
        "engine/test_following.py::test_a_random_simulator_has_the_tables_of_its_plain_twin",
    ),
    Mutation(
        "merged outcomes keep only one's chance",
        "engine/following/merging.py",
        "np.bincount(kinds, chance)",
        "chance[kept]",
        "engine/test_following.py::test_the_tables_have_the_frequencies_of_numpys_draws",
    ),
    Mutation(
        "a discounted time is taken at its mean",
        "engine/following/steps.py",
        " and self._discount == 1",
        "",
        "engine/test_following.py::test_what_cannot_be_followed_is_refused_with_its_cause",
    ),
    Mutation(
        "a cut tail goes uncounted",
        "engine/following/steps.py",
        "return cut + failing, faults",
        "return cut, faults",
        "engine/test_following.py::test_a_failure_that_no_run_would_meet_is_cut_and_the_bound_covers_it",
    ),
    Mutation(
        "luck keeps its mean",
        "learners/parts/luck.py",
        "feature * (sum(slopes) - mean)",
        "feature * sum(slopes)",
        "learners/test_neural.py::test_it_follows_its_twin_with_continuous_actions",
    ),
    Mutation(
        "an untried action keeps its guess",
        "learners/parts/beginnings.py",
        "where(a == t.action, target, worst)",
        "where(a == t.action, target, H[t.state, a])",
        "learners/test_beginnings.py::test_an_action_that_was_never_tried_does_not_win",
    ),
    Mutation(
        "the actor's sign is flipped",
        "kernels/updates.py",
        "towards(h, target, alpha)",
        "towards(h, target, -alpha)",
        "learners/test_twins.py::test_bounded_as_printed",
    ),
    Mutation(
        "the critic skips the greedy check",
        "kernels/updates.py",
        "where(greedy, towards(j, target, beta), j)",
        "towards(j, target, beta)",
        "learners/test_twins.py::test_bounded_as_printed",
    ),
    Mutation(
        "the classical actor is not clipped",
        "kernels/updates.py",
        "clip(h, -limit, limit)",
        "h",
        "learners/test_twins.py::test_classical_with_temperature_clipping_and_exploration",
    ),
    Mutation(
        "the gain is charged per step, not per unit time",
        "learners/parts/criteria.py",
        "self.rho * time",
        "self.rho",
        "learners/test_learners_twins.py::test_average_reward_with_random_times",
    ),
    Mutation(
        "bootstrapping after termination",
        "engine/loop.py",
        "where(terminated | is_last, 0.0, self.discount_over(elapsed))",
        "self.discount_over(elapsed)",
        "learners/test_twins.py::test_eligibility_on_cartpole",
    ),
    Mutation(
        "no bootstrapping at a time limit",
        "engine/loop.py",
        "where(terminated | is_last, 0.0,",
        "where(terminated | (self.deadline <= self.k), 0.0,",
        "learners/test_twins.py::test_bounded_with_terminals_restarts_and_a_time_limit",
    ),
    Mutation(
        "the actor's trace is not cleared",
        "learners/eligibility.py",
        "self.actor.trace.clear()",
        "pass",
        "learners/test_twins.py::test_eligibility_on_cartpole",
    ),
    Mutation(
        "the critic's trace is not cleared",
        "learners/eligibility.py",
        "self.critic_trace.clear()",
        "pass",
        "learners/test_learners_twins.py::test_softmax_actor_on_finite_states",
    ),
    Mutation(
        "a peak is not tracked",
        "compiler/lanes/storage.py",
        "code.select(size > old, size, old)",
        "size",
        "trace/test_trace.py::test_peaks_cover_steps_that_are_not_recorded",
    ),
    Mutation(
        "a negative peak is not tracked",
        "compiler/lanes/storage.py",
        'bits_of(code, code.intrinsic("fabs", value), "i")',
        'bits_of(code, value, "i")',
        "learners/test_twins.py::test_bounded_with_terminals_restarts_and_a_time_limit",
    ),
    Mutation(
        "a write ignores the lanes' mask",
        "compiler/lanes/storage.py",
        "places = code.select(mask, places, bin_)",
        "pass",
        "engine/test_pinned.py",
    ),
    Mutation(
        "lanes that leave a loop overwrite those that left before",
        "compiler/lanes/flow.py",
        "keep_others=True",
        "keep_others=False",
        "language/test_distributions.py::test_lanes_do_not_change_a_bit",
    ),
    Mutation(
        "the checkpoint drops the visit counts",
        "engine/job.py",
        "own[:] = values",
        'own[:] = values * ("visits" not in path)',
        "engine/test_resume.py::test_a_resumed_run_is_an_unbroken_one",
    ),
    Mutation(
        "the checkpoint drops the episode lengths",
        "engine/job.py",
        "self._load_episodes(trace)",
        "pass",
        "engine/test_resume.py::test_extending_keeps_every_row",
    ),
    Mutation(
        "an episode's return runs on into the next",
        "engine/loop.py",
        "self.return_so_far = 0.0",
        "pass",
        "trace/test_episode_returns.py::test_it_is_the_plain_sum",
    ),
    Mutation(
        "a negative constant loses its brackets",
        "language/formula.py",
        "if np.signbit(v)",
        "if False",
        "engine/test_constants.py::test_a_negative_constant_is_raised_whole",
    ),
    Mutation(
        "a replica that never gets there is fast",
        "analysis/summaries.py",
        "first = np.full(replicas, math.inf)",
        "first = np.full(replicas, 1e3)",
        "analysis/test_own_measures.py::test_area_and_first_step_use_every_row",
    ),
    Mutation(
        "the area skips a piece between stretches",
        "analysis/summaries.py",
        "first + count + 1",
        "first + count",
        "analysis/test_own_measures.py::test_area_and_first_step_use_every_row",
    ),
    Mutation(
        "a diverged replica is best where lower is better",
        "analysis/measuring.py",
        "-math.inf if higher else math.inf",
        "-math.inf",
        "analysis/test_own_measures.py::test_a_diverged_replica_is_the_worst_in_either_direction",
    ),
    Mutation(
        "a study's index can name code",
        "studies/study_measure.py",
        "is_read=True",
        "is_read=False",
        "studies/test_measures_in_studies.py::test_an_index_cannot_name_code_to_run",
    ),
    Mutation(
        "an ordered store gives out its greatest item",
        "models/events/stores.py",
        "slots[b + i] < slots[a + i]",
        "slots[b + i] > slots[a + i]",
        "models/events/test_waits.py::test_a_filter_store_and_a_priority_store[python]",
    ),
    Mutation(
        "a signal beside a request goes unheard",
        "models/events/queues.py",
        "self._fired += 1",
        "self._fired += 0",
        "models/events/test_waits.py::test_the_first_of_a_request_a_signal_a_process_and_a_timeout",
    ),
    Mutation(
        "the counter is written before the rows",
        "trace/writer.py",
        "            for name, values in rows.items():",
        '            self.put("committed", 0, first + len(rows["step"]))\n'
        "            for name, values in rows.items():",
        "engine/test_resume.py::test_any_write_may_be_the_last",
    ),
    Mutation(
        "the heap reverses simultaneous events",
        "models/events/calendar.py",
        "self.key[slot] < self.key[self.slot[place]]",
        "self.key[slot] > self.key[self.slot[place]]",
        "models/events/test_events.py::test_events_come_in_simpys_order[3-17-1]",
    ),
    Mutation(
        "the list reverses simultaneous events",
        "models/events/calendar.py",
        "later = held[0] > due",
        "later = held[0] >= due",
        "models/events/test_events.py::test_events_come_in_simpys_order[3-8-1]",
    ),
    Mutation(
        "starts wait their turn",
        "models/events/processes.py",
        "self.post(WAKE, row, urgent=True)",
        "self.post(WAKE, row)",
        "models/events/test_simpy_order.py::test_uncompiled",
    ),
    Mutation(
        "the newest holder is ousted",
        "models/events/resources.py",
        "(granted < since)",
        "(granted > since)",
        "models/events/test_simpy_order.py::test_uncompiled",
    ),
    Mutation(
        "a handler's variables are not kept",
        "compiler/generators/liveness.py",
        " | exits.interrupted | _read(wait",
        " | _read(wait",
        "models/events/test_simpy_order.py::test_uncompiled",
    ),
    Mutation(
        "a quantile is its bucket's edge",
        "analysis/gauges.py",
        "(edges + (1 << (51 - BUCKET_BITS)))",
        "edges",
        "models/test_tallies.py::test_a_tally_of_any_sign_and_scale",
    ),
    Mutation(
        "a class's body keeps its defaults",
        "compiler/class_bodies.py",
        "**vars(cls), **parameters}",
        "**parameters, **vars(cls)}",
        "models/events/test_processes.py::test_a_class_body_follows_the_parameters_and_a_helper_may_leave_lanes",
    ),
    Mutation(
        "accrual is not discounted",
        "models/events/clock.py",
        "rate * self.worth * time * mean",
        "rate * self.worth * time",
        "models/events/test_events.py::test_accrued_rewards_are_discounted_exactly",
    ),
    Mutation(
        "no correction for multiple comparisons",
        "studies/compare.py",
        "test(pairs, self.level, self.comparisons)",
        "test(pairs, self.level, 1)",
        "studies/test_compare.py::test_settings_are_ranked_and_paired_with_the_best",
    ),
    Mutation(
        "the p-value ignores the number of comparisons",
        "studies/inference.py",
        "flip_test(pairs) * comparisons",
        "flip_test(pairs)",
        "studies/test_compare.py::test_with_no_true_difference_claims_are_as_rare_as_stated",
    ),
    Mutation(
        "the warm-up stays in the statistics",
        "engine/timeline/course.py",
        "if self.passed == self.warm:",
        "if self.passed == -1:",
        "studies/test_simulate.py::test_the_warm_up_is_left_out_exactly",
    ),
    Mutation(
        "a long step runs past the end",
        "engine/timeline/course.py",
        "if elapsed == 1.0 else self.due",
        "if elapsed == 1.0 else end",
        "studies/test_simulated_time.py::test_a_step_that_is_cut_counts_where_it_began",
    ),
    Mutation(
        "a tally that got nothing ranks as the worst",
        "studies/compare.py",
        "if not skips:",
        "if True:",
        "studies/test_simulated_rankings.py::test_a_replica_that_saw_nothing_is_not_the_worst",
    ),
    Mutation(
        "a policy draws from the model's stream",
        "engine/timeline/course.py",
        "self.way.choose(model, self.guard, state, self.period, self.dice)",
        "self.way.choose(model, self.guard, state, self.period, rng)",
        "studies/test_simulate.py::test_a_policy_that_draws_leaves_the_models_numbers_alone",
    ),
    Mutation(
        "an interval ignores skew",
        "analysis/confidence.py",
        "(t + max(lean, 0))",
        "t",
        "analysis/test_confidence.py::test_skewed_replicas_are_still_covered",
    ),
    Mutation(
        "a cycle passes for a start",
        "analysis/settling.py",
        "if stands_out and matters",
        "if matters",
        "analysis/test_confidence.py::test_each_pattern_is_told_from_the_others",
    ),
    Mutation(
        "a log shows replica 0",
        "engine/timeline/witness.py",
        "run.single_out(replica)",
        "run.single_out(0)",
        "studies/test_watch.py::test_the_log_is_what_that_replica_did",
    ),
]


def run(tests: list[str], mutation: Mutation | None = None) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        for part in ("fastac", "tests", "scripts", "data"):
            shutil.copytree(
                ROOT / part, Path(folder, part), ignore=shutil.ignore_patterns("__pycache__")
            )
        shutil.copy(ROOT / "pyproject.toml", folder)
        if mutation:
            file = Path(folder, "fastac", mutation.module)
            file.write_text(file.read_text().replace(mutation.right, mutation.wrong))
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-xq", "--tb=no", *(f"tests/{t}" for t in tests)],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": folder, "COLUMNS": "200"},
            capture_output=True,
            text=True,
        )


def main(words: list[str]) -> None:
    chosen = [m for m in MUTATIONS if not words or any(word in m.name for word in words)]
    if not chosen:
        sys.exit("No mutation has such a name.")
    for mutation in chosen:
        if (ROOT / "fastac" / mutation.module).read_text().count(mutation.right) != 1:
            sys.exit(f"{mutation.module} should have this exactly once: {mutation.right}")
    intact = run(sorted({mutation.test for mutation in chosen}))
    if intact.returncode:
        sys.exit(f"The tests fail with nothing broken:\n{intact.stdout}{intact.stderr}")

    survivors = 0
    for mutation in chosen:
        result = run([mutation.test], mutation)
        caught = result.returncode == pytest.ExitCode.TESTS_FAILED
        survivors += not caught
        print("caught  " if caught else "SURVIVED", mutation.name)
        print("        ", result.stdout.splitlines()[-3 if caught else -1], flush=True)
    sys.exit(f"{survivors} of {len(chosen)} survived." if survivors else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
