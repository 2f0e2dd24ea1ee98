from collections.abc import Sequence

import pytest

import fastac
from fastac.language.parameters import Parameters, changed


class Shop(Parameters):
    costs: tuple[float, ...] = (1.0, 2.0)


@pytest.mark.parametrize(("typed", "value"), [("3,4", "(3, 4)"), ("[3.5, 4]", "(3.5, 4.0)")])
def test_a_tuple_can_be_typed(typed, value):
    assert repr(changed(Shop(), {"costs": typed}).costs) == value


def test_a_tuple_of_words_is_refused():
    with pytest.raises(fastac.InputError, match="costs = a,b: must be a number"):
        Shop(costs="a,b")


def test_a_name_in_the_wrong_case_gets_a_hint():
    with pytest.raises(fastac.InputError, match='Did you mean "lqr"'):
        fastac.run("LQR")


@pytest.mark.filterwarnings("error")
def test_rewards_that_overflow_are_a_divergence():
    mdp = fastac.from_arrays([[[1.0]], [[1.0]]], [[1e308, 1e308]], layout="mdptoolbox")
    assert (fastac.run(mdp, discount=0.9, steps=1000, replicas=2).diverged_at > 0).all()


class Loose(Parameters):
    cap: float | None = None
    count: "int | None" = 3
    rates: Sequence[float] = (1.0,)
    weights: fastac.Floats | None = None
    word: str | int = "a"


@pytest.mark.parametrize("note", ["NDArray[np.float64]", "ArrayLike", "NDArray[float] | None"])
def test_numpys_names_for_arrays_take_several_numbers(note):
    cls = type("Mix", (Parameters,), {"__annotations__": {"shares": note}, "shares": None})
    assert cls(shares="0.5,1.5").shares == (0.5, 1.5)


def test_what_is_typed_is_read_under_a_loose_annotation():
    typed = {"cap": "2", "count": "none", "rates": "1.5,2", "weights": "3.0", "word": "7"}
    assert repr([*vars(changed(Loose(), typed)).values()]) == "[2.0, None, (1.5, 2.0), (3.0,), '7']"
    with pytest.raises(fastac.InputError, match=r"count = 2\.5: must be a whole number"):
        Loose(count="2.5")
