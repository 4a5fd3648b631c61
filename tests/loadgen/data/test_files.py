"""What the readers make of columns, values, repeats and bad rows."""

import json

import pytest

from loadgen.data.files import read_items, read_links, read_ratings
from loadgen.errors import UserError
from node.wire.limits import MAX_ID, MAX_TITLE

HEADER = "user,item,rating\n"
TIMED = "user,item,rating,time\n"


def five(third):
    return f"a,x,4\nb,x,5\n{third}\nd,x,3\ne,x,1\n"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c,x,NaN", "the rating 'NaN' is not a finite number"),
        ("c,x,1e999", "the rating '1e999' is not a finite number"),
        ("c,x,true", "the rating 'true' is not a finite number"),
        ('c,x,""', "the rating is missing"),
        ("c,x", "the rating is missing"),
        ("c,x,55", "the rating 55 is off the scale 1 to 5"),
        ("c,x,6", "the rating 6 is off the scale 1 to 5"),
        ("c,x,-1", "the rating -1 is off the scale 1 to 5"),
        ("c,x,4,5", "it has more than 3 fields"),
        ("c x 4", "it has one field"),
        (",x,4", "the user is missing"),
        ("c,x\x1by,4", r"the item 'x\\x1by' has a control character"),
        ("c" * (MAX_ID + 1) + ",x,4", "the user 'c+…' has .* over 256 characters"),
    ],
)
def test_a_bad_row_is_refused_by_file_line_and_cause_or_skipped_on_request(file, row, cause):
    path = file(five(row))
    with pytest.raises(UserError, match=f"{path.name}, line 3: {cause}"):
        read_ratings(path)
    ratings = read_ratings(path, skip_bad_rows=True)
    assert ratings.frame["user"].to_list() == list("abde")
    assert (ratings.skipped, ratings.scale) == (1, (1, 5))


@pytest.mark.parametrize("value", ["NaN", "1e999", "true", '""', "null", "55", "[4]"])
def test_a_bad_rating_in_json_is_refused(file, value):
    good = json.dumps({"user": "a", "item": "x", "rating": 4})
    with pytest.raises(UserError, match="line 3: the rating"):
        read_ratings(file(f'{good}\n\n{{"user": "b", "item": "x", "rating": {value}}}\n{good}'))


@pytest.mark.parametrize("first", ["c,x,NaN", "c,y,true", "c,y,", "c,y", "u1,i1,five", "c,x,five"])
def test_a_bad_first_row_is_not_taken_for_a_header(file, first):
    with pytest.raises(UserError, match="line 1: the rating"):
        read_ratings(file(f"{first}\na,x,4\nb,x,5\n"))


def test_the_earliest_bad_row_is_named_whatever_its_cause(file):
    with pytest.raises(UserError, match=r"line 3: the rating 55.* 3 bad rows"):
        read_ratings(file(five("c,x,55") + ",x,3\nf,x,66\n"))


def test_a_given_scale_replaces_the_usual_one(file):
    assert read_ratings(file(five("c,x,55")), scale=(0, 100)).scale == (0, 100)
    with pytest.raises(UserError, match=r"line 2: .* off the scale 1 to 4"):
        read_ratings(file(five("c,x,2")), scale=(1, 4))


def test_values_on_no_usual_scale_are_not_skipped_as_strays(file):
    with pytest.raises(UserError, match=r"line 1: .*fit no usual scale.*--scale"):
        read_ratings(file("a,x,4000\nb,x,250\nc,x,3\n"), skip_bad_rows=True)


def test_the_last_rating_of_a_pair_counts_and_stands_where_it_stood(file):
    ratings = read_ratings(file(HEADER + "a,x,1\nb,x,2\na,x,3\nb,y,4\na,x,5\n"))
    assert ratings.frame.rows() == [("b", "x", 2), ("b", "y", 4), ("a", "x", 5)]
    assert ratings.duplicates == 2


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("1000000000", "999999999"),
        ("1706702400001", "1706702400000"),
        ("2024-02-01", "2024-01-31 23:59"),
        ("2024-01-01T11:00:00Z", "2024-01-01T12:00:00.5+02:00"),
        ("01/02/2024", "13/01/2024"),
        ("2/1/2024 1:00 PM", "1/13/2024 2:00 AM"),
        ("01.02.2024", "02.01.2024"),
        ("1 Feb 2024", "2 January 2024"),
        ('"Feb 1, 2024"', "2024/01/02"),
    ],
)
@pytest.mark.parametrize("header", [TIMED, ""])
def test_with_times_the_latest_rating_counts(file, header, later, earlier):
    ratings = read_ratings(file(f"{header}a,x,5,{later}\na,x,1,{earlier}\n"))
    assert ratings.frame["rating"].to_list() == [5]
    assert "time" in ratings.frame.columns


