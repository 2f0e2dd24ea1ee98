"""Rules that hold however fastac is installed."""

import errno
import subprocess
import sys

import pytest
from numba import config, types
from numba.core import caching

import fastac
from fastac.compiler import processor
from fastac.compiler.hooks.cache import compiled


def double(x):
    return 2 * x


@pytest.fixture(params=[None, types.int64(types.int64)], ids=["lazy", "eager"])
def signature(request, tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    return request.param


def refuse(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_the_second_compilation_comes_from_the_cache(signature):
    for hits in (0, 1):
        function = compiled(double, signature)
        assert function(3) == 6 and function.stats.cache_hits.total() == hits


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("keep", [0, 30, None])
def test_a_damaged_cache_is_done_without(signature, suffix, keep, tmp_path):
    compiled(double, signature)(3)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"garbage\n" if keep is None else file.read_bytes()[:keep])
    for hits in (0, 1):  # and it is replaced
        function = compiled(double, signature)
        assert function(3) == 6 and function.stats.cache_hits.total() == hits


def test_a_full_cache_is_done_without(signature, monkeypatch):
    monkeypatch.setattr(caching.IndexDataCacheFile, "save", refuse)
    assert compiled(double, signature)(3) == 6


@pytest.mark.parametrize("keep", [0, 8, None])
def test_a_damaged_kernel_is_replaced(keep, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert [processor.cached("a", lambda x=x: x) for x in (b"first", b"second")] == [b"first"] * 2
    (file,) = tmp_path.rglob("*.kernel")
    whole = file.read_bytes()
    file.write_bytes(whole[:-1] + b"?" if keep is None else whole[:keep])
    assert [processor.cached("a", lambda x=x: x) for x in (b"third", b"fourth")] == [b"third"] * 2


def test_kernels_are_kept_apart_by_processor_and_need_no_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    processor.cached("a", lambda: b"ours")
    monkeypatch.setattr(processor, "model", lambda: ("another", ""))
    assert processor.cached("a", lambda: b"theirs") == b"theirs"
    monkeypatch.setenv("NUMBA_CACHE_DIR", __file__)
    assert [processor.cached("a", lambda x=x: x) for x in (b"1", b"2")] == [b"1", b"2"]


def test_a_kernel_that_cannot_be_put_in_place_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(processor.Path, "replace", refuse)
    assert processor.cached("a", lambda: b"made") == b"made"
    assert not [*(tmp_path / "fastac").iterdir()]


def test_a_user_with_no_home_keeps_no_kernel_in_the_working_folder(monkeypatch):
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(processor.os.path, "expanduser", str)
    assert [folder.name for folder in processor._folders()] == ["__pycache__"]


def test_code_that_runs_in_lanes_does_not_wait_for_numba_to_load():
    script = "import fastac, sys; fastac.run('gosavi-1', steps=9); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(fastac.InputError, match=r"pip install .*\[gym\]"):
        fastac.run("gym:FrozenLake-v1", discount=0.9)
