import json
import shutil
import signal

import numpy as np
import pytest
from click.testing import CliRunner
from sweeps import (
    DATA,
    assert_same_bits,
    assert_same_folders,
    command,
    long_study,
    traces,
    under_way,
    wait_for,
)

import fastac
from fastac import InputError, RunError, Study
from fastac.cli import cli
from fastac.engine.job import Job
from fastac.files import Destination
from fastac.models import readers

SMALL = {"steps": 300, "replicas": 1}
FILE = 'model = "gosavi-1"\nsteps = 300\nreplicas = 1\n[sweep]\nactor_step = [0.1, 0.2]\n'


def study(**sweep):
    return Study("gosavi-1", **SMALL, sweep=sweep)


def written(tmp_path, text=FILE):
    (tmp_path / "study.toml").write_text(text, encoding="utf-8", newline="")
    return tmp_path / "study.toml"


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("*.h5")}


def test_each_file_is_the_ordinary_run_of_its_setting(tmp_path):
    done = fastac.sweep(study(actor_step=[0.1, 0.2], seed=[3, 4]), tmp_path / "new" / "out")
    index = json.loads((done.folder / "index.json").read_text())
    assert [tuple(run["values"].values()) for run in index["runs"]] == [
        (0.1, 3), (0.1, 4), (0.2, 3), (0.2, 4)
    ]  # fmt: skip
    for run in index["runs"]:
        alone = fastac.run("gosavi-1", **SMALL, **run["values"])
        assert_same_bits(fastac.open(done.folder / run["file"]), alone)
    assert len(list(done.folder.iterdir())) == 5


def test_only_what_is_missing_runs(tmp_path):
    fastac.sweep(study(actor_step=[0.1], restart=[0.01, 0.5]), tmp_path)
    before = stamps(tmp_path)
    done = fastac.sweep(study(restart=["5e-1", 0.01], actor_step=[0.3, 0.1]), tmp_path)
    assert (len(done.files), done.missing) == (4, 2)
    assert stamps(tmp_path).items() > before.items()
    usual = fastac.run("gosavi-1", **SMALL, actor_step=0.1).settings
    typed = {name: [usual[name]] for name in ("restart", "revisit")}
    fastac.sweep(study(actor_step=[0.1], **typed), tmp_path)
    assert fastac.sweep(study(actor_step=[0.1]), tmp_path).missing == 0  # those are the defaults
    done.files[0].unlink()
    assert fastac.sweep(study(restart=[0.5, 0.01], actor_step=[0.3, 0.1]), tmp_path).missing == 1


@pytest.mark.parametrize("harm", ["swapped", "cut short", "extended"])
def test_another_file_under_a_runs_name_is_neither_believed_nor_lost(tmp_path, harm):
    plan = study(actor_step=[0.1, 0.2])
    first, second = fastac.sweep(plan, tmp_path).files
    if harm == "swapped":
        shutil.copy(second, first)
    elif harm == "cut short":
        first.write_bytes(first.read_bytes()[:5000])
    else:
        fastac.resume(first, 400)
    held = first.read_bytes()
    with pytest.raises(RunError, match=r"(?s)1 of 2 runs failed.*actor_step = 0.1: .*--overwrite"):
        fastac.sweep(plan, tmp_path)
    assert first.read_bytes() == held
    assert len(fastac.compare(tmp_path).left_out) == 1
    assert fastac.sweep(plan, tmp_path, overwrite=True).missing == 1
    assert_same_bits(fastac.open(first), fastac.run("gosavi-1", **SMALL, actor_step=0.1))


def test_a_failed_setting_is_reported_and_the_rest_finish(tmp_path):
    path = written(tmp_path, FILE.replace("0.1, 0.2", '"n/10", "n/1000", "n/2000"'))
    for _ in range(2):
        result = CliRunner().invoke(cli, ["sweep", str(path), "-o", str(tmp_path / "out")])
        assert result.exit_code == 1
        assert "1 of 3 runs failed" in result.stderr and "n/10 came to 1.1" in result.stderr
    assert sum(trace.complete for trace in traces(tmp_path / "out")) == 2
    assert "came to 1.1" in (tmp_path / "out" / "index.json").read_text()
    assert "actor_step = n/10: at step" in fastac.compare(tmp_path / "out").text()
    with pytest.warns(UserWarning, match="1 of the runs"):
        assert len(fastac.results(tmp_path / "out")) == 2


