"""The checker of `make chaos` must catch builds that are broken on purpose."""

import pytest

from tests.chaos.clients import Clients
from tests.chaos.history import check
from tests.chaos.rig import Rig
from tests.support.cluster import until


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
