"""Questions about a whole column of Arrow's text. Its bytes answer them faster than its cells.

Arrays cross by their buffers, because `to_numpy` and `pa.array` import pandas where it is
installed, which takes longer than to read most files.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa


def in_numpy(numbers: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if numbers.type == pa.bool_():
        return in_numpy(numbers.cast("uint8")) != 0
    return np.from_dlpack(_in_one_piece(numbers))


def in_arrow(numbers: np.ndarray) -> pa.Array:
    if numbers.dtype == bool:
        return in_arrow(numbers.astype(np.uint8)).cast("bool")
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, data])


def texts_in_arrow(texts: Iterable[str]) -> pa.Array:
    cells = [text.encode(errors="replace") for text in texts]
    buffers = [None, *map(pa.py_buffer, (np.cumsum([0, *map(len, cells)]), b"".join(cells)))]
    return pa.Array.from_buffers(pa.large_string(), len(cells), buffers).cast("string")


def _in_one_piece(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.Array):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _spelling(texts: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The cells' bytes end to end, and where each cell begins and the last one ends."""
    array = _in_one_piece(texts)
    _, edges, data = array.buffers()
    edges = np.frombuffer(edges, np.int32, len(array) + 1, 4 * array.offset)
    return np.frombuffer(data or b"\0", np.uint8), edges


def initials(texts: pa.ChunkedArray) -> np.ndarray:
    """Each cell's first byte, or 0 if it is empty."""
    data, edges = _spelling(texts)
    return data.take(edges[:-1], mode="clip") * (edges[1:] > edges[:-1])


def finals(texts: pa.ChunkedArray) -> np.ndarray:
    """Each cell's last byte, or 0 if it is empty."""
    data, edges = _spelling(texts)
    return data.take(edges[1:] - 1, mode="clip") * (edges[1:] > edges[:-1])


def holds(texts: pa.ChunkedArray, character: str) -> bool:
    """Whether some cell has this ASCII character."""
    data, edges = _spelling(texts)
    return bool((data[edges[0] : edges[-1]] == ord(character)).any())


def whole_numbers(texts: pa.ChunkedArray) -> np.ndarray | None:
    """The cells as int32, if each is a number from 0 up that prints as it was typed."""
    first, lengths = initials(texts), np.diff(_spelling(texts)[1])
    if (first - ord("0") > 9).any() or (lengths[first == ord("0")] > 1).any():  # 007 or 0x7
        return None
    try:
        return in_numpy(texts.cast("int32"))
    except pa.ArrowInvalid:
        return None
