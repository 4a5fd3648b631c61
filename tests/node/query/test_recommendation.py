import pytest

from node.arrays.keys import keys_of
from node.query.recommendation import Recommend
from node.shard.snapshot import Record
from tests.support.blend import learned, stars

ROWS = stars(items=80, each=25)
RECORDS = [Record(f"i{n}", f"Title {n}", ("third",) * (n % 3 == 0)) for n in range(80)]


def catalogued(nodes=3):
    cluster = learned(ROWS, nodes)
    cluster.describe(RECORDS)
    cluster.settle()
    return cluster


@pytest.fixture(scope="module")
def cluster():
    return catalogued()


def reply(cluster, user, count=10, exclude=(), category=None):
    request = Recommend(keys_of([user]), count, keys_of(exclude), category)
    ((node, _),) = cluster.placement.split(request.users)
    return cluster.run(node, cluster.engines[node].handle(request))


def listed(*arguments, **options):
    return [item for item, _, _ in reply(*arguments, **options).lists[0][2]]


def rated(user):
    return {item for rater, item, _ in ROWS if rater == user}


@pytest.mark.parametrize("count", [1, 10, 45])
def test_a_list_has_n_unrated_items_with_titles_best_first(cluster, count):
    personal, _, entries = reply(cluster, "u0", count).lists[0]
    items, scores, titles = zip(*entries, strict=True)
    assert personal
    assert len(set(items) - rated("u0")) == count
    assert list(scores) == sorted(scores, reverse=True)
    assert list(titles) == [f"Title {item[1:]}" for item in items]
    assert list(items) == listed(cluster, "u0", 45)[:count]


def test_lists_follow_each_users_taste_alone_or_in_a_batch(cluster):
    users = [f"u{user}" for user in range(120)] * 2
    lists = cluster.recommend(users, 5)
    assert lists == [listed(cluster, user, 5) for user in users]
    liked = [(n + int(item[1:])) % 2 == 0 for n, items in enumerate(lists) for item in items]
    assert sum(liked) > 0.9 * len(liked)


@pytest.mark.parametrize("excluded", [3, 35])
def test_exclusions_make_room_for_the_next_best(cluster, excluded):
    best = listed(cluster, "u1", 45)
    assert listed(cluster, "u1", exclude=[*best[:excluded], "unknown"]) == best[excluded:][:10]


def test_a_category_filters_the_list(cluster):
    expected = [item for item in listed(cluster, "u2", 80) if int(item[1:]) % 3 == 0]
    assert listed(cluster, "u2", 5, category="third") == expected[:5]
    assert listed(cluster, "u2", category="unknown") == []


def test_a_new_user_gets_popular_well_liked_items_and_the_list_follows_them():
    raters = [f"u{user}" for user in range(100)]
    cluster = learned([*ROWS, *((user, "flop", 1) for user in raters)])
    assert "flop" not in listed(cluster, "nobody")
    cluster.rate((user, "hit", 5) for user in raters)
    cluster.settle()
    personal, _, entries = reply(cluster, "nobody").lists[0]
    assert (personal, entries[0][0], len(entries)) == (False, "hit", 10)
    assert listed(cluster, "u110")[0] == "hit"
    assert "flop" not in listed(cluster, "u110", 80)
    cluster.rate((user, "hit", None) for user in raters)
    cluster.settle()
    assert "hit" not in listed(cluster, "nobody") + listed(cluster, "u110")


@pytest.mark.parametrize("user", ["u3", "newcomer"])
def test_rating_the_top_recommendation_removes_it_at_once(user):
    cluster = learned(ROWS)
    top = listed(cluster, user)[0]
    cluster.rate([(user, top, 5)])
    after = listed(cluster, user)
    assert (top in after, len(after)) == (False, 10)


def test_a_list_made_while_a_home_is_silent_is_partial_and_not_kept(cluster):
    cut = catalogued()
    ((owner, _),) = cut.placement.split(keys_of(["u4"]))
    cut.cut = {next(node for node in cut.engines if node != owner)}
    assert reply(cut, "u4").lists[0][1]
    cut.cut = set()
    assert reply(cut, "u4") == reply(cluster, "u4")
    assert not reply(cut, "u4").lists[0][1]


def test_an_empty_cluster_recommends_nothing():
    assert listed(learned([]), "nobody") == []
