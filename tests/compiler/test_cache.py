"""Rules that hold however fastac is installed."""

import errno
import sys

import pytest
from numba import config, types
from numba.core import caching

import fastac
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


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(fastac.InputError, match=r"pip install .*\[gym\]"):
        fastac.run("gym:FrozenLake-v1", discount=0.9)
