import numpy as np
import pytest
from finite_models import optimal_values, rows
from scipy import stats

from fastac.errors import InputError
from fastac.models.classics import Forest, Garnet, Gridworld, RiverSwim


def test_forest():
    assert optimal_values(Forest().build(), 0.9) == pytest.approx([26.244, 29.484, 33.484])
    model = Forest(size=4, wait_reward=7, cut_reward=3).build()
    assert model.expected(model.reward).tolist() == [[0, 0], [0, 1], [0, 1], [7, 3]]


def test_riverswim():
    values = [1530.963998, 2097.987701, 3064.028084, 4520.866762, 6680.874751, 9875.275470]
    assert optimal_values(RiverSwim().build(), 0.9) == pytest.approx(values, abs=1e-6)
    assert RiverSwim(size=3, from_bank=True).build().start.tolist() == [1, 0, 0]


def test_gridworld():
    values = optimal_values(Gridworld().build(), 0.9).reshape(5, 5)
    assert values[0, 1] == pytest.approx(24.419428, abs=1e-6)
    assert values[0].round(1).tolist() == [22.0, 24.4, 22.0, 19.4, 17.5]  # the book's Figure 3.5


def test_slipping_at_every_step_is_the_random_policy():
    values = optimal_values(Gridworld(slip=1).build(), 0.9)
    assert values[:5].round(1).tolist() == [3.3, 8.8, 4.4, 5.3, 1.5]  # the book's Figure 3.2


def test_a_garnet_depends_on_its_seed_alone():
    first, again, other = (rows(Garnet(model_seed=seed).build()) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("size, branches", [(12, 3), (12, 7), (3, 3), (5, 1)])
def test_garnet_successors_are_distinct_and_uniform(size, branches):
    model = Garnet(size=size, choices=1000, branches=branches).build()
    successors = np.sort(model.next_state.reshape(-1, branches))
    assert len(successors) == size * 1000
    assert (np.diff(successors) > 0).all()
    assert stats.chisquare(np.bincount(successors.ravel())).pvalue > 0.001
    if branches > 1:
        gaps = stats.beta(1, branches - 1)
        assert stats.kstest(model.probability[::branches], gaps.cdf).pvalue > 0.001


def test_impossible_sizes_are_refused():
    with pytest.raises(InputError, match="branches = 5: must be at most size, 4"):
        Garnet(size=4, branches=5)
    for kind in (Forest, RiverSwim, Gridworld, Garnet):
        with pytest.raises(InputError, match="above the limit"):
            kind(size=10**10).build()
