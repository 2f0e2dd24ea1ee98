"""`rewards` and `columns` work wherever a model is taken, and displace no user's parameter."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner
from garden import HEAD, MOVES, PAIRS, ROWS, VALUES, text

import fastac
from fastac.cli import cli
from fastac.learners.bounded import Bounded
from fastac.models.classics import Forest

HOW = {"rewards": "r.csv", "columns": ",".join(HEAD[:4]), "discount": 0.9}
FLAGS = [word for name, value in HOW.items() for word in (f"--{name}", str(value))]
SHORT = {"steps": 10, "replicas": 1, "threads": 1, "backend": "python"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_bytes(text(*MOVES))
    (tmp_path / "r.csv").write_bytes(text(*PAIRS))


def test_solve():
    printed = CliRunner().invoke(cli, ["solve", "t.csv", *FLAGS, "--json"]).output
    assert json.loads(printed)["value"] == pytest.approx(VALUES)
    frame = pd.DataFrame(ROWS, columns=HEAD)
    assert fastac.solve(frame, discount=0.9, rewards=None).value == pytest.approx(VALUES)


def test_columns_given_twice_both_count(tmp_path):
    (tmp_path / "a.csv").write_bytes(
        text(["x", *HEAD[1:], "net"], *([*r[:4], 9, r[4]] for r in ROWS))
    )
    flags = ["--columns", "reward=net", "--columns", "state=x", "--discount", "0.9", "--json"]
    printed = CliRunner().invoke(cli, ["solve", "a.csv", *flags]).output
    assert json.loads(printed)["value"] == pytest.approx(VALUES)


def test_run_keeps_the_model_and_spares_its_files():
    assert fastac.run("t.csv", **HOW, **SHORT).mdp.reward.tolist() == [-1, -1, 0, 4, 4]
    with pytest.raises(fastac.InputError, match="is what this command reads"):
        fastac.run("t.csv", **HOW, **SHORT, out="r.csv", overwrite=True)


def test_evaluate(tmp_path):
    (tmp_path / "whole.csv").write_bytes(text(HEAD, *ROWS))
    play = ["--policy", "water,skip", "--episodes", "8", "--backend", "python", "--json"]
    apart, whole = (
        json.loads(CliRunner().invoke(cli, ["evaluate", *given, *play]).output)
        for given in (["t.csv", *FLAGS], ["whole.csv", "--discount", "0.9"])
    )
    assert json.dumps(apart).replace("t.csv", "whole.csv") == json.dumps(whole)


@pytest.mark.filterwarnings("ignore")
def test_simulate(tmp_path):
    (tmp_path / "whole.csv").write_bytes(text(HEAD, *ROWS))
    play = {"policy": "water,skip", "until": 50, "replicas": 2, "backend": "python", "threads": 1}
    apart = fastac.simulate("t.csv", rewards=HOW["rewards"], columns=HOW["columns"], **play)
    assert str(apart).replace("t.csv", "whole.csv") == str(fastac.simulate("whole.csv", **play))


def test_a_study_sweeps_rewards_from_beside_its_file(tmp_path, monkeypatch):
    (tmp_path / "s.csv").write_text("dry,1\nlush,2\n")
    (tmp_path / "study.toml").write_text(
        f'model = "t.csv"\ncolumns = {HEAD[:4]}\ndiscount = 0.9\nsteps = 10\nreplicas = 2\n'
        '[sweep]\nrewards = ["r.csv", "s.csv"]'
    )
    monkeypatch.chdir(tmp_path.parent)
    done = fastac.sweep(tmp_path / "study.toml", tmp_path / "out", threads=1, backend="python")
    paid = [fastac.open(tmp_path / "out" / file).mdp.reward.tolist() for file in done.files]
    assert paid == [[-1, -1, 0, 4, 4], [1, 1, 1, 2, 2]]


class Orchard(Forest):
    columns: int = fastac.parameter(3, "of trees")


class Wide(Bounded):
    columns: int = fastac.parameter(3, "of something")


def test_a_users_own_parameter_keeps_its_name():
    assert fastac.run(Orchard, columns=5, **SHORT).settings["model"]["parameters"]["columns"] == 5
    own = HOW | {"columns": 5, "set": {"model.columns": HOW["columns"]}}
    trace = fastac.run("t.csv", Wide, **own, **SHORT)
    assert trace.settings["learner"]["parameters"]["columns"] == 5
    (setting,) = fastac.Study("t.csv", Wide, **own).settings()
    assert setting.configured().learner.columns == 5
    with pytest.raises(
        fastac.InputError, match=r"rewards is for a model in a file\. forest is not"
    ):
        fastac.solve("forest", rewards="r.csv")
