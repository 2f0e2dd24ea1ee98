import csv
import json
import math
import subprocess
import sys
from pathlib import Path

import garden
import numpy as np
import pytest
from finite_models import array_rows, mangled, optimal_values, outcome, random_arrays, rows

from fastac.errors import InputError
from fastac.models import mdp
from fastac.models.readers import columns, delimited, header, read

DATA = Path(__file__).parents[3] / "data"
HEAD = "state,action,next_state,probability,reward\n"
BODY = "neuf,run,neuf,0.75,1250.5\nneuf,run,usé,0.25,0\nusé,repair,neuf,1,-3000\n"
CLEAN = HEAD + BODY
ROWS = [
    ("neuf", "run", "neuf", 0.75, 1250.5, False),
    ("neuf", "run", "usé", 0.25, 0, False),
    ("usé", "repair", "neuf", 1, -3000, False),
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change, text=CLEAN):
    return "".join(change(i, line.split(",")) + "\n" for i, line in enumerate(text.splitlines()))


def with_column(title, *cells):
    return each_line(lambda i, row: ",".join([*row, (title, *cells)[i]]))


def use_small_blocks(monkeypatch):
    """A row or two in each, so that every kind of row meets the edge of a block."""
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 3)
    monkeypatch.setattr(delimited, "BLOCK", 48)


@pytest.fixture(params=["one block", "small blocks"])
def load(request, tmp_path, monkeypatch):
    if request.param == "small blocks":
        use_small_blocks(monkeypatch)

    def load(text):
        (tmp_path / "m.csv").write_bytes(text.encode())
        return read(tmp_path / "m.csv")

    return load


SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "reversed columns": each_line(lambda i, row: ",".join(row[::-1])),
    "typed header": "State,ACTION,Next State,Prob.,Reward ($)\n" + BODY,
    "craam header": '"idstatefrom","idaction","idstateto","probability","reward"\n' + BODY,
    "savetxt header": "# " + CLEAN,
    "semicolons": "sep=;\n" + EUROPEAN,
    "european thousands": EUROPEAN.replace("1250", "1.250").replace("3000", "3.000"),
    "french thousands": EUROPEAN.replace("1250", "1\u202f250"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "lined up with tabs": CLEAN.replace(",", "\t\t"),
    "lined up with spaces": each_line(lambda i, row: "".join(f"{cell:>14}" for cell in row)),
    "padded": CLEAN.replace(",", " , "),
    "spaces before quotes": each_line(lambda i, row: ' "' + '", "'.join(row) + '"'),
    "quoted and lined up": each_line(lambda i, row: '  "' + '" \t"'.join(row) + '" '),
    "ragged": HEAD[:-1]
    + ",note\n"
    + BODY.replace("1250.5", '1250.5,"a\nb",,').replace(",0\n", ",0,\n"),
    "spaced total": (CLEAN + "Total,,,2,-1749.5\n").replace(",", ", "),
    "quoted decimal commas": each_line(lambda i, r: '"' + '","'.join(r).replace(".", ",") + '"'),
    "thousands": CLEAN.replace("-3000", '"-3,000"'),
    "money": CLEAN.replace("-3000", '"($3,000.00)"').replace("1250.5", "€1250.50"),
    "true minus": CLEAN.replace("-", "−"),
    "fractions": CLEAN.replace("0.75", "3/4").replace("0.25", "¼"),
    "percent": CLEAN.replace("0.75", "75%").replace("0.25", "25.0 %"),
    "exponents": CLEAN.replace("0.75", "7.5E-01").replace("-3000", "-3e+3"),
    "title": 'A "machine", by state, action and probability\n,,,,\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n \n"),
    "comments": HEAD + BODY.replace("\n", "\n# neuf,sell,neuf,1,9\n#checked\n"),
    "header again": CLEAN.replace("0\nusé", "0\n\ufeff" + HEAD + "usé"),
    "total": CLEAN + "Total,,,2,-1749.5\n",
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "pandas index": each_line(lambda i, row: ",".join([str(i or ""), *row])),
    "notes": with_column("Notes", '"2 lines,\nof ""it"""', '5" pipe', ""),
    "column of words": with_column("source", "manual", "", "a guess"),
    "costs": CLEAN.replace("reward", "cost").replace("1250", "-1250").replace("-3000", "3000"),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_clean_model(load, way):
    model = load(SAVED[way])
    assert rows(model) == ROWS
    assert model.states.tolist() == ["neuf", "usé"]


REFUSED = [
    (
        CLEAN.replace("0.75", "0.65"),
        'lines 2-3: the probabilities of state "neuf", action "run" add up to 0.9, not 1.',
    ),
    ("title\n\n" + CLEAN.replace(",1,", ",-1,"), "line 6: the probability is -1.0; it must be"),
    (CLEAN.replace("-3000", "nan"), 'line 4: the reward "nan" is not a number'),
    (CLEAN.replace("-3000", "1e999"), "line 4: the reward is inf"),
    (CLEAN.replace("-3000", "1/0"), 'line 4: the reward "1/0" is not a number'),
    (CLEAN.replace(",-3000", ""), "line 4: the reward is missing"),
    (CLEAN.replace("repair", ""), "line 4: the action is missing"),
    (CLEAN.replace("-3000", "-3,000"), "line 4: there are 6 cells, but the header has 5"),
    (CLEAN.replace("-3000", '"2,5"'), 'line 4: the reward "2,5" does not fit "0.75"'),
    (HEAD + 'a,b,a,1,"1,234"', 'line 2: the reward "1,234" could be 1234.0 or 1.234'),
    (HEAD.replace(",", ";") + "a;b;a;1;1.234", "could be 1.234 or 1234.0"),
    (CLEAN.replace("run,usé", "run,Usé"), 'line 3: is state "Usé" the same as "usé"?'),
    (CLEAN + "1/2,run,1 / 2,1,9\nneuf,sell,1/2,1,9", 'is state "1 / 2" the same as "1/2"?'),
    (CLEAN + "Neuf,sell,neuf,1,9", 'line 5: is state "Neuf" the same as "neuf"?'),
    (CLEAN + "#neuf,run,neuf,1,9", 'line 5: is state "#neuf" the same as "neuf"?'),
    (with_column("termnal", "", "", "ends"), 'column "termnal". Did you mean "terminal"?'),
    (with_column("hours", "", "", "5 h"), 'line 4: unknown column "hours" holds "5 h"'),
    (with_column("last", "", "", "yes"), 'line 4: unknown column "last" holds "yes"'),
    (with_column("cost (per hour)", "1", "1", "1"), 'unknown column "cost (per hour)"'),
    (with_column("cost", "1", "1", "1"), 'columns "reward" and "cost" both give the reward'),
    (with_column("terminal", "no", "no", "2"), 'line 4: the terminal "2" is not true or false'),
    (with_column("time", "1", "1", "0"), "line 4: the time is 0.0"),
    (with_column("note", "", '"open', ""), "line 3: a quote opens and is not closed"),
    (with_column("note", "", '"open', '"again'), "line 3: a quote opens and is not closed"),
    (with_column("note", "", "", '"open'), "line 4: a quote opens and is not closed"),
    (CLEAN + 'usé,"sell', "line 5: a quote opens and is not closed"),
    (
        with_column("note", '"a\nb"', '"c\n\nd",,', "") + "\nusé,sell,usé,1,?",
        'line 9: the reward "?"',
    ),
    (CLEAN.replace("repair", "re\0pair"), 'line 4: the action "re\\x00pair" is not a name'),
    (EUROPEAN.replace("-3000", "2.5"), 'line 4: the reward "2.5" does not fit "0,75"'),
    (HEAD + "\n# none yet\n", "there are no rows below the header"),
    (CLEAN.replace("action", "what"), 'line 1: there is no "action" column'),
    (BODY, "found no header"),
    ("", "it is empty"),
    (HEAD, "no rows below the header"),
    (CLEAN + "x" * 300_000, "longer than 100,000 characters"),
]


@pytest.mark.parametrize("text, message", REFUSED, ids=[message for _, message in REFUSED])
def test_a_doubtful_file_is_refused_with_its_line_and_cause(load, text, message):
    with pytest.raises(InputError) as error:
        load(text)
    assert message in str(error.value)


def test_labels_are_kept_as_typed_and_ordered(load):
    numbered = load(HEAD + "10,5,2,1,0\n2,1,-1,1,0\n2,5,123456789,1,0")
    assert (numbered.states.tolist(), numbered.actions.tolist()) == ([-1, 2, 10, 123456789], [1, 5])
    assert load(HEAD + "1.50,a,007,1,0\n007,a,0.5,1,0").states.tolist() == ["0.5", "1.50", "007"]
    named = load(HEAD + 'z,b,"(0,1)",1,0\n3,a,z,1,0\n#1,a,A,1,0\nA,a,a,1,0\na,a,#1,1,0')
    assert named.states.tolist() == ["z", "(0,1)", "3", "#1", "A", "a"]
    assert named.actions.tolist() == ["b", "a"]


@pytest.mark.parametrize("names", [["(0,1)", "(2,2)", "(0,10)"], ["s1_11", "s0_0", "s11_1"]])
def test_coordinates_are_names(load, names):
    a, b, c = names
    assert load(HEAD + f'"{a}",go,"{b}",1,0\n"{b}",go,"{c}",1,0').states.tolist() == names


def test_a_column_saved_as_floats_names_the_same_states(load):
    assert load(HEAD + "1,0,2.0,1,0\n2,0,3.0,1,0").states.tolist() == [1, 2, 3]


def test_a_decimal_mark_may_show_late(load):
    whole = "".join(f"{s}\t0\t{s}\t1\t7\n" for s in range(30))
    assert load(HEAD.replace(",", "\t") + whole + "30\t0\t0\t1\t2,5").reward[-1] == 2.5


def test_unavailable_actions_and_terminal_states(load):
    model = load(HEAD[:-1] + ",terminal\n0,a,1,1,1\n0,b,0,0.5,2,TRUE\n0,b,2,0.5,3,\n1,b,0,1,4,no")
    assert model.available.tolist() == [[True, True], [False, True], [False, False]]
    assert model.terminal.tolist() == [False, True, True, False]
    assert model.start.tolist() == [0.5, 0.5, 0]


def test_two_rows_to_one_state_keep_both_rewards(load):
    assert load(HEAD + "0,0,0,0.5,-1\n0,0,0,0.5,9").reward.tolist() == [-1, 9]


def test_times_and_rates(load):
    model = load("state,action,next_state,probability,time,cost rate\n0,0,1,1,2,3\n1,0,0,1,.5,4")
    assert model.rewards(1).tolist() == [-6, -2]
    assert model.rewards(math.exp(-1))[0] == pytest.approx(-3 * (1 - math.exp(-2)))


def test_probabilities_may_be_rounded_to_six_decimals(load):
    assert load(HEAD + "0,0,0,0.166667,0\n" * 6).probability == pytest.approx(1 / 6, abs=1e-15)
    with pytest.raises(InputError, match=r"add up to 0\.9999,"):
        load(HEAD + "0,0,0,0.333300,0\n" * 3)


def test_example_files():
    timed = optimal_values(read(DATA / "gosavi-timed.csv"), math.exp(-0.01))
    assert timed == pytest.approx([211.002986, 217.509939], abs=1e-6)
    assert read(str(DATA / "machine.csv")).states.tolist() == ["new", "used", "worn", "broken"]


@pytest.mark.parametrize("seed", range(20))
def test_a_model_written_and_read_back_is_the_same(load, tmp_path, seed):
    rng = np.random.default_rng(seed)
    P, R = random_arrays(seed)
    names = ["a b", 'say "é"', "x;y,z", "7", "=1+1", "状態"] if seed % 2 else range(6)
    lines = [(names[s], a, names[t], P[a, s, t], R[a, s, t]) for a, s, t in np.argwhere(P)]
    order = rng.permutation(5)
    with (tmp_path / "written").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=",;\t| "[seed % 5], quoting=seed % 3)
        for row in [HEAD.strip().split(","), *(lines[i] for i in rng.permutation(len(lines)))]:
            writer.writerow([row[i] for i in order])
    expected = sorted((names[s], a, names[t], *rest) for s, a, t, *rest in array_rows(P, R))
    assert rows(load((tmp_path / "written").read_text("utf-8"))) == expected


