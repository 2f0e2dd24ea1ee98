"""No command costs a file that was not meant to go, on whatever file system."""

import errno
import json
import os
import subprocess
import sys
from unittest import mock

import h5py
import pytest
from traces import ENDLESS, assert_same, contents, live, small, stopped

import fastac
from fastac import locks
from fastac.files import Destination, sync

FAILING = {"actor_step": "0.5+max(0, k-4)*(1+0*n)", "overwrite": True}
MOVES_IT = pytest.mark.skipif(sys.platform == "win32", reason="Windows renames no open file")


def unsupported(call, code):
    return mock.patch(call, side_effect=OSError(code, os.strerror(code)), create=True)


def test_a_file_outlives_a_run_that_fails_to_replace_it(tmp_path):
    old = small(out=(path := tmp_path / "a.h5")).path.read_bytes()
    with pytest.warns(match="is kept: .*a.replaced.h5"), pytest.raises(fastac.RunError):
        small(out=path, **FAILING)
    with pytest.raises(fastac.RunError):  # a failed run's own file is not kept as well
        small(out=path, **FAILING)
    assert contents(tmp_path).keys() == {"a.h5", "a.replaced.h5"}
    assert contents(tmp_path)["a.replaced.h5"] == old


def test_a_failed_run_is_kept_if_it_got_further(tmp_path):
    with pytest.raises(fastac.RunError):
        small(out=tmp_path / "a.h5", actor_step="0.5+max(0, k-900)*(1+0*n)")
    with pytest.warns(match="is kept"), pytest.raises(fastac.RunError):
        small(out=tmp_path / "a.h5", **FAILING)
    assert fastac.open(tmp_path / "a.replaced.h5").steps_done == 900


def test_what_a_user_adds_is_ignored_and_kept(tmp_path):
    path = small(out=tmp_path / "a.h5").path
    with h5py.File(path, "r+") as file:
        file["J_mean"], file["model/value"] = file["J"][:].mean(axis=1), [1.0]
        file["J"].attrs["unit"] = file.create_group("notes").attrs["by"] = "€"
    assert "J_mean" not in fastac.open(path)
    fastac.export(path, tmp_path / "a.csv")
    fastac.compress(fastac.resume(path, 2000, threads=1), path, overwrite=True).verify()
    with h5py.File(path) as file:
        assert file["J"].attrs["unit"] == file["notes"].attrs["by"] == "€"
        assert file["model/value"][0] == 1 and "J_mean" in file


@MOVES_IT
def test_a_run_says_that_its_file_was_moved(tmp_path):
    path = stopped(tmp_path / "a.h5")

    def move(done, total):
        if done == total:
            path.rename(tmp_path / "b.h5")

    with pytest.raises(fastac.RunError, match="was moved"):
        fastac.resume(path, threads=1, progress=move)
    assert fastac.open(tmp_path / "b.h5").complete


def test_it_goes_once_the_new_run_is_finished(tmp_path, monkeypatch):
    monkeypatch.setattr("fastac.engine.pacing.Pace.commit_is_due", lambda self: True)
    path, seen = small(out=tmp_path / "a.h5").path, set()
    small(steps=6e6, out=path, overwrite=True, progress=lambda *_: seen.update(tmp_path.iterdir()))
    assert tmp_path / "a.replaced.h5" in seen and contents(tmp_path).keys() == {"a.h5"}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", fastac.export),
        ("a.html", fastac.report),
        ("a.png", fastac.plot),
        ("a.h5", lambda path, out, overwrite: fastac.policy(path).to_csv(out, overwrite)),
    ],
)
def test_an_output_never_replaces_its_trace(tmp_path, name, write):
    path = small(out=tmp_path / name).path
    (tmp_path / f"link-{name}").symlink_to(path)
    before = contents(tmp_path)
    with pytest.raises(fastac.InputError, match="is what this command reads"):
        write(path, tmp_path / f"link-{name}", overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("given", ["m.csv", "m.py:Model"])
def test_a_trace_never_replaces_its_model(tmp_path, given):
    (path := tmp_path / given.partition(":")[0]).write_text("precious")
    with pytest.raises(fastac.InputError, match="is what this command reads"):
        fastac.run(f"{tmp_path}/{given}", out=path, overwrite=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has such locks")
def test_a_live_file_has_one_writer_under_any_name(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    with live(tmp_path / "a.h5", *ENDLESS):
        moved = (tmp_path / "a.h5").rename(tmp_path / "elsewhere" / "b.h5")
        for write in (fastac.resume, lambda path: small(out=path, overwrite=True)):
            with pytest.raises(locks.Busy, match="under another name"):
                write(moved)
        with h5py.File(moved) as file:
            assert file["committed"][()] > 0


@MOVES_IT
def test_without_such_a_lock_progress_still_never_goes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "_is_shared", lambda handle: False)
    path = stopped(tmp_path / "a.h5", steps=2e7)

    def overtake(done, total):
        if path.exists():
            fastac.resume(path.rename(tmp_path / "b.h5"), threads=1)
            raise KeyError

    with pytest.raises(fastac.RunError, match="another run has written"):
        fastac.resume(path, threads=1, progress=overtake)
    assert_same(fastac.open(tmp_path / "b.h5"), small(steps=2e7))
    assert fastac.open(tmp_path / "b.h5").complete


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("os.posix_fallocate", errno.EOPNOTSUPP),
        ("os.posix_fallocate", errno.EINVAL),
        ("os.chmod", errno.EPERM),
        ("os.fsync", errno.EINVAL),
        ("filelock.lock_descriptor", errno.ENOLCK),
        ("filelock.lock_descriptor", errno.ENOSYS),
    ],
)
def test_a_network_drive_will_do(tmp_path, call, code):
    with unsupported(call, code):
        path = small(steps=100, out=tmp_path / "a.h5").path
        assert fastac.resume(path, 200, threads=1).steps_done == 200
        fastac.export(path, tmp_path / "a.csv")
        with Destination(path, True), pytest.raises(locks.Busy):
            fastac.resume(path, 300)
    assert contents(tmp_path).keys() == {"a.h5", "a.csv"}


