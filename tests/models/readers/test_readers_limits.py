"""Files that are damaged or would grow too large are refused, and none runs code."""

import gzip
import io
import pickle
import struct
import time
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
from finite_models import mangled, outcome
from garden import HEAD, ROWS, P, R, cells, saved, text, version_73, workbook
from scipy import sparse

from fastac.models.readers import matlab

BOOK, SHEET = workbook(a=[HEAD, *ROWS]), "xl/worksheets/sheet1.xml"


@pytest.fixture
def result(tmp_path):
    def result(data):
        (tmp_path / "m").write_bytes(data)
        return outcome(tmp_path / "m")

    return result


def edited(data, *changes):
    """A workbook with some of its XML replaced."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", 8) as new:
        parts = {name: old.read(name) for name in old.namelist()}
        for before, after in changes:
            (name,) = (name for name in parts if before in parts[name])
            parts[name] = parts[name].replace(before, after)
        for name, part in parts.items():
            new.writestr(name, part)
    return file.getvalue()


def swollen_mat():
    """A variable that says it unpacks to 4 GB."""
    packed = zlib.compress(struct.pack("<II", 14, 4 * 10**9) + bytes(10**6))
    return saved(scipy.io.savemat, {}) + struct.pack("<II", 15, len(packed)) + packed


def swollen_npz():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("P.npy", saved(np.save, P))
        archive.filelist[0].file_size = 10**11
    return file.getvalue()


def link_to_itself(root):
    loop = root.create_dataset("loop", (1, 1), h5py.ref_dtype)
    loop[0, 0], loop.attrs["MATLAB_class"] = loop.ref, "cell"


def declare(**options):
    def change(root):
        root.create_dataset("P", dtype="f8", **options).attrs["MATLAB_class"] = "double"

    return version_73(change, R=R)


END = b"</sheetData>"
TOO_LARGE = {
    "gzip": lambda: gzip.compress(text(HEAD)) + gzip.compress(b"0,0,0,1,0\n" * 10**6) * 2000,
    "xlsx": lambda: edited(BOOK, (END, b"<row/>" * 10**7 + END)),
    "xlsx, far row": lambda: edited(
        BOOK, (END, b'<row r="4000000000"><c><v>1</v></c></row>' + END)
    ),
    "xlsx, wide rows": lambda: edited(BOOK, (END, b'<row><c r="XFD1"/></row>' * 10**5 + END)),
    "npz": swollen_npz,
    "mat": swollen_mat,
    "mat 7.3": lambda: declare(shape=(10**4,) * 3, chunks=True),
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_what_would_grow_past_a_limit_is_refused_quickly(result, kind):
    data, began = TOO_LARGE[kind](), time.process_time()
    assert "the limit of" in result(data)
    assert time.process_time() - began < 5


def test_a_stray_cell_in_the_far_corner_is_pointed_at(result):
    book = openpyxl.load_workbook(io.BytesIO(BOOK))
    book["a"]["XFD1048576"] = 1
    assert "row 1048576: there are 16,384 cells" in result(saved(book.save))


def test_a_sheet_that_understates_its_size_is_read_whole(result):
    assert result(edited(BOOK, (b'ref="A1:E6"', b'ref="A1:E4"'))) == result(text(HEAD, *ROWS))


def test_a_formula_counts_as_its_saved_value(result):
    book = workbook(a=[HEAD, *ROWS[:2], [*ROWS[2][:4], "=E2+1"], *ROWS[3:]])
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        blank = archive.read(SHEET).partition(b"</f>")[2].partition(b"</c>")[0]
    book = edited(book, (b"</f>" + blank, b"</f><v>0</v>"))
    assert "no saved value" in result(book)  # as XlsxWriter leaves every formula
    assert result(edited(book, (b'fullCalcOnLoad="1"', b""))) == result(text(HEAD, *ROWS))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(result, tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")])
    for data in pickle.dumps(trap), saved(np.save, trap), saved(np.savez, P=trap, R=R):
        assert isinstance(result(data), str)
    assert not (tmp_path / "sprung").exists()


def test_a_mat_file_leads_to_no_other_file_and_no_loop(result, tmp_path):
    P.tofile(tmp_path / "other")
    outside = declare(shape=P.shape, external=[(str(tmp_path / "other"), 0, P.nbytes)])
    assert "kept in another file" in result(outside)
    assert "damaged" in result(version_73(link_to_itself, P=P, R=R))


def test_a_wrong_type_in_a_mat_file_does_not_crash_scipy(result):
    whole = saved(scipy.io.savemat, {"P": P, "R": R})
    doubles = struct.pack("<II", 9, R.nbytes)
    assert "data of type 99" in result(whole.replace(doubles, struct.pack("<II", 99, R.nbytes)))


def test_files_that_matlab_itself_saved():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not folder.exists():
        pytest.skip("this SciPy has no test data")
    (angles,) = matlab.variables_in(folder / "testhdf5_7.4_GLNX86.mat").values()
    assert angles == pytest.approx(np.arange(9) * np.pi / 4)
    for version in ("4.2c_SOL2", "6.1_SOL2", "7.4_GLNX86"):
        (matrix,) = matlab.variables_in(folder / f"testsparse_{version}.mat").values()
        assert matrix.toarray().tolist() == [[1, 2, 3, 4, 5], [2, 0, 0, 0, 0], [3, 0, 0, 0, 0]]


CHECKSUMMED = {
    "gzip": gzip.compress(text(HEAD, *ROWS), mtime=0),
    "xlsx": BOOK,
    "mat": saved(
        scipy.io.savemat, {"P": cells(*map(sparse.csc_array, P)), "R": R}, do_compression=True
    ),
}


@pytest.mark.parametrize("kind", CHECKSUMMED)
def test_a_mangled_file_is_the_same_model_or_refused(result, kind):
    whole = result(CHECKSUMMED[kind])
    for data in mangled(CHECKSUMMED[kind], seed=5, count=150):
        assert isinstance(found := result(data), str) or found == whole
