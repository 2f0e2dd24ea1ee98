"""One model gives one answer in every form, and what is in doubt is refused with its cause."""

import gzip
import json
import re
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from finite_models import optimal_values, random_arrays, rows
from garden import HEAD, MOVES, PAIRS, ROWS, VALUES, P, R, cells, saved, text, version_73, workbook
from scipy import sparse
from scipy.io import savemat

from fastac.errors import InputError
from fastac.models.readers import read

ORDER, AXES = ",".join(HEAD), "action,state,next_state"
CSV, T_CSV = text(HEAD, *ROWS), text(HEAD[:4], *MOVES)
R_HEAD = ["state", "action", "reward"]
FRAME = pd.DataFrame(ROWS, columns=HEAD)
RECORDS = FRAME.to_dict("records")
GYM = {
    0: {0: [(0.75, 1, -1, False), (0.25, 0, -1, False)], 1: [(1.0, 0, 0, False)]},
    1: {0: [], 1: [(0.5, np.int64(1), 4, False), (0.5, 0, 4.0, np.False_)]},
}
NUMBERED = [[int(s == "lush"), int(a == "skip"), int(t == "lush"), *x] for s, a, t, *x in ROWS]
MATLAB = P.transpose(1, 2, 0)
SPARSE = cells(*map(sparse.csc_array, P))
R_FULL = np.broadcast_to(R.T[:, :, None], P.shape)
FOREIGN = ["Etat", "Choix", "Suivant", "Chance", "Gain ($)"]


def dumped(value):
    return json.dumps(value, default=lambda number: number.item()).encode()


def mat(**variables):
    return saved(savemat, variables, do_compression=True)


@pytest.fixture
def load(tmp_path):
    """Bytes are put in files whose suffixes mislead."""

    def load(source, rewards=None, columns=None):
        given = {"model.mdp": source, "rewards.dat": rewards}
        for name, data in given.items():
            if isinstance(data, bytes):
                (path := tmp_path / name).write_bytes(data)
                given[name] = path
        return read(*given.values(), columns)

    return load