@pytest.mark.parametrize("way", ["clean", "semicolons", "notes", "lined up with spaces", "money"])
def test_a_mangled_file_is_read_alike_in_blocks_of_any_size(tmp_path, monkeypatch, way):
    path = tmp_path / "m.csv"
    for data in mangled(SAVED[way].encode(), seed=1, count=200):
        path.write_bytes(data)
        whole = outcome(path)
        with monkeypatch.context() as patch:
            use_small_blocks(patch)
            pieces = outcome(path)
        # Of two faults, either may be met first.
        assert pieces == whole or (isinstance(pieces, str) and isinstance(whole, str)), data


def forbid_reading_cell_by_cell(monkeypatch):
    monkeypatch.delattr(columns._Column, "distinct")
    monkeypatch.delattr(header.HeaderLine, "tidied")


@pytest.mark.parametrize("delimiter, mark", [(",", "."), (", ", "."), (" ", "."), (";", ",")])
def test_decimals_have_the_bits_of_float(tmp_path, monkeypatch, delimiter, mark):
    rng = np.random.default_rng(2)
    numbers = (rng.normal(size=20_000) * 10.0 ** rng.integers(-30, 30, 20_000)).tolist()
    texts = [format(x, spec) for x in numbers for spec in ("", ".18e", ".6f", ".25g")]
    texts += ["9007199254740993", "5e-324", "1.7976931348623157e308", "-0", ".5", "+5.", "1e23"]
    texts += ["0." + "0" * 400 + "1e401", "2.00000000000000011102230246251565404236316680908203126"]
    text = HEAD + "".join(f"{s},0,{s},1,{reward}\n" for s, reward in enumerate(texts))
    (path := tmp_path / "m.csv").write_text(text.replace(",", delimiter).replace(".", mark))
    forbid_reading_cell_by_cell(monkeypatch)
    assert read(path).reward.tobytes() == np.array([float(text) for text in texts]).tobytes()


