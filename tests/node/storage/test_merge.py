"""The merge rule, on real databases."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from node.storage.database import Database
from node.storage.rows import ERASED, EVENT, ITEM, LINK, RATING, anonymised

EVERYTHING = {0: None}
OWNERS, KEYS = st.sampled_from("ab"), st.sampled_from("abx")
CHANGES = st.one_of(
    st.tuples(
        OWNERS, st.sampled_from([RATING, EVENT, LINK]), KEYS, st.sampled_from([None, 1.0, 2.0])
    ),
    st.tuples(OWNERS, st.just(ITEM), st.just(""), st.sampled_from([None, "[null,[]]"])),
    st.tuples(OWNERS, st.just(ERASED), st.just(""), st.none()),
)
HISTORIES = st.lists(CHANGES, max_size=30).map(
    lambda changes: anonymised(
        [(0, *change, 10**18 + at, at % 3 or None) for at, change in enumerate(changes)], str.upper
    )
)


def merged(*batches):
    db = Database(Path(":memory:"), str.upper)
    for rows in batches:
        with db.transaction():
            db.merge(rows)
    return db


def in_order(history):
    """What a single copy that saw each change as it happened would hold."""
    held = {}
    for _, owner, kind, key, value, _, time in history:
        if kind == ERASED:
            user = owner.lower()
            held = {at: v for at, v in held.items() if at[0] != user or at[1] == ITEM}
            held = {at: v for at, v in held.items() if at[1:] != (LINK, user)}
        held[owner, kind, key] = value, time
    return held


@given(HISTORIES, st.integers(1, 10), st.data())
def test_any_order_grouping_and_repetition_gives_what_happened(history, repeats, data):
    arrivals = data.draw(st.permutations(history * repeats))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(arrivals)), max_size=6)))
    batches = [arrivals[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert {row[1:4]: row[4::2] for row in merged(*batches).rows(EVERYTHING)} == in_order(history)


@given(HISTORIES, st.data())
def test_copies_that_swap_what_they_hold_end_equal_and_digests_tell_when(history, data):
    sides = [data.draw(st.sampled_from(["one", "other", "one other"])) for _ in history]
    one, other = (
        merged([row for row, side in zip(history, sides, strict=True) if name in side.split()])
        for name in ("one", "other")
    )
    mine, theirs = one.rows(EVERYTHING), other.rows(EVERYTHING)
    assert (one.digest(0) == other.digest(0)) == (mine == theirs)
    assert (one.owner_digests(0) == other.owner_digests(0)) == (mine == theirs)
    whole = merged(history).rows(EVERYTHING)
    assert merged(mine, theirs).rows(EVERYTHING) == merged(theirs, mine).rows(EVERYTHING) == whole
