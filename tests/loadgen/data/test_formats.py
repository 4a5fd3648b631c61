"""Every ordinary way to save the same ratings gives the same ratings."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from loadgen.data import delimited, limits
from loadgen.data.files import read_items, read_links, read_ratings
from loadgen.errors import UserError

ROWS = [("007", "i1", 4.5), ("7", "i1", 3.0), ("196", "i2", 1.0), ("7", "1e3", 5.0)]
NAMES = ["user", "item", "rating"]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def lines(form="{},{},{}", end="\n"):
    return "".join(form.format(*row) + end for row in ROWS)


CLEAN = "user,item,rating\n" + lines()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return out.getvalue()


def tarred(mode):
    out, entry = io.BytesIO(), tarfile.TarInfo("folder/data.txt")
    entry.size = len(CLEAN)
    with tarfile.open(fileobj=out, mode=mode) as archive:
        archive.addfile(entry, io.BytesIO(CLEAN.encode()))
    return out.getvalue()


def parquet(frame):
    out = io.BytesIO()
    frame.write_parquet(out)
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
    return out.getvalue()


def open_document(rows):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f'<table:table table:name="One">{body}</table:table>',
        }
    )


VARIANTS = {
    "clean": CLEAN,
    "no header": lines(),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": "\ufeff" + lines(),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + lines(end="\n \n") + ",,\n",
    "tabs": lines("{}\t{}\t{}"),
    "leading spaces": lines(" {} {} {}"),
    "aligned": lines("{:>6}  {:<6}\t{} "),
    "double colons": lines("{}::{}::{}::978300760"),
    "semicolons": lines("{};{};{}"),
    "bars": lines("{}|{}|{}"),
    "padded": lines("{} , {} , {}"),
    "decimal commas": lines("{};{};{}").replace(".", ","),
    "decimal commas and spaces": lines("{} {} {}").replace(".", ","),
    "quoted decimal commas": lines('{},{},"{}"').replace(".", ","),
    "all quoted": '"user","item","rating"\n' + lines('"{}","{}","{}"'),
    "quoted and spaced": '"user" "item" "rating"\n' + lines('"{}" "{}" {}'),
    "final separator": CLEAN.replace("\n", ",\n"),
    "other order": "rating,item,user\n" + lines("{2},{1},{0}"),
    "other names": "Stars,Product ID,customer_id\n" + lines("{2},{1},{0}"),
    "unknown names": "wer,was,wie gut\n" + lines(),
    "one unknown name": "reviewer,wine,score\n" + lines(),
    "id beside title": "movie,movieId,userId,rating\n" + lines("Heat,{1},{0},{2}"),
    "index column": ",user,item,rating\n" + lines("0,{},{},{}"),
    "review text": "user,text,item,rating\n" + lines('{},"a, ""b""\n\nc;d",{},{}'),
    "title rows": "Each user item rating of 2024\nExported,2024-01-05\n\n" + CLEAN,
    "title and no header": "My ratings\n\n" + lines(),
    "comments": "# three columns follow here now\n" + lines("{} {} {}"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "joined files": "\ufeff" + CLEAN.replace("196,", "\ufeffuser,item,rating\n196,"),
    "full-width digits": CLEAN.replace("4.5", "\uff14\uff0e\uff15"),
    "markdown": "| user | item | rating |\n|:---|---|---:|\n" + lines("| {} | {} | {} |"),
    "psql": " user | item | rating\n------+------+-----\n" + lines(" {} | {} | {}") + "(4 rows)\n",
    "row numbers from R": '"user" "item" "rating"\n'
    + "".join('"{}" "{}" "{}" {}\n'.format(n, *row) for n, row in enumerate(ROWS, 1)),
    "json in a wrapper": json.dumps({"tags": ["a"], "ratings": RECORDS}, indent=1),
    "json from pandas": json.dumps(
        {name: {n: record[name] for n, record in enumerate(RECORDS)} for name in NAMES}
    ),
    "json columns": json.dumps({name: [record[name] for record in RECORDS] for name in NAMES}),
    "xlsx with stray spaces": workbook(One=[NAMES, (" 007", "i1 ", 4.5), *ROWS[1:]]),
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "json lines with cr": "\r".join(map(json.dumps, RECORDS)),
    "ods": open_document([NAMES, *ROWS]),
    "json numbers": "\n".join(map(json.dumps, RECORDS)).replace('"196"', "196"),
    "json array": json.dumps(RECORDS, indent=1),
    "parquet": parquet(pl.DataFrame(RECORDS).with_columns(extra=[1, 2], raw=b"\xff")),
    "xlsx": workbook(
        Notes=[["x"]], Ratings=[[], ["Title"], NAMES, *ROWS[:2], (196, "i2", 1), ROWS[3]]
    ),
    "xlsx with a cover sheet": workbook(One=[["Made", "by", "us"]], Two=[NAMES, *ROWS]),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped({"a.csv": CLEAN, "__MACOSX/._a.csv": "x", "README.txt": "x"}),
    "zip of a data set": zipped({"ml/movies.csv": "x", "ml/ratings.csv": CLEAN}),
    "tar": tarred("w"),
    "tar in bzip2": tarred("w:bz2"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(file, variant):
    assert read_ratings(file(VARIANTS[variant])).frame.select(NAMES).rows() == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(VARIANTS["gzip"])))
    ratings = read_ratings(Path("-"))
    assert (ratings.label, ratings.frame.rows()) == ("standard input", ROWS)


@pytest.mark.parametrize(
    ("user", "item", "encoding"),
    [
        ("Müller", "Amélie", "cp1252"),
        ("Łukasz", "Człowiek z żelaza", "cp1250"),
        ("Иван", "Брат", "cp1251"),
        ("Şule", "Ağ\u0131r Roman", "cp1254"),
        ("Γιώργος", "Κυνόδοντας", "cp1253"),
        ("דוד", "שלום עולם", "cp1255"),
        ("محمد", "الرسالة", "cp1256"),
        ("田中", "七人の侍", "shift_jis"),
        ("张伟", "霸王别姬", "gbk"),
        ("김민수", "기생충", "euc_kr"),
    ],
)
def test_legacy_encodings_are_read_and_called_a_guess(file, user, item, encoding):
    ratings = read_ratings(file(f"{CLEAN}{user},{item},4\n".encode(encoding)))
    assert ratings.frame.row(-1) == (user, item, 4.0)
    assert "a guess" in ratings.reading


def test_the_reading_says_how_the_file_was_understood(file):
    text = "Export\nScore;Film;Customer;Shop\n4,5;Heat;ann;Leeds\n"
    reading = read_ratings(file(gzip.compress(text.encode()))).reading
    for part in (
        *("gzip, ASCII", "semicolons", "header on line 2", "user = column 3 'Customer'"),
        *("decimal", "not used: column 4 'Shop'"),
    ):
        assert part in reading


def test_numeric_ids_in_typed_formats_keep_every_digit(file):
    long = "123456789012345678901234567890"
    text = f'{{"user": {long}, "item": 196.0, "rating": 4}}'
    assert read_ratings(file(text)).frame.rows() == [(long, "196", 4.0)]
    frame = pl.DataFrame({"user": [2**62 + 1], "item": [196.0], "rating": [4]})
    assert read_ratings(file(parquet(frame))).frame.rows() == [(str(2**62 + 1), "196", 4.0)]


def test_lists_of_categories_in_typed_formats(file):
    rows = [{"item": "a", "categories": None}, {"item": "b", "categories": ["x|y", "z"]}]
    for content in (parquet(pl.DataFrame(rows)), "\n".join(map(json.dumps, rows))):
        assert read_items(file(content)).rows() == [("a", None, []), ("b", None, ["x|y", "z"])]


def test_a_bad_cell_of_a_workbook_is_named_by_its_row(file):
    with pytest.raises(UserError, match="row 4: the rating 'true'"):
        read_ratings(file(workbook(Sheet=[[], NAMES, ROWS[0], ("a", "b", True)])))


def test_a_stray_quote_is_text_between_tabs_and_an_error_between_commas(file):
    assert read_ratings(file('a\t"Weird" Al\t4\n')).frame["item"][0] == '"Weird" Al'
    with pytest.raises(UserError, match="line 2: its quotes do not pair up"):
        read_ratings(file('a,b,4\na,"open,4\nc,d,3\n'))


@pytest.mark.parametrize("chunk", [30, 36, 42, 1_000])
def test_a_quoted_cell_may_cross_chunks_and_later_lines_keep_their_numbers(
    file, monkeypatch, chunk
):
    monkeypatch.setattr(delimited, "_CHUNK", chunk)
    text = 'user,item,rating,text\na,b,4,\nc,d,3,"x\ny,z,1,\n"\ne,f,2,\ng,h,bad,\n'
    ratings = read_ratings(file(text), skip_bad_rows=True)
    assert ratings.frame["user"].to_list() == ["a", "c", "e"]
    assert "line 7" in ratings.reading


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"user,item,rating\n", "no ratings"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not text"),
        (VARIANTS["gzip"][:-12], "damaged"),
        (VARIANTS["zip"][:-30], "damaged"),
        (VARIANTS["parquet"][:-20], "cannot read"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "several files .'a.csv', 'b.csv'"),
        (workbook(One=[NAMES, *ROWS], Two=[NAMES, *ROWS]), "2 sheets"),
        (zipped({}), "no table"),
        ((b"a," * 5_000 + b"\n") * 9, "over 1,000 columns"),
        (b"[[1, 2, 3]]", "not a list of objects"),
        (VARIANTS["xlsx"].replace(b"sheet1.xml", b"sheet9.xml", 1), "cannot read"),
        (b"user,Heat,Up\nann,4,5\nbob,3,2\n", "a column for each item"),
        (b",Heat,Up,Jaws\nann,4,,1\nbob,3,2,\n", "a column for each item"),
        (b'[{"user": 1,]', "not valid JSON"),
        (b'{"user":1,"item":1,"rating":1}\n{"user"\n', "line 2: it is not a JSON object"),
        (b'{"user":"\\ud800","item":1,"rating":1}', "cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_refused_by_name(file, content, cause):
    path = file(content)
    with pytest.raises(UserError, match=f"(?=.*{path.name}).*{cause}"):
        read_ratings(path)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(UserError, match="cannot read"):
            read_ratings(path)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_BYTES", 1_000, CLEAN * 100),
        ("MAX_BYTES", 1_000, gzip.compress(CLEAN.encode() * 100)),
        ("MAX_BYTES", 1_000, zipped({"a": CLEAN * 100})),
        ("MAX_BYTES", len(VARIANTS["xlsx"]), VARIANTS["xlsx"]),
        ("MAX_LAYERS", 1, VARIANTS["tar in bzip2"]),
        ("MAX_ROWS", 3, VARIANTS["parquet"]),
        ("MAX_ROWS", 3, CLEAN),
        ("MAX_LINE", 12, CLEAN),
        ("MAX_COLUMNS", 2, VARIANTS["json lines"]),
    ],
    ids=lambda value: str(value)[:9],
)
def test_limits_hold_for_what_a_file_inflates_to(file, monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(UserError, match="the limit"):
        read_ratings(file(content))


def test_a_compression_bomb_is_refused_long_before_its_end(file):
    # The damaged end would give another message, were it reached.
    with pytest.raises(UserError, match="times its size, the limit"):
        read_ratings(file(gzip.compress(bytes(2**20)) * 100 + b"damaged"))


def test_a_stray_cell_in_a_far_corner_is_refused_before_the_sheet_is_laid_out(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ROWS[0])
        sheet.write("XFD1048576", "x")
    with pytest.raises(UserError, match=r"reaches to XFD1048576.*the limit"):
        read_ratings(tmp_path / "far.xlsx")


def test_a_long_file_shows_progress_and_a_short_one_none(file, monkeypatch, capsys):
    path = file("".join(f"u{n},x,4\n" for n in range(50)))
    read_ratings(path)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(delimited, "_CHUNK", 10)
    assert len(read_ratings(path)) == 50
    assert "Reading lines: 50" in capsys.readouterr().err


IDS = st.text(st.sampled_from("ab07 ,;|:\"'=#/<é漢"), min_size=1, max_size=6)


@given(
    st.dictionaries(st.tuples(IDS, IDS), st.integers(1, 5), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
)
def test_what_a_csv_writer_quotes_is_kept_exactly(tmp_path_factory, ratings, separator):
    rows = [(*pair, rating) for pair, rating in ratings.items()]
    path = tmp_path_factory.getbasetemp() / "quoted.csv"
    with path.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerows([NAMES, *rows])
    assert read_ratings(path).frame.rows() == rows


PIECES = ["user", "item", "rating", "friend", "a", "4", "1e999", "2024-01-05", "::", '{"user":']
NOISE = st.lists(st.sampled_from([*PIECES, *',,, \t;|"\n\n\n\r[]{}#\0']), max_size=25).map("".join)


@given(NOISE)
def test_any_text_gives_sound_rows_or_a_user_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "noise"
    path.write_bytes(text.encode())
    for read, key in (
        (lambda *a: read_ratings(*a).frame, "user"),
        (read_links, "user"),
        (read_items, "item"),
    ):
        with suppress(UserError):
            assert read(path, None, True)[key].str.contains(r"^\P{Cc}+$").all()