def test_a_blank_time_is_unknown_and_stops_the_reading_only_where_it_would_decide(file):
    assert read_ratings(file(TIMED + "a,x,5,\na,y,1,70\n")).frame["time"].to_list() == [None, 70]
    with pytest.raises(UserError, match=r"line 2: .*--columns time=-"):
        read_ratings(file(TIMED + "a,x,5,\na,x,1,70\n"))


def test_of_equal_times_the_last_row_counts(file):
    assert read_ratings(file(TIMED + "a,x,5,70\na,x,1,70\n")).frame.rows() == [("a", "x", 1, 70)]


@pytest.mark.parametrize("time", ["01/02/2024", "01/02/24", "soon", "inf", "-5"])
def test_a_doubtful_time_stops_the_reading_only_where_it_would_decide(file, time):
    ratings = read_ratings(file(f"{TIMED}a,x,5,{time}\na,y,1,2024-01-20\n"))
    assert ratings.frame.columns == ["user", "item", "rating"]
    assert "times are not kept: on line 2" in ratings.reading
    repeated = file(f"{TIMED}a,x,5,{time}\na,x,1,2024-01-20\n")
    with pytest.raises(UserError, match=r"line 2: .*--columns time=-"):
        read_ratings(repeated)
    assert read_ratings(repeated, "time=-").frame.rows() == [("a", "x", 1)]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("x,9,a,4\n", "item,-,user,rating"),
        ("x,9,a,4\n", "user=3,item=1,rating=4"),
        ("p,q,r,s\nx,9,a,4\n", "item,-,user,rating"),
        ("Title\nWine,Q1,Taster,Q2\nx,9,a,4\n", "user=Taster, item=Wine, rating=Q2"),
        ("Wine,Q1,Taster,Q2\nx,9,a,4\n", "Taster,Wine,Q2"),
        ("item,score,user,stars\nx,9,a,4\n", "rating=Stars"),
    ],
)
def test_an_ambiguous_file_needs_columns(file, text, columns):
    with pytest.raises(UserError):
        read_ratings(file(text))
    assert read_ratings(file(text), columns).frame.rows() == [("a", "x", 4)]


@pytest.mark.parametrize("text", ["a,x,4,5\nb,x,3,0\n", "user,item,rating,\na,x,4,5,\nb,x,3,\n"])
def test_an_unquoted_decimal_comma_is_not_cut_short(file, text):
    with pytest.raises(UserError, match=r"decimals|more than 3 fields"):
        read_ratings(file(text))


@pytest.mark.parametrize(
    "columns",
    [
        "user,item",
        "user,user,rating",
        "who=1",
        "user=nope",
        "time=9",
        "user=1,item=1",
        "-,-,-,user",
    ],
)
def test_unusable_columns_are_refused(file, columns):
    with pytest.raises(UserError, match="--columns"):
        read_ratings(file(HEADER + "a,x,4\n"), columns)


def test_ids_that_look_alike_stay_apart_and_the_reading_warns(file):
    ratings = read_ratings(file("Jos\u00e9,x,4\nJose\u0301,x,3\n"))
    assert len(ratings) == 2
    assert "composed form" in ratings.reading


@pytest.mark.parametrize(
    "text",
    [
        " a b 1\n b b 1\n b c 1\n a b 1\n",
        "a,b\nb,c\n",
        "user_id1,user_id2\na,b\nb,c\n",
        "user,friend\na,b\nuser,friend\nb,c\n",
        "user,friend,trust\na,b,TRUE\na,c,false\nb,c,yes\n",
        "a b 0,5\nb c 0,7\n",
        "trustee;truster\nb;a\nc;b\n",
        "source,target,sign\na,b,1\na,c,-1\nb,c,1\n",
        "# Directed graph of who trusts whom\n# FromNodeId\tToNodeId\na\tb\nb\tc\n",
    ],
)
def test_links_leave_out_repeats_loops_and_distrust(file, text):
    assert sorted(read_links(file(text)).rows()) == [("a", "b"), ("b", "c")]