FORMS = {
    "plain rows": (CSV,),
    "gzip": (gzip.compress(CSV),),
    "a printed DataFrame": (FRAME.to_string().encode(),),
    "R's write.table": (
        FRAME.set_axis([*"12345"]).to_csv(sep=" ", index_label=False, quoting=2).encode(),
    ),
    "short headings": (text(["s", "a", "sp", "T", "rewards"], *ROWS),),
    "long headings": (text([*HEAD[:3], "Pr", "immediate_reward"], *ROWS),),
    "no header": (text(*ROWS), None, ORDER),
    "no header, a title": (b"My garden\n\n" + text(*ROWS, delimiter=";"), None, HEAD),
    "no header, another order": (text(*(["x", *r[::-1]] for r in ROWS)), None, ["_", *HEAD[::-1]]),
    "no header, two lines in a cell": (text(*ROWS).replace(b"dry", b'"very\ndry"'), None, ORDER),
    "names with spaces": (text(*ROWS), None, " ".join(HEAD)),
    "pairs with spaces": (text(["x", "y", *HEAD[2:]], *ROWS), None, "state=x action=y"),
    "a heading with spaces": (text([*HEAD[:4], "net cost"], *ROWS), None, "reward=net cost"),
    "names over a header": (text(FOREIGN, *ROWS), None, ORDER),
    "names for headings": (text(FOREIGN, *ROWS), None, dict(zip(HEAD, FOREIGN, strict=True))),
    "a heading overruled": (
        text([*HEAD, "net"], *([*r[:4], 9, r[4]] for r in ROWS)),
        None,
        "r=net",
    ),
    "pairs' rewards": (T_CSV, text(R_HEAD, *PAIRS[::-1])),
    "pairs' costs": (T_CSV, text(["a", "s", "cost"], *([a, s, -r] for s, a, r in PAIRS))),
    "transitions' rewards": (T_CSV, text([*HEAD[:3], "r"], *([*r[:3], r[4]] for r in ROWS))),
    "unlisted rewards": (T_CSV, text(R_HEAD, PAIRS[0], PAIRS[2]), "unlisted=0"),
    "two bare files": (text(*MOVES), text(*PAIRS), HEAD[:4]),
    "two lists of names": (T_CSV, text(*(pair[::-1] for pair in PAIRS)), "reward,action,state"),
    "rewards in a dictionary": (T_CSV, {"dry": {"water": -1, "skip": 0}, "lush": {"skip": 4}}),
    "rewards in a Series": (FRAME[HEAD[:4]], FRAME.groupby(HEAD[:2]).reward.mean()),
    "two npy": (saved(np.save, P), saved(np.save, R), AXES),
    "two npy, by transition": (saved(np.save, P), saved(np.save, R_FULL), AXES),
    "npy in gzip": (gzip.compress(saved(np.save, MATLAB)), R, "state,next_state,action"),
    "npy and a table": (P, text(R_HEAD, [0, 0, -1], [0, 1, 0], [1, 1.0, 4]), AXES),
    "npy of rows": (saved(np.save, NUMBERED), None, ORDER),
    "npz with extras": (saved(np.savez, T=P, cost=-R, p=0.1, V=[1, 2], x=[{}]), None, AXES),
    "npz with other names": (saved(np.savez, P, R), None, f"{AXES},P=arr_0,R=arr_1"),
    "npz of labels": (saved(np.savez, **FRAME.to_dict("list")),),
    "mat": (mat(P=MATLAB, R=R, r1=4, note="a garden"),),
    "mat by transition": (mat(P=MATLAB, R=R_FULL.transpose(1, 2, 0)),),
    "mat of sparse cells": (mat(P=SPARSE, R=sparse.csc_array(R)),),
    "mat of dense cells": (mat(P=cells(*P), R=cells(*R_FULL)),),
    "mat of both kinds": (mat(P=SPARSE, R=R_FULL.transpose(1, 2, 0)),),
    "mat with a struct": (mat(mdp={"P": SPARSE, "R": R, "states": cells("dry", "lush")}),),
    "mat of columns from 1": (
        mat(**dict(zip(HEAD, np.add(NUMBERED, [1, 1, 1, 0, 0]).T, strict=True))),
    ),
    "two mat": (mat(P=SPARSE), mat(gains=R)),
    "mat 7.3": (version_73(P=MATLAB, R=R),),
    "mat 7.3 of cells": (version_73(P=SPARSE, R=R, actions=cells("water", "skip")),),
    "xlsx": (
        workbook(
            about=[["A garden"]],
            data=[["Title"], [], HEAD, *ROWS, ["Total", None, None, "=SUM(D4:D8)"]],
        ),
    ),
    "xlsx off the corner": (workbook(a=[[], *([None, *row] for row in [HEAD, *ROWS])]),),
    "xlsx with text": (workbook(a=[HEAD, [*ROWS[0][:3], "0,75", "-1"], *ROWS[1:]]),),
    "xlsx with no header": (workbook(a=ROWS), None, ORDER),
    "xlsx of two sheets": (workbook(a=[HEAD[:4], *MOVES], b=[R_HEAD, *PAIRS]),) * 2,
    "xlsx by sheet": (workbook(old=[HEAD, ROWS[2]], new=[HEAD, *ROWS]), None, "sheet=new"),
    "DataFrame": (FRAME,),
    "DataFrame with an index": (FRAME.set_index(HEAD[:2]),),
    "DataFrame of other types": (
        FRAME.astype({"state": "category", "reward": "Int8", "probability": "f4"}),
    ),
    "DataFrame of objects": (FRAME.astype(object).replace(0.75, "3/4"),),
    "DataFrame with a blank row": (FRAME.reindex([0, 1, 9, 2, 3, 4]),),
    "DataFrame with no header": (pd.DataFrame(np.array(NUMBERED)), None, ORDER),
    "Arrow table": (pa.table(FRAME),),
    "records": (RECORDS,),
    "rows": ([HEAD, *ROWS],),
    "JSON records": (dumped(RECORDS),),
    "JSON lines in gzip": (gzip.compress(b"\n".join(map(dumped, RECORDS))),),
    "JSON with a discount": (dumped({"name": "garden", "gamma": 0.9, "transitions": RECORDS}),),
    "JSON of two tables": (
        dumped({"transitions": [HEAD[:4], *MOVES], "rewards": [R_HEAD, *PAIRS]}),
    )
    * 2,
    "JSON with a null": (dumped({"start": None, "transitions": RECORDS}),),
    "JSON arrays": (dumped({"P": P.tolist(), "R": R.tolist(), "layout": "mdptoolbox"}),),
    **{
        f"JSON {way}": (FRAME.to_json(orient=way).encode(),)
        for way in ("columns", "index", "split", "table")
    },
    "Gymnasium's P": (GYM,),
    "Gymnasium's P by name": (dumped({"P": GYM}),),
    "Gymnasium's P in lists": ([[*menu.values()] for menu in GYM.values()],),
    "Gymnasium's P with lists": ({s: [*menu.values()] for s, menu in GYM.items()},),
    "pairs of a next state and a chance": (
        [[[(1, 0.75), (0, 0.25)], [(0, 1.0)]], [[], [(1, 0.5), (0, 0.5)]]],
        [R_HEAD, [0, 0, -1], [0, 1, 0], [1, 1, 4]],
        ",".join(HEAD[:4]),
    ),
    "Gymnasium's P in JSON": (dumped(GYM),),
    "Cassandra's in gzip": (
        gzip.compress(
            b"states: 2 actions: 2\nT: 0\n.25 .75 .5 .5\nT: 1\n1 0 .5 .5\nR: 0:0:* -1\nR: 1:1:* 4"
        ),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_values(load, form):
    assert optimal_values(load(*FORMS[form]), 0.9) == pytest.approx(VALUES, abs=1e-6)


HINTED = {
    "no header": (text(*ROWS),),
    "no header, numbers": (text(*NUMBERED, delimiter=" "),),
    "reward before probability": (text(*([*r[:3], r[4], r[3]] for r in ROWS)),),
    "action first": (text(*([a, s, *rest] for s, a, *rest in ROWS)),),
    "other headings": (text(["A garden"], FOREIGN, *ROWS),),
    "t for the target": (text(["s", "a", "t", "p", "r"], *ROWS),),
    "a slip": (text([*HEAD[:4], "rewrd"], *ROWS),),
    "a spare column": (text([*HEAD, "seen so far"], *([*row, 7] for row in ROWS)),),
    "two files": (text(*MOVES), text(["state", "action", "value"], *PAIRS)),
    "a word before each row": (text(*(["row", *row] for row in NUMBERED), delimiter=" "),),
    "JSON with settings": (dumped({"sweeps": 9, "epsilon": 0.1, "transitions": RECORDS}),),
    "a missing reward": (text(HEAD[:4], *(r[:4] for r in NUMBERED)), b"0,0,-1\n1,1,4"),
    "numbered rewards": (text(HEAD[:4], *(r[:4] for r in NUMBERED)), b"0,0,-1\n0,1,0\n1,1,4"),
    "xlsx": (workbook(a=[["About"]], b=[FOREIGN, *ROWS]),),
    "DataFrame": (FRAME.set_axis(FOREIGN, axis=1),),
    "npz": (saved(np.savez, pay=R, moves=P),),
    "two npy": (saved(np.save, P), saved(np.save, R)),
    "nested dictionaries": (
        {
            "dry": {"water": {"lush": 0.75, "dry": 0.25}, "skip": {"dry": 1}},
            "lush": {"skip": {"lush": 0.5, "dry": 0.5}},
        },
        [R_HEAD, *PAIRS],
    ),
}


@pytest.mark.parametrize("form", HINTED)
def test_a_refusal_shows_the_columns_that_fit(load, form):
    source, rewards = (*HINTED[form], None)[:2]
    with pytest.raises(InputError):
        load(source, rewards)
    columns = model = None
    for _ in range(3):
        try:
            model = load(source, rewards, columns)
        except InputError as error:
            (columns,) = shlex.split(
                re.search(r"(?:ive|with) --columns ('.*?'|\S+)", str(error))[1]
            )
    assert optimal_values(model, 0.9) == pytest.approx(VALUES, abs=1e-6)


ENDING = text(HEAD[:4], ["a", "go", "b", 1])
DOUBTS = [
    ((T_CSV,), "--rewards FILE"),
    ((b"",), "it is empty"),
    ((CSV, text(R_HEAD, *PAIRS)), 'both "reward" and --rewards give the reward'),
    ((saved(np.savez, P=P, R=R), R, AXES), "both this file and --rewards"),
    ((T_CSV, CSV), '"probability" has no place among rewards'),
    ((T_CSV, text(R_HEAD, *PAIRS[:2])), 'no reward for state "lush", action "skip"'),
    (
        (T_CSV, text(R_HEAD, *PAIRS, ["dry", "skip", 1])),
        'lines 3, 5: state "dry", action "skip" has two',
    ),
    (
        (T_CSV, text(R_HEAD, *PAIRS, ["Dry", "skip", 0])),
        'line 5: the transitions have no state "Dry"',
    ),
    ((T_CSV, text(R_HEAD, *PAIRS, ["lush", "water", 3])), 'action "water" has no transitions'),
    ((T_CSV, text(R_HEAD, ["dry", "water", ""])), "line 2: the reward is missing"),
    (
        (T_CSV, text(["state", "water", "skip"], ["dry", -1, 0], ["lush", 0, 4])),
        'no "reward" column',
    ),
    ((T_CSV, R), "must be a table that names their states"),
    ((ENDING, b"state,reward\na,0\nb,10"), "to pay on arrival, call the column next_state"),
    ((text(*ROWS), None, "state,action,next_state,probability"), 'which has no "reward"'),
    ((text(*MOVES), None, ORDER), "no row fits --columns"),
    ((text([*ROWS[2][:3], "NA", "NA"], *ROWS[:2]), None, ORDER), 'line 1: the probability "NA"'),
    ((text(ROWS[2][:4], *ROWS[:2]), None, ORDER), "line 1: the reward is missing"),
    (
        (CSV, None, "action,state,next_state,probability,reward"),
        'calls the column "state" the action',
    ),
    ((CSV, None, "terminal=ends"), 'gives terminal as "ends", which is not here'),
    ((CSV, None, AXES), "nothing for --columns action,state,next_state to name"),
    ((CSV, None, "stat=x"), 'Did you mean "state"?'),
    ((CSV, None, 3), "columns must be names"),
    ((CSV + b"#REF!,#REF!,#REF!,#REF!,#REF!",), 'line 7: the probability "#REF!"'),
    ((saved(np.savez, P=P, R=R, terminal_states=[1]), None, AXES), 'Did you mean "terminal"?'),
    ((saved(np.savez, P=P, R=R, costs=R), None, AXES), "two arrays give R"),
    ((mat(P=MATLAB, R=R, done=1),), '"done" is one number'),
    ((mat(P=MATLAB, pay=R, r=0.05),), '"r" is one number'),
    ((b"states: 3 actions: 1 T: * : * : * 0.3300",), "add up to 0.99,"),
    ((mat(P=P, R=R),), "its axes must be named"),
    ((mat(P=np.full((2, 2, 2), 0.5), R=R),), "its axes must be named"),
    ((workbook(a=[HEAD, *ROWS], b=[HEAD, *ROWS]),), 'sheets "a" and "b" both fit'),
    ((workbook(a=[HEAD, *ROWS]), None, "sheet=b"), 'gives sheet as "b"'),
    ((workbook(a=[HEAD, [], [*ROWS[2][:4], "=1+1"]]),), 'sheet "a", row 3: a formula has no saved'),
    ((workbook(a=[HEAD, ["#N/A", *ROWS[2][1:]]]),), 'row 2: the state "#N/A" is not a name'),
    ((workbook(a=[HEAD, ROWS[0], [*ROWS[1][:4], "1.234"], [*ROWS[2][:4], "1,234"]]),), "could be"),
    ((FRAME.replace(4, np.nan),), "the DataFrame, row 4: the reward is missing"),
    ((FRAME.replace("water", None),), "row 1: the action is missing"),
    ((FRAME.assign(hours=2.5),), 'unknown column "hours" holds "2.5"'),
    ((FRAME.assign(reward=True),), 'the reward "True" is not a number'),
    ((FRAME[:0],), "no rows"),
    (([RECORDS[2] | {"reward": True}, *RECORDS],), 'row 1: the reward "True" is not a number'),
    ((b'[{"state": 1, "state": 2}]',), 'the key "state" stands twice'),
    ((b'[{"state": 1},\n;]',), "line 2: this is not JSON"),
    ((b"[" * 10**5,), "nested too deeply"),
    ((dumped({"transitions": RECORDS, "start": "dry"}),), '"start" could be part of the model'),
    (({0: {0: [(1.0, 0, 5)]}},), "found no header"),
    (({0: {0: [(1.0, 0, 5, False)], 1: [(1.0, 0)]}},), "not all of one form"),
    ((gzip.compress(CSV)[:-9],), "damaged"),
    ((b"numStates 1\nnumActions 1\ntransition 0 0 0 5 1",), 'Keep only its "transition" lines'),
    ((T_CSV, b"state,water,skip\ndry,-1,0\nlush,,4"), "must be a line such as state,action,reward"),
    ((b"\x80\x04K\x01.",), "a pickle, which could run code"),
    ((b"\xd0\xcf\x11\xe0",), "Save it as a plain .xlsx"),
]


@pytest.mark.parametrize("given, message", DOUBTS, ids=[message for _, message in DOUBTS])
def test_what_is_in_doubt_is_refused_with_its_cause(load, given, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(*given)


def test_a_table_of_rewards_with_no_0_has_left_the_zeros_out(load):
    for rewards in (
        text(R_HEAD, PAIRS[0], PAIRS[2]),
        text(PAIRS[0], PAIRS[2]),
        text([*HEAD[:3], "reward"], *([*row[:3], row[4]] for row in ROWS if row[4])),
    ):
        with pytest.warns(UserWarning, match='state "dry", action "skip".* not listed are 0'):
            assert optimal_values(load(T_CSV, rewards), 0.9) == pytest.approx(VALUES, abs=1e-6)


def test_a_states_reward_is_paid_where_the_decision_is_taken(load):
    for rewards in (b"state,reward\nlush,4\ndry,1", b"dry,1\nlush,4", {"dry": 1, "lush": 4}):
        assert load(T_CSV, rewards).reward.tolist() == [1, 1, 1, 4, 4]
    assert load(P, np.array([1, 4]), AXES).reward.tolist() == [1, 1, 1, 4, 4]
    assert load(T_CSV, b"next_state,reward\nlush,4\ndry,1").reward.tolist() == [4, 1, 1, 4, 1]


@pytest.mark.parametrize("seed", range(12))
def test_a_random_model_is_the_same_in_each_container(load, seed):
    P, R = random_arrays(seed)
    table = [[s, a, t, P[a, s, t].item(), R[a, s, t].item()] for a, s, t in np.argwhere(P).tolist()]
    every = [[s, a, t, R[a, s, t]] for a, s, t in np.ndindex(P.shape)]
    expected = rows(load(text(HEAD, *table)))
    moves, paid = P.transpose(1, 2, 0), R.transpose(1, 2, 0)
    for given in (
        (text(HEAD[:4], *(row[:4] for row in table)), text([*HEAD[:3], "reward"], *every[::-1])),
        (pd.DataFrame(table, columns=HEAD),),
        (dumped([HEAD, *table]),),
        (mat(P=moves, R=paid),),
        (mat(P=cells(*map(sparse.csc_array, P)), R=paid),),
        (version_73(P=moves, R=cells(*map(sparse.csc_array, R))),),
    ):
        assert rows(load(*given)) == expected


def test_a_long_gzip_file_is_read_whole(load):
    paid = np.random.default_rng(0).normal(size=10**5).tolist()
    packed = gzip.compress(text(HEAD, *([s, 0, s, 1, r] for s, r in enumerate(paid))), 1)
    assert load(packed).reward.tolist() == paid


def test_gymnasiums_own_table_gives_its_values():
    lake = pytest.importorskip("gymnasium").make("FrozenLake-v1").unwrapped.P
    assert optimal_values(read(lake), 0.99)[0] == pytest.approx(0.542026, abs=1e-6)


def test_a_tuple_is_one_state_whatever_its_numbers_types():
    model = read({(0, 1): {"go": [(1.0, (np.int64(0), 1.0), 2, False)]}})
    assert model.states.tolist() == ["(0, 1)"]


def chances(*typed):
    return text(HEAD, *([0, 0, i, p, 0] for i, p in enumerate(typed)))


@pytest.mark.parametrize(
    "typed",
    [
        ["0.3333"] * 3,
        ["0.333"] * 3,
        ["0.33"] * 3,
        ["33.3%"] * 3,
        ["0.17"] * 6,
        ["0.5", "0.1667", "0.1667", "0.1667"],
        ["0.666", "0.333", "0.000123"],
        ["0.500000", "0.499990"],  # pomdp-solve's tolerance
    ],
)
def test_probabilities_may_be_as_rounded_as_their_digits(load, typed):
    assert load(chances(*typed)).probability.sum() == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(
    "typed",
    [
        ["0.3"] * 3,
        ["0.7", "0.2"],
        ["0.5", "0.49"],
        ["0.3300"] * 3,
        ["0.3333", "0.3333", "0.333"],
        ["0.500000", "0.499980"],
        ["0.05"] * 19,
        ["0.01"] * 99,
    ],
)
def test_what_rounding_cannot_explain_is_refused(load, typed):
    with pytest.raises(InputError, match="add up to"):
        load(chances(*typed))


@pytest.mark.parametrize("spec", [".3f", ".4f", ".5f", ".3g", ".4g"])
def test_any_rounding_of_a_true_model_is_taken_and_a_lost_row_is_not(load, spec):
    exact = np.random.default_rng(0).dirichlet(np.ones(6), 300)
    table = [[s, 0, t, format(p, spec), 0] for (s, t), p in np.ndenumerate(exact)]
    assert load(text(HEAD, *table)).expected(1.0) == pytest.approx(1)
    del table[6 * 200 + exact[200].argsort()[2]]
    with pytest.raises(InputError, match='state "200"'):
        load(text(HEAD, *table))


def test_rounding_is_allowed_in_every_container(load):
    thirds = np.full((1, 3, 3), 0.3333)
    statements = b"states: 3 actions: 1 start: 0.333 0.333 0.333 T: * : * : * 0.3333"
    for model in load(thirds.astype("f4"), np.zeros(3)), load(statements):
        assert model.probability == pytest.approx(1 / 3)
