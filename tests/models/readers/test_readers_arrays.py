from contextlib import suppress

import numpy as np
import pytest
from finite_models import array_rows, mangled, optimal_values, outcome, random_arrays, rows
from scipy import sparse

import fastac
from fastac.errors import InputError
from fastac.models.readers import npz, read
from fastac.models.readers.arrays import from_arrays

P = np.array([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]])
R = np.array([[5, 10], [-1, 2]])
AXES = {"mdptoolbox": (0, 1, 2), "quantecon": (1, 0, 2), "matlab": (1, 2, 0)}
PUTERMAN_R, PUTERMAN_Q = [[5, 10], [-1, -np.inf]], [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]]
PAIRS = {"s_indices": [1, 0, 0], "a_indices": [0, 0, 1]}
PAIR_R, PAIR_Q = [-1, 5, 10], [[0, 1], [0.5, 0.5], [0, 1]]


@pytest.mark.parametrize("layout", AXES)
def test_two_states_in_every_layout(layout):
    model = from_arrays(P.transpose(AXES[layout]).tolist(), R, layout=layout)
    assert optimal_values(model, 0.99) == pytest.approx([392.299107, 386.160714], abs=1e-6)


@pytest.mark.parametrize("seed", range(15))
def test_every_form_gives_the_same_model(tmp_path, seed):
    P, R = random_arrays(seed)
    actions, states, _ = P.shape
    expected = array_rows(P, R)
    for layout, axes in AXES.items():
        named = {"layout": layout} if actions == states else {}
        arrays = {"P": P.transpose(axes), "R": R.transpose(axes), **named}
        assert rows(from_arrays(**arrays)) == expected
        np.savez_compressed(tmp_path / "m.npz", **arrays)
        assert outcome(tmp_path / "m.npz") == expected

    stack = np.empty(actions, object)  # as MDPtoolbox's own examples hold them
    stack[:] = [sparse.csr_matrix(p) for p in P]
    assert rows(from_arrays(stack, R)) == expected
    assert rows(from_arrays(tuple(stack), [sparse.coo_array(r) for r in R])) == expected

    a, s = np.divmod(np.arange(actions * states), states)
    flat = (sparse.csc_array(x.reshape(-1, states)) for x in (P, R))
    assert rows(from_arrays(*flat, s_indices=s, a_indices=a)) == expected

    a, s, t = index = np.nonzero(P)
    columns = {
        "state": s,
        "action": a,
        "next_state": t,
        "probability": P[index],
        "reward": R[index],
    }
    np.savez(tmp_path / "m.npz", **columns)
    assert outcome(tmp_path / "m.npz") == expected


def test_rewards_by_pair_or_by_state():
    three = np.full((2, 3, 3), 1 / 3)
    by_pair = np.arange(6).reshape(3, 2)
    for given in (by_pair, by_pair.T, sparse.csr_array(by_pair)):
        model = from_arrays(three, given)
        assert model.expected(model.reward) == pytest.approx(by_pair)
    model = from_arrays(P, [1, 2], layout="mdptoolbox")
    assert model.expected(model.reward).tolist() == [[1, 1], [2, 2]]


def test_rewards_by_action_do_not_change_meaning_with_the_number_of_states():
    def by_action(states):
        rewards = [np.full(states, 1.0), np.full(states, 10.0)]
        model = fastac.from_arrays([np.eye(states)] * 2, rewards, layout="mdptoolbox")
        return fastac.solve(model, discount=0).value.tolist()

    with suppress(fastac.InputError):
        assert by_action(3) == [10] * 3
        assert by_action(2) == [10] * 2


@pytest.mark.parametrize("name", ["R", "time", "reward_rate", "terminal"])
@pytest.mark.parametrize("layout", [*AXES, "sparse", None])
@pytest.mark.parametrize("form", [np.array, list, tuple, np.ndarray.tolist, sparse.csr_array])
def test_no_table_is_taken_at_one_size_and_turned_over_at_another(name, layout, form):
    def reading(states, turned):
        table = np.full((states, 2), 1.0 * (name != "terminal"))
        table[:, 1] += 1
        stay = np.stack([np.eye(states)] * 2).transpose(AXES.get(layout, (0, 1, 2)))
        given = {"P": stay, "R": 0, "time": 1, "layout": layout}
        if layout == "sparse":
            given |= {"P": [*map(sparse.csr_array, stay)], "layout": None}
        with suppress(InputError):
            model = from_arrays(**given | {name: form(table.T if turned else table)})
            found = model.expected(1.0 * getattr(model, {"R": "reward"}.get(name, name)))
            return "right" if np.array_equal(found, table) else "wrong"

    assert reading(3, False) == "right" and reading(2, False) != "wrong"
    assert reading(3, True) is None or (reading(3, True), reading(2, True)) == ("right", None)


def test_rewards_for_each_action_are_read_where_the_sizes_differ():
    model = from_arrays([np.eye(3)] * 2, [np.arange(3), np.full(3, 10)], layout="mdptoolbox")
    assert model.expected(model.reward).tolist() == [[0, 10], [1, 10], [2, 10]]


def test_options_reach_the_model(tmp_path):
    options = {"start": [1, 0], "time": [[1, 2], [3, 4]], "terminal": [False, True], "beta": 0.5}
    names = {"states": ["up", "down"], "actions": [1, 2]}
    np.savez(tmp_path / "m.npz", Q=P, R=R, layout="mdptoolbox", **options, **names)
    model = read(tmp_path / "m.npz")
    assert rows(model) == [
        ("up", 1, "down", 0.5, 5, True),
        ("up", 1, "up", 0.5, 5, False),
        ("up", 2, "down", 1, 10, True),
    ]
    assert (model.time.tolist(), model.start.tolist(), model.discount) == ([1, 1, 2], [1, 0], 0.5)


