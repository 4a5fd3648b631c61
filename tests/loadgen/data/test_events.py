import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadgen.data.events import MAX_TYPES, read_events
from loadgen.data.files import read_ratings
from loadgen.errors import UserError

NOON = 1706702400


@pytest.mark.parametrize(
    ("text", "kind", "time", "value"),
    [
        ("user,item\n7,x", "view", None, 1),
        ("7,x", "view", None, 1),
        (f"7,x,cart,{NOON}", "cart", NOON, 1),
        ("7\tx\t2024-01-31 12:00", "view", NOON, 1),
        ("userID\tartistID\tweight\n7\tx\t13883", "view", None, 13883),
        (
            f"timestamp,visitorid,event,itemid,transactionid\n{NOON}500,7,cart,x,",
            "cart",
            NOON + 0.5,
            1,
        ),
        (
            f"USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\n7,x,{NOON},Watch,2.5",
            "Watch",
            NOON,
            2.5,
        ),
        (
            "order_id,customer_id,product_id,quantity,price,order_date\n1,7,x,3,9.5,2024-01-31T12:00Z",
            "purchase",
            NOON,
            3,
        ),
        (
            "InvoiceNo;StockCode;Description;Quantity;InvoiceDate;CustomerID\n"
            "1;x;Mug;6;31.01.2024 12:00;7",
            "purchase",
            NOON,
            6,
        ),
        ("event_id,user_id,item_id,time\n1,7,x,20240131120000", "view", NOON, 1),
        ("user,item,date\n7,x,20240131", "view", NOON - 12 * 3600, 1),
        (f"user,item,time\n7,x,{NOON}000000", "view", NOON, 1),
        ("user,item,order,action_name\n7,x,2,cart", "cart", None, 1),
        ("user,item,purchased\n7,x,0", "view", None, 1),
        ("user,item,type,time,value\n7,x,,,", "view", None, 1),
    ],
)
def test_the_usual_logs_are_read(file, text, kind, time, value):
    assert read_events(file(text + "\n")).rows() == [("7", "x", kind, time, value)]


@given(rows=st.lists(st.tuples(*[st.sampled_from("pq")] * 3, st.integers(1, 9), st.integers(0, 3))))
def test_repeats_fold_into_a_sum_at_the_latest_time(tmp_path_factory, rows):
    path, expected = tmp_path_factory.getbasetemp() / "events.csv", {}
    lines = ["user,item,type,time,count", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n")
    for *key, time, value in rows:
        latest, total = expected.get(tuple(key), (0, 0))
        expected[tuple(key)] = max(latest, time), total + value
    assert {row[:3]: row[3:] for row in read_events(path).rows()} == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",x,view,5,1", "the user is missing"),
        ("a,x,view,5,-2", "the value -2 is not from 0"),
        ('a,x,view,5,"13,883"', "the comma in the value '13,883' could mark thousands"),
        ("a,x,view,soon,1", "the time 'soon' is not a number or a date"),
        ("a,x,view,-5,1", "the time '-5' is not in the years 1970 to 2099"),
        ("a,x,view,01/02/2024,1", "the time '01/02/2024' could have the day or the month first"),
    ],
)
def test_a_bad_row_is_named_or_skipped(file, row, cause):
    path = file(f"user,item,type,time,value\nb,y,view,9,1\n{row}\n")
    with pytest.raises(UserError, match=f"line 3: {cause}"):
        read_events(path)
    assert read_events(path, skip_bad_rows=True).rows() == [("b", "y", "view", 9, 1)]


def test_a_doubtful_column_is_asked_about(file):
    counts = file("a,x,3\nb,y,12\n")
    with pytest.raises(UserError, match=r"what column 3 \('3'\) holds"):
        read_events(counts)
    assert read_events(counts, "user,item,value")["value"].to_list() == [3, 12]
    ids = file("user,item,event\n" + "".join(f"a,x,e{n}\n" for n in range(MAX_TYPES + 1)))
    with pytest.raises(UserError, match="101 types of event"):
        read_events(ids)
    assert read_events(ids, "type=event").height == 101
    assert read_events(ids, "type=-").rows() == [("a", "x", "view", None, 101)]


def test_rival_names_mixed_units_and_a_partial_columns_option_misread_nothing(file):
    with pytest.raises(UserError, match="the type could be 'type' or 'event_type'"):
        read_events(file("user,item,type,event_type\na,x,movie,view\n"))
    with pytest.raises(UserError, match=r"line 2: .* as if in another unit"):
        read_events(file(f"user,item,time\na,x,{NOON}\na,y,{NOON}000\na,z,{NOON}000\n"))
    rows = read_events(file("1,x,purchase,01/02/2024,4\n"), "time=-,value=5").rows()
    assert rows == [("1", "x", "purchase", None, 4)]


@pytest.mark.parametrize("text", ["user,item\na,x\n", "user,item,plays\na,x,13883\nb,x,977\n"])
def test_events_that_are_given_as_ratings_point_to_the_right_option(file, text):
    with pytest.raises(UserError, match="read with --events"):
        read_ratings(file(text))
