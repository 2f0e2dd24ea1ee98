"""One small model, as rows and as arrays, and ways to save it."""

import io

import h5py
import numpy as np
import openpyxl
from scipy import sparse

HEAD = ["state", "action", "next_state", "probability", "reward"]
ROWS = [
    ["dry", "water", "lush", 0.75, -1],
    ["dry", "water", "dry", 0.25, -1],
    ["dry", "skip", "dry", 1, 0],
    ["lush", "skip", "lush", 0.5, 4],
    ["lush", "skip", "dry", 0.5, 4],
]
MOVES = [row[:4] for row in ROWS]
PAIRS = [["dry", "water", -1], ["dry", "skip", 0], ["lush", "skip", 4]]
P = np.array([[[0.25, 0.75], [0, 0]], [[1, 0], [0.5, 0.5]]])
"""[action, state, next state]"""
R = np.array([[-1.0, 0], [0, 4]])
"""[state, action]"""
VALUES = [17.551020, 21.632653]


def text(*rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows).encode()


def saved(save, *arguments, **named):
    save(file := io.BytesIO(), *arguments, **named)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def cells(*matrices):
    array = np.empty((1, len(matrices)), object)
    for i, matrix in enumerate(matrices):
        array[0, i] = matrix
    return array


def version_73(change=lambda root: None, **variables):
    """As MATLAB lays a file out: axes reversed, cells as references, sparse matrices as groups."""

    def put(group, name, value):
        kind = "double"
        if sparse.issparse(value):
            node, value = group.create_group(name), value.tocsc()
            node["data"], node["ir"], node["jc"] = value.data, value.indices, value.indptr
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        elif isinstance(value, str):
            kind, node = (
                "char",
                group.create_dataset(name, data=[[ord(c)] for c in value], dtype="u2"),
            )
        elif (value := np.atleast_2d(value)).dtype == object:
            held = group.file.require_group("#refs#")
            links = [[put(held, str(len(held)), item).ref] for item in value.flat]
            kind, node = "cell", group.create_dataset(name, data=links, dtype=h5py.ref_dtype)
        else:
            node = group.create_dataset(name, data=value.T)
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(file := io.BytesIO(), "w", userblock_size=512) as root:
        for name, value in variables.items():
            put(root, name, value)
        change(root)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + file.getvalue()[128:]
