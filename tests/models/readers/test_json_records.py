"""Records of one form are read by Arrow, and mean what they do when Python reads them."""

import json

import pyarrow as pa
import pytest
from finite_models import mangled, outcome
from garden import HEAD, ROWS

from fastac.models.readers import json_file, read

RECORDS = [dict(zip(HEAD, row, strict=True)) for row in ROWS]
NUMBERED = [
    {"s": s, "a": 0, "to": 2, "p": 1, "r": 0.1 * s, "done": s == 2, "note": "2020-01-01"}
    for s in (1, 2)
]
STYLES = {
    "plain": json.dumps,
    "tight": lambda records: json.dumps(records, separators=",:"),
    "indented": lambda records: json.dumps(records, indent=2) + "\n",
    "lines": lambda records: "\n".join(map(json.dumps, records)),
}


@pytest.mark.parametrize("records", [RECORDS, NUMBERED], ids=["words", "numbers"])
@pytest.mark.parametrize("style", STYLES)
def test_a_mangled_file_means_the_same_to_both(tmp_path, monkeypatch, style, records):
    (path := tmp_path / "m.json").write_text(text := STYLES[style](records))
    assert isinstance(json_file.json_in(path, takes_table=True), pa.Table)
    for data in text.encode(), *mangled(text.encode(), seed=3, count=100):
        path.write_bytes(data)
        by_arrow = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(json_file, "_like_records", lambda text: None)
            assert by_arrow == outcome(path), data


@pytest.mark.parametrize("names", [(2**53, 2**53 + 1), ("a", "b}, {c"), (0.5, 1), ("a", 1)])
def test_names_are_kept_as_they_were_written(tmp_path, names):
    records = [dict(zip(HEAD, (name, 0, name, 1, 0), strict=True)) for name in names]
    (path := tmp_path / "m.json").write_text(json.dumps(records))
    assert [*map(str, read(path).states)] == [*map(str, names)]


def test_a_key_that_stands_twice_in_a_later_record_is_refused(tmp_path):
    (path := tmp_path / "m.json").write_text(json.dumps(RECORDS)[:-2] + ', "reward": 9}]')
    assert 'the key "reward" stands twice' in outcome(path)