def test_a_dry_run_counts_runs_and_bounds_the_space(tmp_path):
    plan = Study("gosavi-1", steps=5000, replicas=1, every=1, sweep={"actor_step": [0.1, 0.2, 0.1]})
    dry = fastac.sweep(plan, tmp_path / "out", dry_run=True)
    assert repr(dry).startswith("2 runs: 0 finished, 2 to run in at most")
    assert not (tmp_path / "out").exists()
    used = sum(path.stat().st_size for path in fastac.sweep(plan, tmp_path / "out").files)
    assert used <= dry.size < 1.5 * used
    assert fastac.sweep(plan, tmp_path / "out", dry_run=True).size == 0


def test_a_thousand_settings_that_differ_in_numbers_have_one_kernel():
    tenths = [i / 10 for i in range(10)]
    above_0 = [0.05, *tenths[1:]]  # a run that never restarts has a quicker kernel of its own
    settings = study(actor_step=above_0, discount=tenths, restart=above_0).settings()
    assert len(settings) == 1000
    assert (
        len({id(*Job(s.configured()).simulation.compiled.kernels.values()) for s in settings}) == 1
    )


def test_the_last_runs_get_more_threads_but_no_new_kernel(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "fastac.studies.sweep.finish",
        lambda run, threads, *_: asked.append(Job(run.setting.configured(), threads).simulation),
    )
    for replicas, most in ((20, 1), (64, 4)):
        asked.clear()
        fastac.sweep(Study("gosavi-1", replicas=replicas, seed=range(9)), tmp_path, threads=4)
        assert len({simulation.lanes for simulation in asked}) == 1
        assert max(len(simulation.compiled.shares) for simulation in asked) == most


def test_a_model_file_is_read_once_from_beside_the_study(tmp_path, monkeypatch):
    shutil.copy(DATA / "machine.csv", tmp_path)
    reads, read = [], readers.read
    monkeypatch.setattr(readers, "read", lambda source: reads.append(source) or read(source))
    path = written(tmp_path, FILE.replace('"gosavi-1"', '"machine.csv"\ndiscount = 0.9'))
    before = fastac.sweep(path, dry_run=True).files
    assert len(reads) == 1
    model = tmp_path / "machine.csv"
    model.write_text(model.read_text().replace("-250", "-251"))
    assert not {*before} & {*fastac.sweep(path, dry_run=True).files}


def test_a_parameter_goes_to_those_that_have_it():
    plan = study(learner=["bounded", "classical"], temperature=[1, 2, 3])
    assert len(fastac.sweep(plan, dry_run=True).files) == 1 + 3


def test_tables_are_settings_that_go_together(tmp_path):
    text = """
        model = ["gosavi-1", "forest"]
        [set]
        discount = 0.5
        steps = 1e3
        learner.initial = 2
        [[sweep.variant]]
        [[sweep.variant]]
        learner = "q-learning"
        discount = 0.7
    """
    found = [s.configured() for s in Study.read(written(tmp_path, text)).settings()]
    assert [(s.task.model.name, s.learner.name, s.task.discount) for s in found] == [
        ("gosavi-1", "bounded", 0.5),
        ("gosavi-1", "q-learning", 0.7),
        ("forest", "bounded", 0.5),
        ("forest", "q-learning", 0.7),
    ]
    assert {(s.steps, s.learner.initial) for s in found} == {(1000, 2)}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps", "stepz", 'Did you mean "steps"'),
        ("model", "modle", 'Did you mean "model"'),
        ("model", "Model", 'Did you mean "model"'),
        ("replicas", "seeds", 'Did you mean "seed"'),
        ("[sweep]", "[sweeps]", 'Did you mean "sweep"'),
        ("[sweep]", "[sett]", 'Did you mean "set"'),
        ("actor_step", "actor-step", 'Did you mean "actor_step"'),
        ("actor_step", "learners", 'Did you mean "learner"'),
        ("gosavi-1", "gosavi1", 'Did you mean "gosavi-1"'),
        ("0.2", "7", "with actor_step = 7: actor_step = 7: it must lie in [0, 1]"),
        ("[0.1, 0.2]", "0.1", "must be a list"),
        ("[0.1, 0.2]", "[]", "has no values"),
        ("[0.1, 0.2]", "[1/k]", "line 5"),
        ("[sweep]", "[set]", "actor_step = [0.1, 0.2]"),
        ("[sweep]", "[[sweep]]", "must be a table"),
        ("actor_step = [0.1, 0.2]", "steps = [1, 2]", "steps is given twice"),
        ('model = "gosavi-1"', "", "names no model"),
        ('"gosavi-1"', "3", "not a model"),
        ('"gosavi-1"', '"absent.csv"', "no such file"),
        ("replicas = 1", 'record = "K"', 'unknown array "K"'),
        ("replicas = 1", 'average = "perhaps"', "must be true or false"),
        ("steps = 300", "steps = 1e15\nevery = 1", "needs up to"),
        ("steps = 300\nreplicas = 1\n[sweep]", f"[sweep]\nseed = {[*range(300)]}\n"
         f"steps = {[*range(1, 301)]}", "180,000 runs is above the limit"),
    ],
)  # fmt: skip
def test_a_mistake_is_named_before_anything_is_written(tmp_path, old, new, message):
    path = written(tmp_path, FILE.replace(old, new))
    result = CliRunner().invoke(cli, ["sweep", str(path), "-o", str(tmp_path / "out")])
    assert result.exit_code == 2 and message in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_file_saved_on_windows_is_the_same_study(tmp_path):
    clean = fastac.sweep(written(tmp_path), dry_run=True).files
    saved = written(tmp_path, "\ufeff" + FILE.replace("\n", "\r\n"))
    assert fastac.sweep(saved, dry_run=True).files == clean


