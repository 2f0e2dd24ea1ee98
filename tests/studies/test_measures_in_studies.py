"""Measures of the user's own in `sweep`, `compare`, `results` and `export`."""

import csv
import json
import shutil

import numpy as np
import pytest
from analysed import case_2, fastac_, run, runaway

import fastac
from fastac.analysis.measures import final

CODE = """import fastac
def gap(trace):
    return abs(trace.J[:, :, 0] - 53.0333)
mine = fastac.OwnMeasure(gap, better="lower", title="gap of J")
"""
STUDY = """model = "gosavi-1"
steps = 3000
replicas = 16
critic_step = "k**-p"
levelling = false
initial = 0
measure = "area(own.py:mine)"
[sweep]
p = [1, 0.5, 0.75]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "own.py").write_text(CODE)
    (folder / "study.toml").write_text(STUDY)
    fastac.sweep(folder / "study.toml", folder / "runs", threads=1)
    return folder


def test_a_studys_measure_is_kept_without_its_code(folder, tmp_path):
    copy = shutil.copytree(folder / "runs", tmp_path / "copy")
    assert "own.py" not in (copy / "index.json").read_text()
    (table,) = fastac.compare(copy).tables
    assert [row.values["p"] for row in table.rows] == [0.5, 0.75, 1]
    assert table.measure.name == "area(mine)" and table.rows[-1].verdict == "worse"
    direct = final(table.rows[0].traces[0], f"area({folder}/own.py:gap)")
    assert table.rows[0].estimate.value == pytest.approx(direct.mean())
    assert {"area(mine)", "loss"} <= {*fastac.results(copy).to_pandas()}
    assert fastac.results(copy).to_xarray("mine").mine.notnull().all()


def test_an_index_cannot_name_code_to_run(folder, tmp_path):
    copy = shutil.copytree(folder / "runs", tmp_path / "copy")
    stored = json.loads((copy / "index.json").read_text())
    stored["measure"]["of"] = f"{folder}/own.py:gap"
    (copy / "index.json").write_text(json.dumps(stored))
    with pytest.raises(fastac.InputError, match="unknown measure"):
        fastac.compare(copy, better="lower")


def test_no_direction_is_guessed(folder, monkeypatch):
    monkeypatch.chdir(folder)
    plain = fastac_("compare runs --measure own.py:gap").stdout
    assert "lower" in plain and "worse" not in plain and "Say --better" in plain
    for way, best in {"lower": 0.5, "higher": 1}.items():
        said = fastac_(f"compare runs --measure own.py:gap --better {way} --json").stdout
        rows = json.loads(said)["tables"][0]["rows"]
        assert rows[0]["values"]["p"] == best and rows[-1]["verdict"] == "worse"


def test_without_a_direction_a_diverged_replica_is_neither_high_nor_low():
    runs = runaway(), run("lqr", steps=1000)
    (table,) = fastac.compare(runs, measure="w[1]").tables
    assert np.isnan(table.rows[1].estimate.value) and table.rows[1].verdict == "not shown"


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_replicas_that_never_get_there_are_slowest(folder, statistic):
    wanted = "first_within(mine, 10)"
    found = fastac.compare(folder / "runs", measure=wanted, statistic=statistic)
    best, *_, last = found.tables[0].rows
    assert (best.missed, last.missed, last.replicas) == (0, 16, 16)
    assert last.estimate.value == np.inf and last.verdict == "worse" and "no value" in found.text()


def test_results_as_a_table_are_in_numeric_order(folder):
    lines = fastac_(
        f"results {folder}/runs --measure J[1] --measure optimal --table markdown"
    ).stdout
    cells = [line.strip("| ").split("|") for line in lines.splitlines() if line.startswith("|")]
    assert [row[0].strip() for row in cells[2:]] == ["0.5", "0.75", "1"]
    slow = next(run.trace for run in fastac.results(folder / "runs") if run.values["p"] == 1)
    assert float(cells[-1][3].split()[0]) == pytest.approx(slow.J[-1, :, 0].mean(), rel=0.01)


def test_export(tmp_path):
    trace = case_2()
    wanted = ["H[1,2]", "area(loss)", fastac.OwnMeasure(lambda t: -t.reward[:], name="=cost")]
    saved = np.load(fastac.export(trace, tmp_path / "a.npz", measure=wanted, arrays="J"))
    assert np.array_equal(saved["H[1,2]"], trace.H[:, :, 0, 1]) and saved["step"][-1] == trace.steps
    assert np.array_equal(saved["=cost"], -trace.reward[:])
    assert np.array_equal(saved["area(loss)"], final(trace, "area(loss)"))
    with fastac.export(trace, tmp_path / "a.csv", measure=wanted, rows=1).open() as file:
        lines = list(csv.DictReader(file))
    assert {line["variable"] for line in lines} == {"H[1,2]", "area(loss)", "'=cost"}
    entries = [float(line["value"]) for line in lines[: trace.replicas]]
    assert entries == trace.H[-1, :, 0, 1].tolist()
    with pytest.raises(fastac.InputError, match="two measures are named measure"):
        fastac.export(trace, tmp_path / "b.csv", measure=[lambda t: 1, lambda t: 2])
