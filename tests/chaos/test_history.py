"""The checker, on histories written by hand and on builds that are broken on purpose."""

import pytest

from tests.chaos.clients import Clients
from tests.chaos.history import Change, Read, Rewind, Verdict, check
from tests.chaos.rig import Rig
from tests.support.cluster import until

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


@pytest.mark.parametrize(("build", "fault"), [("one-copy", "lost"), ("no-tombstones", "undone")])
def test_a_broken_build_is_caught(tmp_path, build, fault):
    with Rig(tmp_path, 3, FAULT_BUILD=build) as rig, Clients(rig, seed=0) as clients:
        for node in rig.nodes * 2:
            enough = len(clients.history) + 100
            until(lambda: len(clients.history) > enough)  # noqa: B023
            if build == "one-copy":
                lost = node.id
                node.lose_disk()
                with rig.client() as client:
                    client.request("POST", "/retire", body={"node": lost})
            node.restart()
            rig.wait_whole()
            clients.audit()
            if found := getattr(check(list(clients.history)), fault):
                break
    assert found