def test_a_large_file_is_read_and_its_faults_are_placed(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 2**14)
    text = HEAD + "".join(f's{s},"go",s{s + 1},1/1,{s}.5\n\n' for s in range(20_000))
    (path := tmp_path / "m.csv").write_text(text)
    model = read(path)
    assert model.next_state.tolist() == list(range(1, 20_001))
    assert model.reward.tolist() == [s + 0.5 for s in range(20_000)]
    path.write_text(text.replace("s15001,1/1", "s15001,1/2"))
    assert "line 30002: the probabilities" in outcome(path)
    path.write_text(text.replace("s15001,1/1", ",1/1"))
    assert "line 30002: the next state is missing" in outcome(path)


def test_limits_are_refused(load, monkeypatch):
    with pytest.raises(InputError, match="20,000 states × 20,000 actions is above the limit"):
        monkeypatch.setattr(delimited, "BLOCK", 2**20)
        load(HEAD + "".join(f"{s},{s},{s},1,0\n" for s in range(20_000)))
    monkeypatch.setattr(mdp, "MAX_TRANSITIONS", 2)
    with pytest.raises(InputError, match="more than the limit of 2 rows"):
        load(CLEAN)
    monkeypatch.setattr(delimited, "MAX_BYTES", 50)
    with pytest.raises(InputError, match="bytes is above the limit of 50"):
        load(CLEAN)


def test_what_is_not_a_model_file_is_refused(tmp_path):
    (tmp_path / "old.csv").write_bytes(CLEAN.encode("cp1252"))
    (tmp_path / "m.xlsx").touch()
    assert "Save it as UTF-8" in outcome(tmp_path / "old.csv")
    assert "it is empty" in outcome(tmp_path / "m.xlsx")
    assert "no such file" in outcome(tmp_path / "none.csv")
    assert "not a file" in outcome(tmp_path)
    assert "too long" in outcome(tmp_path / ("m" * 5000))
    with pytest.raises(InputError, match="is not a model"):
        read([1, 2])


def test_a_small_file_loads_only_the_packages_that_it_needs(tmp_path):
    files = {f"{i}.csv": text.encode() for i, text in enumerate(SAVED.values())}
    files["m.xlsx"] = garden.workbook(a=[garden.HEAD, *garden.ROWS])
    records = [dict(zip(garden.HEAD, row, strict=True)) for row in garden.ROWS]
    files["m.json"] = json.dumps(records).encode()
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    code = """import sys; from fastac.models.readers import read
for path in sys.argv[1:]:
    read(path)
    print(*{'numba', 'scipy', 'pandas', 'pyarrow'} & set(sys.modules))"""
    paths = DATA / "robot.mdp", *(tmp_path / name for name in files)
    loaded = subprocess.check_output([sys.executable, "-c", code, *paths], text=True)
    assert loaded.splitlines() == ["", *["pyarrow"] * len(files)]


@pytest.mark.parametrize("odd", ["007", "0x7", "+7", "7e0", "4294967303", "seven"])
def test_names_that_only_look_like_numbers_stay_apart(tmp_path, monkeypatch, odd):
    """Even if the blocks before them hold only numbers."""
    use_small_blocks(monkeypatch)
    actions = [*map(str, range(40)), odd]
    (path := tmp_path / "m.csv").write_text(HEAD + "".join(f"0,{a},0,1,0.5\n" for a in actions))
    assert sorted(map(str, read(path).actions)) == sorted(actions)
