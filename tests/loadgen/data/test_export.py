import csv
import zipfile
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from loadgen.data import workbooks
from loadgen.data.events import read_events
from loadgen.data.export import write_events, write_items, write_links, write_ratings
from loadgen.data.files import read_items, read_links, read_ratings
from loadgen.errors import UserError

TRICKY = list("=+-@'\" ,;|[]#\\<>/07aé漢\u00a0\u2028\ufeff\uff1d")
IDS = st.text(st.sampled_from(TRICKY), min_size=1, max_size=5)
TITLES = st.none() | st.text(st.sampled_from([*TRICKY, *"\r\n\t\0"]), min_size=1, max_size=8)
NUMBERS = st.floats(-10, 10)
ROW = {"user": "a", "item": "x", "rating": 4.0}


@pytest.fixture(scope="module", params=["out.csv", "out.xlsx"])
def path(tmp_path_factory, request):
    return tmp_path_factory.mktemp("export") / request.param


def assert_no_formula(path, columns):
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            cells = ElementTree.parse(book.open("xl/worksheets/sheet1.xml")).iterfind(".//{*}c")
        assert all(cell.get("t") == "inlineStr" for cell in cells if cell.get("r")[0] in "AB")
        return
    with path.open(encoding="utf-8", newline="") as text:
        cells = [row[column] for row in csv.DictReader(text) for column in columns]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


@settings(max_examples=50)
@given(st.dictionaries(st.tuples(IDS, IDS), NUMBERS, min_size=1, max_size=6))
@example({("=1+1", "'=1+1"): 1.0, ("''=1+1", "'tis"): 2.0, (" =a", " "): 0.1 + 0.2})
@example({("007", "1/2"): 1e-12, ("<r>a&</r>", "<b>_x000D_"): 1 / 3, ("\ufeffa", "1E5"): -2.5})
def test_ratings_read_back_exactly(path, ratings):
    rows = [{"user": u, "item": i, "rating": rating} for (u, i), rating in ratings.items()]
    assert write_ratings(path, [rows[:2], [], rows[2:]]) == len(rows)
    assert read_ratings(path, scale=(-10, 10)).frame.to_dicts() == rows
    assert_no_formula(path, ["user", "item"])


@settings(max_examples=50)
@given(
    st.dictionaries(
        st.tuples(IDS, IDS, IDS),
        st.tuples(st.none() | st.floats(0, 4e9), st.floats(0, 1e12)),
        max_size=6,
    )
)
def test_events_read_back_exactly(path, events):
    rows = [(*key, *rest) for key, rest in events.items()]
    names = "user", "item", "type", "time", "value"
    write_events(path, [[dict(zip(names, row, strict=True)) for row in rows]])
    assert read_events(path).rows() == rows
    assert_no_formula(path, ["user", "item", "type"])


@settings(max_examples=50)
@given(st.dictionaries(st.tuples(IDS, IDS), st.none() | NUMBERS, max_size=6))
@example({("user", "friend"): None})
def test_links_read_back_exactly(path, links):
    rows = [{"user": u, "friend": f, "learned": x} for (u, f), x in links.items() if u != f]
    write_links(path, [rows])
    assert read_links(path).to_dicts() == rows
    assert_no_formula(path, ["user", "friend"])


@settings(max_examples=50)
@given(st.dictionaries(IDS, st.tuples(TITLES, st.lists(IDS, max_size=3)), max_size=6))
@example({"a": (None, ["(no genres listed)"]), "b": ("x\r\ny", ["a", "b"])})
@example({"item": ("title", ["categories"]), "b": ("x\n\ufeffy", ["{c}"])})
def test_items_read_back_exactly(path, items):
    rows = [{"item": i, "title": t, "categories": c} for i, (t, c) in items.items()]
    write_items(path, [rows])
    assert read_items(path).to_dicts() == rows
    assert_no_formula(path, ["item", "title", "categories"])


def test_more_rows_than_a_sheet_holds_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "SHEET_ROWS", 3)
    with pytest.raises(UserError, match="2 rows at most"):
        write_ratings(tmp_path / "out.xlsx", [[ROW] * 2, [ROW]])
    assert not list(tmp_path.iterdir())


def test_an_ordinary_export_is_plain_csv(tmp_path):
    path = tmp_path / "out.csv"
    write_ratings(path, [[ROW]])
    assert path.read_text() == "user,item,rating,time\na,x,4.0,\n"


@pytest.mark.parametrize("header", ["user,item,rating\n", '"user","item","rating"\n', ""])
def test_other_peoples_files_are_not_unescaped(file, header):
    assert read_ratings(file(header + "'=a,=b,4\n")).frame.rows() == [("'=a", "=b", 4)]


def test_a_failed_export_leaves_the_old_file_and_nothing_else(tmp_path):
    def batches():
        yield [ROW]
        raise ConnectionError

    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(ConnectionError):
        write_ratings(target, batches())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_unwritable_place_is_refused(tmp_path):
    for target in (tmp_path, tmp_path / "out.parquet", tmp_path / "absent" / "out.csv"):
        with pytest.raises(UserError, match="cannot write"):
            write_ratings(target, [[ROW]])
