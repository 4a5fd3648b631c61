"""The checker, on short histories whose verdicts are known."""

import pytest

from tests.chaos.history import Change, Read, Rewind, Verdict, check

FIRST, SECOND = Change("user", "item", 1), Change("user", "item", 2)
DELETE, ERASE = Change("user", "item", None), Change("user", None, None)
FAILED = Change("user", "item", 3, acknowledged=False)


def read(rating=None, exact=True):
    return Read("user", {} if rating is None else {"item": rating}, exact)


@pytest.mark.parametrize(
    ("history", "verdict"),
    [
        ([FIRST, SECOND, read(2), DELETE, read(), ERASE, FIRST, read(1)], Verdict()),
        ([FIRST, FAILED, read(1), read(3)], Verdict()),
        ([FIRST, Change("user", None, None, acknowledged=False), read()], Verdict()),
        ([FIRST, read()], Verdict(lost={FIRST})),
        ([FIRST, FAILED, read()], Verdict(lost={FIRST})),
        ([FIRST, SECOND, read(1)], Verdict(lost={SECOND})),
        ([FAILED, SECOND, read(3)], Verdict(lost={SECOND})),
        ([FIRST, DELETE, read(1)], Verdict(undone={("user", "item", 1)})),
        ([FIRST, ERASE, read(1)], Verdict(undone={("user", "item", 1)})),
        ([FIRST, read(4, exact=False)], Verdict(invented={("user", "item", 4)})),
        ([FIRST, SECOND, read(1, exact=False)], Verdict(stale_reads=1)),
        ([FIRST, SECOND, Rewind(1), read(1), Rewind(0), read(), Rewind(2), read(2)], Verdict()),
        ([FIRST, Rewind(0), read(1)], Verdict(undone={("user", "item", 1)})),
        ([FIRST, Rewind(0), Rewind(1), read()], Verdict(lost={FIRST})),
    ],
)
def test_verdicts(history, verdict):
    assert check(history) == verdict