@pytest.mark.parametrize("form", ["product", "pairs", "sparse pairs"])
def test_putermans_example_as_a_discrete_dp(form):
    DiscreteDP = pytest.importorskip("quantecon.markov").DiscreteDP
    if form == "product":
        dp = DiscreteDP(PUTERMAN_R, PUTERMAN_Q, 0.95)
    else:
        dp = DiscreteDP(
            PAIR_R, PAIR_Q if form == "pairs" else sparse.csr_matrix(PAIR_Q), 0.95, **PAIRS
        )
    model = read(dp)
    assert model.available.tolist() == [[True, True], [True, False]]
    assert optimal_values(model, model.discount) == pytest.approx([-8.571429, -20], abs=1e-6)


def test_a_row_of_zeros_is_unavailable_unless_it_pays():
    Q = [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]]
    assert not from_arrays(Q, [[5, 10], [-1, 0]], layout="quantecon").available[1, 1]
    with pytest.raises(InputError, match="state 1, action 1 add up to 0, not 1"):
        from_arrays(Q, [[5, 10], [-1, 7]], layout="quantecon")


def test_rounded_rows_are_accepted():
    rounded = np.random.default_rng(0).dirichlet(np.ones(300), (2, 300)).astype(np.float32)
    assert from_arrays(rounded, 0).expected(1.0) == pytest.approx(1, abs=1e-14)
    assert from_arrays([[[1.0000000000000002]]], 0).probability.tolist() == [1]


def test_a_large_sparse_model_stays_sparse():
    stay = sparse.eye_array(300_000, format="csr")
    assert from_arrays([stay, stay], [stay, 2 * stay]).reward.sum() == 900_000


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"layout": None}, "as many states as actions, so its axes must be named"),
        ({"layout": "quantecom"}, 'Did you mean "quantecon"'),
        ({"P": np.ones((3, 2, 3)) / 3}, "axes are not equally long"),
        ({"P": P[0]}, "needs three axes"),
        ({"P": [[[1], [1, 0]]]}, "rows of equal length"),
        ({"P": P + 0j}, "real numbers"),
        ({"P": P * 0.9}, "add up to 0.9, not 1"),
        ({"P": P * np.nan}, "the probability is nan"),
        ({"P": np.zeros((0, 0, 0)), "R": 0}, "no transitions"),
        ({"R": [1, 2, 3]}, r"R has shape \(3,\)"),
        ({"R": None}, "R must be an array"),
        ({"R": R * np.inf}, "the reward is inf"),
        ({"R": list(R)}, "np.column_stack"),
        ({"P": [*map(sparse.csr_array, P)], "layout": "matlab"}, "one for each action"),
        ({"R": [*map(sparse.csr_array, P)], "layout": "quantecon"}, "one for each action"),
        (
            {"P": P[0], "R": 1, "s_indices": [1, 0], "a_indices": [0, 0], "terminal": [0, 1]},
            "as many pairs as states",
        ),
        ({"start": [0.5, 0.4]}, "start distribution"),
        ({"discount": 1.5}, "discount = 1.5: must be at most 1"),
        ({"terminal": [1]}, r"terminal has shape \(1,\)"),
        ({"terminal": 2 * P}, "terminal must hold True or False"),
        ({"states": ["a"]}, "list of 2 labels"),
        ({"states": ["a", "a"]}, "two states have the same label"),
        ({"P": PAIR_Q, "R": PAIR_R, "s_indices": [0, 0, 1]}, "a_indices"),
        ({"P": PAIR_Q, "R": PAIR_R, **PAIRS, "a_indices": [0, 0, 0]}, "same pair twice"),
        ({"P": PAIR_Q, "R": PAIR_R, **PAIRS, "a_indices": [0, 0, 10**9]}, "above the limit"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        from_arrays(**{"P": P, "R": R, "layout": "mdptoolbox", **changes})


def test_bad_archives_are_refused(tmp_path, monkeypatch):
    def refusal(**arrays):
        np.savez(tmp_path / "m.npz", **arrays)
        return outcome(tmp_path / "m.npz")

    one = {"action": [0], "next_state": [0], "probability": [1], "reward": [0]}
    assert "axes must be named" in refusal(P=P, R=R)
    assert '"P" holds Python objects' in refusal(P=np.array([sparse.csr_array(P[0])]), R=R)
    assert 'Did you mean "terminal"' in refusal(P=P, R=R, termnal=[0, 1])
    assert 'no array named "R"' in refusal(P=P)
    assert "two arrays give P" in refusal(P=P, Q=P, R=R)
    assert "whole numbers" in refusal(state=[0.5], **one)
    assert "one entry for each" in refusal(state=[0, 0], **one)
    assert "above the limit" in refusal(state=[2 * 10**9], **one)
    monkeypatch.setattr(npz, "MAX_BYTES", 100)
    assert "above the limit of 100" in refusal(P=P, R=R)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_mangled_archive_is_the_same_model_or_refused(tmp_path, save):
    save(path := tmp_path / "m.npz", P=P, R=R, layout="mdptoolbox")
    whole = outcome(path)
    for data in mangled(path.read_bytes(), seed=3, count=300):
        path.write_bytes(data)
        assert isinstance(result := outcome(path), str) or result == whole
