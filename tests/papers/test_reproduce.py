"""The command: its files, its verdicts, its exit status and its refusals."""

import csv
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import fastac
from fastac.analysis.statistics import Statistic
from fastac.cli import cli
from fastac.cli.subcommands import reproduce as command
from fastac.papers import claims_table, contents, figure_2
from fastac.papers.experiment import Claim, Range, near, near_share, ratio

ROOT = Path(__file__).parents[2]


def reproduce(*words):
    return CliRunner().invoke(cli, ["reproduce", *map(str, words)])


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_it_writes_traces_figures_and_claims(tmp_path):
    out = tmp_path / "new" / "folder"
    result = reproduce("figure-2", "figure-9", "figure-2", "-o", out, "--seed", 7)
    assert result.exit_code == 0, result.output
    files = files_in(out)
    figures = {"figure-2.png", "figure-9.png"}
    assert files.keys() == {"claims.csv", "claims.md", "traces/figure-2.h5", *figures}
    assert all(files[name].startswith(b"\x89PNG") for name in figures)

    first, *others = csv.DictReader(files["claims.csv"].decode("utf-8-sig").splitlines())
    trace = fastac.open(out / "traces/figure-2.h5")
    errors = np.abs(trace.J[list(trace.step).index(2000)] / [55.7727, 61.4545] - 1).max(axis=1)
    assert trace.settings["seed"] == 7
    assert float(first["measured"]) == pytest.approx(np.median(errors), abs=1e-5)
    assert float(first["low"]) < float(first["measured"]) < float(first["high"])
    for row in (first, *others):
        assert row["claim"] in result.stdout and row["claim"] in files["claims.md"].decode()


def test_a_seed_gives_the_same_claims_in_memory_and_as_json():
    found = fastac.reproduce("figure-2", seed=3, threads=1)
    assert json.loads(reproduce("figure-2", "--seed", 3, "--json").stdout) == found.records()
    assert fastac.reproduce(["figure-2"], seed=4).records() != found.records()


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_other_formats(tmp_path, kind, start):
    fastac.reproduce("figure-9", tmp_path, format=kind)
    assert (tmp_path / f"figure-9.{kind}").read_bytes().startswith(start)


def test_a_wrong_engine_exits_1_and_keeps_its_files(tmp_path, monkeypatch):
    runs = {name: given | {"critic_step": "15/(300+k)"} for name, given in figure_2.RUNS.items()}
    monkeypatch.setattr(figure_2, "RUNS", runs)
    result = reproduce("figure-2", "-o", tmp_path)
    assert result.exit_code == 1
    assert "left their reference range" in result.stderr and "figure-2: J nears" in result.stderr
    assert "OUTSIDE" in result.stdout and "OUTSIDE" in (tmp_path / "claims.md").read_text("utf-8")


def test_a_failed_claim_is_no_error():
    result = reproduce("td-lambda", "figures-4-8")
    assert result.exit_code == 0 and "  fails  " in result.stdout


@pytest.mark.parametrize("kept", ["claims.md", "claims.csv", "figure-2.png", "traces/figure-2.h5"])
def test_nothing_is_replaced_unasked(tmp_path, kept):
    (tmp_path / kept).parent.mkdir(exist_ok=True)
    (tmp_path / kept).write_text("mine")
    result = reproduce("figure-2", "-o", tmp_path)
    assert result.exit_code == 2 and f"{kept} exists" in result.stderr
    assert files_in(tmp_path) == {kept: b"mine"}


def test_overwrite_replaces_only_its_own_files(tmp_path):
    for name in ("claims.md", "figure-2.png", "notes.txt"):
        (tmp_path / name).write_text("mine")
    assert reproduce("figure-2", "-o", tmp_path, "--overwrite").exit_code == 0
    assert [name for name, held in files_in(tmp_path).items() if held == b"mine"] == ["notes.txt"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["table1"], 'Did you mean "table-1"?'),
        (["figure-2", "--seed", "-1"], "seed = -1"),
        (["figure-2", "--threads", "0"], "threads = 0"),
        (["figure-2", "--format", "jpg"], "png, svg, pdf"),
    ],
)
def test_bad_input_leaves_nothing(tmp_path, words, message):
    result = reproduce(*words, "-o", tmp_path / "a" / "b")
    assert result.exit_code == 2 and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_out_may_not_be_a_file(tmp_path):
    (tmp_path / "file").write_text("mine")
    result = reproduce("figure-9", "-o", tmp_path / "file", "--overwrite")
    assert result.exit_code == 2 and "it is a file" in result.stderr
    assert files_in(tmp_path) == {"file": b"mine"}


def test_an_interrupt_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fastac.reproduce(
            "td-lambda", tmp_path / "out", progress=lambda *_: os.kill(os.getpid(), signal.SIGINT)
        )
    assert not list(tmp_path.iterdir())


def test_the_script_has_a_folder_by_default(tmp_path):
    script = [sys.executable, ROOT / "scripts/reproduce.py", "figure-9"]
    subprocess.run(script, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "reproduction/figure-9.png").is_file()


def test_names_are_in_the_help_and_the_docs():
    page = (ROOT / "docs/reproduction.md").read_text("utf-8")
    for name in (*contents.PAPERS, *contents.EXPERIMENTS):
        assert name in command.help.split() and f"`{name}`" in page
    assert [*contents.find([])] == [*contents.find(["gosavi", "table-1", "kimura", "sutton"])]


def test_experiments_that_share_a_run_agree_on_it():
    seen = {}
    for experiment in contents.EXPERIMENTS.values():
        for name, given in experiment.RUNS.items():
            assert seen.setdefault(name, given) == given


@pytest.mark.parametrize(
    ("measured", "verdict", "in_range"),
    [
        ((1.5, 1.0, 2.0), "holds", True),
        ((1.5, 0.9, 1.6), "unclear", True),
        ((1.5, 0.5, 2.5), "unclear", True),
        ((0.5, 0.4, 0.9), "fails", True),
        ((4.0, 2.1, 5.0), "fails", False),
        ((math.nan, math.nan, math.nan), "unclear", False),
        ((math.inf, math.nan, math.nan), "unclear", False),
    ],
)
def test_verdicts_follow_the_interval(measured, verdict, in_range):
    claim = Claim("a | b", "", Statistic(*measured), Range(1, 2), Range(0, 3))
    assert (claim.verdict, claim.in_range) == (verdict, in_range)
    row = claims_table.markdown({"growth": [claim]}, {"growth": "growth.png"}, 0).splitlines()[-1]
    assert row.startswith(r"| a \| b |") and f"| {verdict} |" in row


def test_ranges():
    assert near(10, 3, 25, math.inf, 0.5) == pytest.approx((6.5, 13.5))
    assert near_share(1, 1000, 4000) == (0.995, 1)
    assert ratio(Statistic(4, 3, 6), Statistic(2, 1, 3)) == (2, 1, 6)
    assert ratio(Statistic(4, 3, 6), Statistic(2, -1, 3)).high == math.inf