def test_a_dead_writer_does_not_hold_a_drive_without_locks(tmp_path):
    script = (
        "import filelock, os, sys; from unittest import mock\n"
        "from fastac.files import Destination\n"
        "filelock.lock_descriptor = mock.Mock(side_effect=OSError(37, ''))\n"
        "held = Destination(sys.argv[1], True).__enter__(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.h5"], check=True)
    assert (tmp_path / ".a.h5.owner").exists()
    with unsupported("filelock.lock_descriptor", errno.ENOLCK):
        assert small(out=tmp_path / "a.h5").complete


def test_a_failing_disk_is_not_blamed_on_the_size(tmp_path):
    with (
        unsupported("os.fsync", errno.EIO),
        pytest.raises(fastac.InputError, match=r"^cannot write"),
    ):
        small(out=tmp_path / "a.h5")


@pytest.mark.parametrize("answer", [0, -1])
def test_macos_is_asked_for_a_full_sync_and_else_for_a_plain_one(answer):
    with (
        mock.patch("sys.platform", "darwin"),
        mock.patch("ctypes.CDLL") as library,
        mock.patch("os.fsync") as plain,
    ):
        library().fcntl.return_value = answer
        sync(7)
    library().fcntl.assert_called_once_with(7, 51)
    assert plain.called == (answer < 0)


def test_each_stretch_keeps_its_versions(tmp_path, monkeypatch):
    path, first = stopped(tmp_path / "a.h5"), fastac.__version__
    step = fastac.open(path).steps_done
    monkeypatch.setattr(fastac, "__version__", "9.9")
    with pytest.warns(match=f"run by fastac {first} .* under 9.9"):
        fastac.resume(path, threads=1)
    trace = fastac.resume(path, 7e6, threads=1)
    found = [(each["step"], each["versions"]["fastac"]) for each in trace.stretches]
    assert found == [(0, first), (step, "9.9")]
    with h5py.File(path) as file:
        assert json.loads(file.attrs["versions"])["fastac"] == first


MODEL = """
import fastac
class Coin(fastac.Model):
    states = actions = fastac.Discrete(2)
    default_discount = 0.5
    def reset(self, rng):
        return 0
    def step(self, state, action, rng):
        gain = state + 2 * action
        return rng.integers(2), gain, False
"""


def with_model(tmp_path, text):
    (path := tmp_path / f"coin_{len([*tmp_path.glob('*.py')])}.py").write_text(text)
    return f"{path}:Coin"


def test_code_is_known_by_what_it_says(tmp_path):
    path = small(with_model(tmp_path, MODEL), out=tmp_path / "a.h5").path
    tidied = MODEL.replace("state + 2 * action", "(state +  # why\n 2 * action)").replace(
        "gain", "r"
    )
    tidied = tidied.replace(
        "rng):\n        return 0", 'rng) -> int:\n        "Heads."\n        return 0'
    )
    tidied = tidied.replace(" r = ", " r: float = ") + "integers = 'a global like an attribute'"
    assert len(fastac.resume(path, 2000, model=with_model(tmp_path, tidied)).stretches) == 1
    with pytest.raises(fastac.InputError, match="--same-code"):
        fastac.resume(path, 3000, model=with_model(tmp_path, MODEL.replace("2 *", "2.0 *")))


def test_the_users_word_is_recorded_and_need_not_be_given_twice(tmp_path):
    path = small(with_model(tmp_path, MODEL), out=tmp_path / "a.h5").path
    other = with_model(tmp_path, MODEL.replace("2 * action", "action * 2"))
    fastac.resume(path, 2000, model=other, same_code=True)
    _, later = fastac.resume(path, 3000, model=other).stretches
    assert (later["step"], later["same_code"]) == (1000, True)
