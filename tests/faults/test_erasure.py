"""A deleted user leaves every store, cache, view and item statistic."""

import shutil
from itertools import count
from random import Random

import pytest

from loadgen.local import LocalCluster
from tests.support.cluster import until
from tests.support.disks import SIZE
from tests.support.faults import everything, files_holding, fill, holders, repeatedly, store
from trustmesh import Conflict

NODES = 4


def test_a_deleted_user_leaves_every_file_cache_view_and_statistic(rig):
    ratings = fill(rig)
    twin = {item: rating for (user, item), rating in ratings.items() if user == "user-0"}
    item = next(iter(twin))
    with rig.client() as client:
        before = client.item(item)
        store(client, {("leaver", item): r for item, r in (twin | {"private": 5}).items()})
        client.add_links([("leaver", "private-friend")])
        client.wait_until_settled(60)
        cached = sum(member.cached_ratings for member in client.status().members)

        def neighbours():
            users = {user for user, _ in ratings}
            return {one.user for user in users for one in client.neighbours(user).neighbours}

        assert "leaver" in neighbours()
        assert client.item(item).ratings == before.ratings + 1
        assert client.predict("user-0", "private", method="thesis").basis == "neighbours"
        assert len({path.parent for path in files_holding(rig.folder, "private")}) == 3

        client.delete_user("leaver")
        status = client.wait_until_settled(60)
        assert "leaver" not in neighbours()
        assert (client.item(item), client.item("private").ratings) == (before, 0)
        assert client.predict("user-0", "private", method="thesis").basis == "none"
        assert "private" not in str(client.recommend("user-0", 1000))
        assert (status.ratings, status.links) == (len(ratings), 0)
        assert sum(member.cached_ratings for member in status.members) < cached
        until(lambda: not files_holding(rig.folder, "private"), 60)


def test_a_deleted_user_leaves_caches_and_statistics_while_a_bulk_load_goes_on(rig):
    twin = {item: rating for (user, item), rating in fill(rig).items() if user == "user-0"}
    with rig.client() as client:
        store(client, {("leaver", item): r for item, r in (twin | {"private": 5}).items()})
        client.wait_until_settled(60)

        def traces():
            basis = client.predict("user-0", "private", method="thesis").basis
            return basis != "none", client.item("private").ratings

        def load(_):
            store(client, {(f"new-{n % 500}", f"new-{n // 500}"): 3 for n in range(8000)})

        assert traces() == (True, 1)
        load(0)
        with repeatedly(load, threads=1):
            client.delete_user("leaver")
            until(lambda: traces() == (False, 0), 45)


def test_no_trace_stays_in_pages_that_were_split_and_merged_since(rig):
    fill(rig, users=1)
    random = Random(0)
    leavers = [f"user-{number}" for number in range(0, 300, 3)]
    with rig.client() as client:
        for batch in range(20):
            users = [f"user-{random.randrange(300)}" for _ in range(1500)]
            words = {user: "private" if user in leavers else "public" for user in users}
            store(
                client, {(u, f"{words[u]}-{random.randrange(300)}"): 1 + batch % 5 for u in users}
            )
        for user in leavers:
            client.delete_user(user)
    until(lambda: not files_holding(rig.folder, "private"), 60)


def test_a_deleted_user_leaves_a_copy_that_waits_for_a_dead_holder(rig):
    fill(rig, users=1)
    users = [f"user-{number}" for number in range(200)]
    old = list(rig.nodes)
    with rig.client() as client:
        store(client, {(user, f"private-{user}."): 3 for user in users})
        client.wait_until_settled(60)
        old[0].stop()
        rig.add()
        rig.wait_whole()
        # Its copy on the displaced holder cannot be dropped before the stopped one is back.
        user = next(
            user for user in users if {old[0], rig.nodes[-1]} <= set(holders(rig.nodes, user))
        )
        client.delete_user(user)
    running = rig.nodes[1:]
    until(lambda: not any(files_holding(n.folder, f"private-{user}.") for n in running), 60)
    old[0].restart()
    until(lambda: not files_holding(rig.folder, f"private-{user}."), 60)


def test_a_deleted_users_id_is_in_no_file_and_no_answer_even_after_a_node_that_was_down(rig):
    fill(rig, users=30)
    leaver, late = "leaver@example.com", rig.nodes[0]
    fans = [f"user-{number}" for number in range(30)]
    with rig.client() as client:
        store(client, {(leaver, "item-1"): 5, (leaver, "gone"): 1})
        client.add_events([(leaver, "item-1", "view"), (leaver, "item-2", "purchase")])
        client.add_items([("item-1", "One", ["films"])])
        client.add_links([(fan, leaver) for fan in (*fans, "visitor", leaver)])
        client.add_links([(leaver, "user-0"), ("user-1", "user-2")])
        client.delete_rating(leaver, "gone")
        client.delete_link("user-0", leaver)
        client.wait_until_settled(60)
        used, unused = (client.ask("visitor", "films").ticket for _ in range(2))
        client.feedback(used, 5)
        late.kill()
        client.delete_user(leaver)
        late.restart()
        rig.wait_whole()

        assert client.wait_until_settled(60).links == 1
        answers = [everything(client), *map(client.links, fans), *map(client.neighbours, fans)]
        assert leaver not in str(answers)
        assert client.export("events").is_empty()
        until(lambda: not files_holding(rig.folder, leaver), 60)

        client.add_links([("visitor", leaver)])
        client.rate(leaver, "again", 3)
        assert (client.links("visitor"), client.ratings(leaver)) == ({leaver: 0.5}, {"again": 3})
        with pytest.raises(Conflict, match="deleted"):
            client.feedback(unused, 5)


def test_a_user_is_erased_on_a_disk_that_is_three_quarters_full_of_rows(small_disk):
    with LocalCluster(1, small_disk) as cluster, cluster.client() as client:
        cluster.wait_ready()
        store(client, {("leaver", f"private-{number}"): 3 for number in range(50)})
        for batch in count():
            if shutil.disk_usage(small_disk).used > 0.75 * SIZE:
                break
            client.add_items((f"{batch}-{number}", "t" * 400, []) for number in range(1000))
            client.delete_item("none")  # which has the write-ahead log emptied
        client.delete_user("leaver")
        until(lambda: not files_holding(small_disk, "private"), 60)
        client.rate("user", "item", 3)
        assert "storage failed" not in cluster.nodes[0].log.read_text()
