"""The recursion example of section 3.1.4, with every step crossing between two processes."""

import pytest

from node.arrays.keys import keys_of
from node.cluster.placement import Placement
from tests.support import recursion_example as example


@pytest.fixture
def names(client):
    nodes = frozenset(member.id for member in client.status().members)
    placement = Placement.of(nodes, nodes)
    names = example.names_across(lambda name: placement.owner_of(keys_of([name]))[0])
    client.configure(**example.SETTINGS)
    client.add_ratings(example.ratings(names))
    status = client.wait_until_settled(60)
    assert sorted(member.users for member in status.members) == [2, 2, 4]
    return names


@pytest.mark.parametrize(("recursion", "cases"), [("lazy", example.LAZY), ("eager", example.EAGER)])
def test_the_example_gives_the_answers_worked_by_hand(client, names, recursion, cases):
    client.configure(recursion=recursion)
    for role, ttl, *expected in cases:
        answer = client.predict(names[role], example.FILM, method="thesis", ttl=ttl, deadline=30)
        assert [answer.rating, answer.basis, answer.support] == expected


def test_the_explanation_shows_the_path_that_the_recursion_took(client, names):
    roles = {name: role for role, name in names.items()}

    def tree(witnesses):
        return {roles[w["user"]]: (w["rating"], tree(w["neighbours"])) for w in witnesses}

    answer = client.predict(
        names["gus"], example.FILM, method="thesis", ttl=2, deadline=30, explain=True
    )
    bob, cat = (4.5, {"dan": (5, {}), "eve": (4, {})}), (2, {"fay": (2, {})})
    assert tree(answer.explanation["neighbours"]) == {"ann": (3.25, {"bob": bob, "cat": cat})}