def test_an_unknown_header_over_numeric_links_is_not_a_link(file, capsys):
    assert read_links(file("user1,user2\n1,2\n")).rows() == [("1", "2")]
    assert "header on line 1" in capsys.readouterr().err


def test_data_that_resembles_column_names_is_not_a_header(file):
    assert read_links(file("user1,user2\nuser3,user4\n")).height == 2
    assert read_items(file("a1,Heat,Movie\na2,Emma,Book\n")).height == 2


def test_rows_above_a_header_are_not_dropped_as_titles(file):
    with pytest.raises(UserError, match="line 2"):
        read_ratings(file("a,x,4\n" + HEADER + "b,x,3\n"))


def test_a_row_for_each_category_gives_an_item_all_of_them(file):
    text = "item,title,category\n1,Heat,Crime\n2,Up,Family\n1,Heat,Drama\n"
    assert read_items(file(text)).rows() == [
        ("2", "Up", ["Family"]),
        ("1", "Heat", ["Crime", "Drama"]),
    ]
    assert read_items(file(text + "1,Heat,A|B\n")).row(-1) == ("1", "Heat", ["A", "B"])


@pytest.mark.parametrize(
    ("item", "likeness"),
    [("12.0", "saved as a decimal"), ("9.78031E+12", "has rounded"), ("NULL", "a missing value")],
)
def test_an_id_that_another_program_has_damaged_is_kept_with_a_warning(file, item, likeness):
    ratings = read_ratings(file(five(f"c,{item},4")))
    assert ratings.frame["item"][2] == item
    assert likeness in ratings.reading
    assert "looks like" not in read_ratings(file(five("c,12,4"))).reading


def test_ratings_that_are_all_zero_or_all_alike_are_read(file):
    for rating in (0, 3):
        assert (
            read_ratings(file(f"a,x,{rating}\na,y,{rating}\n")).frame["rating"].to_list()
            == [rating] * 2
        )


def test_a_file_of_another_kind_is_refused(file):
    with pytest.raises(UserError, match="no column for the title or categories"):
        read_items(file(HEADER + "a,x,4\n"))
    with pytest.raises(UserError, match="no column for the friend"):
        read_links(file(HEADER + "a,x,4\n"))
    with pytest.raises(UserError, match="no column for the item"):
        read_ratings(file("user,friend,learned\na,b,1\n"))


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n1,"Good, The",Action|Western\n2,Up,(no genres listed)\n',
        "1::Good, The::Action|Western\n2::Up::\n",
        "name\tid\ttags\nGood, The\t1\tAction, Western\nUp\t2\n",
        "item;title;categories\n1;Good, The;['Action', 'Western']\n2;Up;[]\n",
        'id;title;tags\n1;Good, The;{Action,"Western"}\n2;Up;{}\n',
        "id;title;genres\n1;Good, The;[{'id': 3, 'name': 'Action'}, {'name': 'Western'}]\n2;Up;\n",
        "1|Good, The|01-Jan-1966||url|0|1" + "|0" * 16 + "|1\n2|Up|||" + "|0" * 19 + "\n",
    ],
)
def test_items(file, text):
    expected = [("1", "Good, The", ["Action", "Western"]), ("2", "Up", [])]
    assert read_items(file(text)).rows() == expected


@pytest.mark.parametrize(
    "row",
    ["2," + "t" * (MAX_TITLE + 1), "2,Up," + "c|" * 101, "2,Up,a\x07", "```", ",Up"],
    ids=range(5),
)
def test_a_bad_item_is_refused_or_skipped(file, row):
    path = file(f"item,title,categories\n1,Heat,Crime\n{row}\n")
    with pytest.raises(UserError, match="line 3"):
        read_items(path)
    assert read_items(path, skip_bad_rows=True).rows() == [("1", "Heat", ["Crime"])]
