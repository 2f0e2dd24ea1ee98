import csv

import numpy as np
import pytest
from simulated import Bank, Count, Echo, Gate

import fastac

pytestmark = pytest.mark.filterwarnings("ignore::fastac.UnsettledWarning")


def test_the_log_is_what_that_replica_did():
    found = fastac.simulate(Gate, "below", until=200, threads=1, seed=4)
    log = fastac.watch(found, replica=11, rows=1e4)
    time, met = np.r_[log["time"], 200], log["met"]
    assert np.nanmean(met) == found["met"].by_replica[11]
    assert log["inside"] @ np.diff(time) == pytest.approx(found["inside"].observed.total[11])
    assert log["reward"].sum() == pytest.approx(found.reward_rate.observed.total[11])
    decisions = [row for row in log if row["event"] == "(decision)"]
    assert [row["state"] for row in decisions] == met[~np.isnan(met)].tolist()
    assert all((row["action"] == "admit") == (row["state"] < 5) for row in decisions)
    assert [*fastac.watch(Gate, "below", seed=4, replica=11, rows=9)] == [*log][:9]


def test_a_late_stretch_is_the_same_as_from_the_start():
    whole, late = (fastac.watch(Gate, "random", since=at, until=150) for at in (0, 140))
    assert [*late] == [row for row in whole if row["time"] >= 140] and len(late) > 9


def test_processes_show_their_numbers_and_lines():
    found = fastac.simulate(Bank, until=5040, warm_up=5000, threads=1, replicas=2)
    frame = fastac.watch(found, replica=1, since=5000, until=5040).to_pandas()
    assert frame["wait"].count() == found["wait"].observed.weight[1]
    assert frame["wait"].mean() == pytest.approx(found["wait"].by_replica[1], rel=1e-14)
    first = Bank.customer.__code__.co_firstlineno
    lines = frame[frame.event == "customer"].groupby("process").line.agg(tuple)
    assert lines.mode()[0] == (first + 1, first + 3, first + 5)


def test_a_step_model_has_a_row_for_each_step():
    log = fastac.watch(Count, Echo, last=3, until=7)
    assert log["episode"].tolist() == [0, 0, 0, 1, 1, 1, 2] and not log.is_cut
    assert log["reward"].tolist() == log["action_0"].tolist() == [0, 0, 1, 2, 0, 1, 2]


def test_a_failure_keeps_the_rows_before_it():
    log = fastac.watch(Count, Echo, factor=300_000)
    assert log["reward"].tolist()[:5] == [0, 0, 3e5, 6e5, 9e5]
    assert "chose action 1200000" in log.failure and log.failure in repr(log)


def test_the_table_is_safe_and_the_plot_has_each_column(tmp_path):
    log = fastac.watch(Gate, "random", rows=40)
    log.to_csv(tmp_path / "log.csv")
    rows = [*csv.DictReader((tmp_path / "log.csv").read_text().splitlines())]
    assert {row["action"] for row in rows} == {"", "admit", "'=refuse"}
    assert [float(row["time"]) for row in rows] == log["time"].tolist()
    labels = [ax.get_ylabel() for ax in log.plot(tmp_path / "log.png")]
    assert labels == ["event", "state", "action", "reward so far", "arrivals", "inside", "met"]
