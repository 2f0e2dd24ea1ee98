"""Features and chances, as people save and type them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

import fastac
from fastac.learners.parts.features import basis_of, features
from fastac.models.readers.matrices import by_state

STATES, ACTIONS = fastac.Discrete(["new", "worn", "dead"]), fastac.Discrete(["run", "mend"])
CLEAN = np.array([[1, 0], [0.5, 0.5], [0.25, 0.75]])
FRAME = pd.DataFrame(CLEAN, index=STATES.labels, columns=ACTIONS.labels)


@pytest.mark.parametrize(
    "text",
    [
        "1,0\n0.5,0.5\n0.25,0.75",
        "\ufeff1, 0\r\n.5, .5\r\n.25, .75\r\n\r\n,\r\n",
        "# by hand\n  1     0\n  0.5   0.5\n  0.25  0.75  \n",
        "1;0\n0,5;0,5\n0,25;0,75\n",
        "1,0\n1/2,1/2\n25%,75%\n",
        "1|0\n0.5|0.5\n0.25|0.75\n",
        "1\t0\n5e-1\t0.5\n0.25\t0.75\n",
        '"run","mend"\n"1","0"\n0.5,0.5\n0.25,0.75\n',
        "dead,0.25,0.75\nnew,1,0\nworn,0.5,0.5\n",
        "State,mend,run\nnew,0,1\nworn,0.5,0.5\ndead,0.75,0.25\n",
        FRAME.to_csv(),
        FRAME[::-1].to_csv(),
        pd.DataFrame(CLEAN).to_csv(index=False),
    ],
)
def test_text_gives_the_clean_numbers(text, tmp_path):
    (path := tmp_path / "m.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(by_state(str(path), STATES, ACTIONS), CLEAN)


def test_every_container_gives_the_same_features(tmp_path):
    np.save(tmp_path / "a.npy", CLEAN)
    np.savez(tmp_path / "b.npz", phi=CLEAN)
    sparse.save_npz(tmp_path / "c.npz", sparse.csc_array(CLEAN))
    savemat(tmp_path / "d.mat", {"phi": sparse.csc_array(CLEAN)})
    FRAME[::-1].to_excel(tmp_path / "e.xlsx")
    FRAME.to_csv(tmp_path / "f.csv.gz")
    FRAME.to_json(tmp_path / "g.json", orient="values")
    typed = "1,0; .5,.5; .25,.75", "[[1, 0], [0.5, 0.5], [0.25, 0.75]]"
    for given in (
        *tmp_path.iterdir(),
        *typed,
        CLEAN.tolist(),
        sparse.coo_array(CLEAN),
        FRAME[::-1],
    ):
        np.testing.assert_array_equal(basis_of(features(given), STATES).matrix(3).toarray(), CLEAN)


def test_a_sparse_matrix_keeps_its_unused_features():
    basis = basis_of(features(sparse.eye_array(3, 40)), STATES)
    assert (len(basis), basis.active, basis.is_table) == (40, 2, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# none\n", "has no numbers"),
        ("1,0\n0.5\n1,0\n", "line 2: it has 1 numbers, where the first row has 2"),
        ("1,0\n\n0.5,half\n1,0\n", 'line 3: "half" is not a number'),
        ("1,0\nnan,1\n1,0\n", 'line 2: "nan" is not a number'),
        ("1\t0\n1,234\t1\n1\t0\n", "could be 1234.0 or 1.234"),
        ('1,0\n"1,5",0.5\n1,0\n', "one decimal mark"),
        ("1,0\n1,0\n", "2 rows, and 3 states"),
        ("new,1,0\nworn,1,0\nbroken,1,0\n", 'no row for state "dead"'),
        ("new,1,0\nworn,1,0\ndead,1,0\nnew,0,1\n", "more than one row for each state"),
        ("run,fix\n1,0\n1,0\n1,0\n", 'no column for action "mend"'),
    ],
)
def test_a_faulty_file_names_its_cause(text, message, tmp_path):
    (path := tmp_path / "m.csv").write_text(text)
    with pytest.raises(fastac.InputError, match=message):
        by_state(str(path), STATES, ACTIONS)


def test_objects_are_never_unpickled(tmp_path):
    np.save(path := tmp_path / "m.npy", np.array([{}, {}, {}]))
    with pytest.raises(fastac.InputError, match="not an array of numbers"):
        by_state(str(path), STATES)
