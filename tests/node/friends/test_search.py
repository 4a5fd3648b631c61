from math import prod

from hypothesis import given
from hypothesis import strategies as st

from node.friends.search import Recommendation, Response, Search

TEA = Recommendation("tea", 1.0)


def run(links, knowing, down=(), **limits):
    """Search from `a`. Returns the finished search and the users asked at each level."""
    search = Search("a", links.get("a", {}).items(), **limits)
    levels = []
    while search.frontier:
        levels.append(search.frontier)
        up = [user for user in search.frontier if user not in down]
        search.advance({user: knowing.get(user) or links.get(user, {}).items() for user in up})
    return search, levels


def test_a_response_carries_the_product_of_trusts_and_the_first_hop():
    search, _ = run({"a": {"b": 0.5}, "b": {"c": 0.25}, "c": {"d": 0.5}}, {"d": TEA})
    assert search.responses == [Response("tea", 1.0, 0.0625, "b")]


def test_a_user_who_knows_does_not_pass_the_query_on():
    _, levels = run({"a": {"b": 0.5}, "b": {"c": 0.5}}, {"b": TEA, "c": TEA})
    assert levels == [["b"]]


def test_cycles_and_self_links_end_and_the_asker_is_not_asked():
    links = {"a": {"a": 1, "b": 1}, "b": {"b": 1, "c": 1}, "c": {"a": 1, "b": 1}}
    search, levels = run(links, {"a": TEA})
    assert (levels, search.responses) == ([["b"], ["c"]], [])


def test_a_user_without_friends_asks_nobody():
    assert Search("a", []).frontier == []


def test_the_depth_limit_counts_hops():
    chain = {"a": {"b": 1}, "b": {"c": 1}, "c": {"d": 1}}
    assert [run(chain, {"d": TEA}, depth=depth)[0].asked for depth in range(5)] == [0, 1, 2, 3, 3]
    assert not Search("a", [("b", 1)], depth=1).wants_links


def test_the_budget_keeps_the_most_trusted():
    links = {"a": {"b": 1}, "b": {"c": 0.1, "d": 0.9, "e": 0.5, "f": 0.5}}
    search, levels = run(links, {}, budget=3)
    assert (levels, search.truncated) == ([["b"], ["d", "e"]], True)
    assert not run(links, {}, budget=5)[0].truncated


def test_a_silent_user_hides_only_its_own_branch():
    links = {"a": {"b": 1, "c": 0.5}, "b": {"d": 1, "e": 1}, "c": {"d": 1}}
    search, _ = run(links, {"d": TEA, "e": TEA}, down={"b"})
    assert (search.responses, search.silent) == ([Response("tea", 1.0, 0.5, "c")], 1)


users = st.sampled_from("abcdef")
trusts = st.sampled_from([0.0, 0.25, 0.5, 1.0])
graphs = st.fixed_dictionaries({user: st.dictionaries(users, trusts) for user in "abcdef"})


@given(graphs, st.sets(users), st.integers(0, 6))
def test_the_order_of_links_does_not_matter(links, experts, budget):
    knowing = {user: Recommendation(user, 1.0) for user in experts}
    backwards = {user: dict(reversed(friends.items())) for user, friends in links.items()}
    search, levels = run(links, knowing, budget=budget)
    other, other_levels = run(backwards, knowing, budget=budget)
    assert (search.responses, levels) == (other.responses, other_levels)
    assert search.asked <= budget


@given(graphs, st.sets(users, min_size=1))
def test_each_response_took_the_most_trusted_of_the_shortest_paths(links, experts):
    expected, paths = {}, [("a",)]
    while paths:
        paths = [(*path, user) for path in paths for user in links[path[-1]] if user not in path]
        for user in {path[-1] for path in paths} & experts - expected.keys():
            expected[user] = max(
                prod(links[path[hop]][path[hop + 1]] for hop in range(len(path) - 1))
                for path in paths
                if path[-1] == user
            )
        paths = [path for path in paths if path[-1] not in experts]
    search, _ = run(links, {user: Recommendation(user, 1.0) for user in experts})
    assert sorted((r.item, r.trust) for r in search.responses) == sorted(expected.items())