def test_a_settings_text_never_decides_where_a_file_goes(tmp_path):
    class Noted(type(fastac.models.catalog.built_in("gosavi-1"))):
        name = "../model"
        note: str = ""

    notes = ["../up", str(tmp_path / "absolute"), "a/b", "x" * 5000, "index.json", "$^$\n"]
    done = fastac.sweep(Study(Noted, **SMALL, sweep={"note": notes}), tmp_path / "out")
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {done.folder}
    assert [len(path.name) for path in done.files] == [19] * len(notes)
    assert [run.values["note"] for run in fastac.results(done)] == notes
    fastac.compare(done, out=tmp_path / "figure.svg")
    assert r"$^$\n" in (tmp_path / "figure.svg").read_text()


def test_a_folder_in_other_use_is_refused(tmp_path):
    with Destination(tmp_path / "index.json", True), pytest.raises(InputError, match="another"):
        fastac.sweep(study(), tmp_path)
    (tmp_path / "index.json").write_text("[1]")
    with pytest.raises(InputError, match="not the index"):
        fastac.sweep(study(), tmp_path)
    with pytest.raises(InputError, match="not a folder"):
        fastac.sweep(study(), tmp_path / "index.json")
    assert (tmp_path / "index.json").read_text() == "[1]"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_sweep_cleanly(tmp_path, number):
    path = written(tmp_path, FILE.replace("300", "1e12").replace("0.2", "0.2, 0.3"))
    with command("sweep", path, "-o", tmp_path, "--threads", 2) as process:
        wait_for(lambda: len(under_way(tmp_path)) == 2)
        process.send_signal(number)
        assert "0 of 3 runs finished" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert len(traces(tmp_path)) == 2 and not list(tmp_path.glob(".*"))


def test_a_killed_sweep_ends_with_the_same_bits(tmp_path):
    path, out = long_study(tmp_path, 2), tmp_path / "out"
    with command("sweep", path, "-o", out, "--threads", 1):
        wait_for(lambda: under_way(out))
    assert fastac.sweep(path, out).missing > 0
    assert_same_folders(out, fastac.sweep(path, tmp_path / "unbroken").folder)


def test_a_stop_commits_all_that_was_done(tmp_path):
    told = []

    def progress(done, total):
        if done:
            told.append(done)
            raise KeyboardInterrupt

    with pytest.raises(fastac.Interrupted):
        fastac.sweep(
            Study("gosavi-1", steps=1e12, replicas=1, actor_step=0.1), tmp_path, progress=progress
        )
    assert traces(tmp_path)[0].steps_done >= told[0]


@pytest.mark.parametrize("path", sorted(DATA.glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_are_sound(path):
    assert len(fastac.sweep(path, dry_run=True).files) > 1


def test_features_can_be_swept_and_a_matrix_goes_by_a_short_name(tmp_path):
    class Slope(fastac.Model):
        states, actions, default_discount = fastac.Box(0, 1), fastac.Discrete(2), 0.5

        def reset(self, rng):
            return rng.random()

        def step(self, state, action, rng):
            return rng.random(), state * action, False

    def shown(model, learner, features):
        study = fastac.Study(model, learner, steps=20, replicas=2, sweep={"features": features})
        done = fastac.sweep(study, tmp_path / learner, threads=1)
        assert (done.folder / "index.json").stat().st_size < 300
        return sorted(row.values["features"] for row in fastac.compare(done).tables[0].rows)

    assert [name[:5] for name in shown(Slope, "sarsa", ["tiles", "fourier"])] == ["fouri", "tiles"]
    first, second = shown("random-walk", "td", [*np.random.default_rng(0).random((2, 5, 40))])
    assert first != second and first.startswith("5×40 #") and len(first) == 12
