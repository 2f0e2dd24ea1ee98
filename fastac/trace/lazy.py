"""A history as xarray's lazy array. Only `to_xarray` imports this, for xarray is optional."""

from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from fastac.trace.history import History


class _Lazy(BackendArray):
    def __init__(self, history: History) -> None:
        self.history, self.shape, self.dtype = history, history.shape, history.dtype

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        # Beside a list, NumPy would take a single index for a list too, and move its axis.
        single = tuple(i for i, k in enumerate(key) if isinstance(k, int | np.integer))
        spans = tuple(slice(k, k + 1 or None) if i in single else k for i, k in enumerate(key))
        return self.history[spans].squeeze(single)


def lazily(history: History) -> Any:
    return indexing.LazilyIndexedArray(_Lazy(history))
