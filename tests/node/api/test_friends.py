"""`/ask` and `/feedback`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from loadgen.simulation.model import Model
from loadgen.simulation.society import Society
from trustmesh import Conflict, Invalid


@pytest.fixture
def chain(client):
    """ann -> bob -> cat -> ann, with a self-link; only cat knows teas."""
    client.add_links([("ann", "ann"), ("ann", "bob"), ("bob", "cat"), ("cat", "ann")])
    client.add_items([("green", None, ["tea"]), ("black", None, ["tea"])])
    client.add_ratings([("cat", "green", 5), ("cat", "black", 2)])
    client.wait_until_settled(60)
    return client


def test_a_query_passes_along_links_and_names_only_the_first_hop(chain):
    advice = chain.ask("ann", "tea")
    assert (advice.item, advice.via, advice.trust) == ("green", "bob", 0.25)


def test_nobody_answers_without_friends_knowledge_depth_or_budget(chain, http):
    for query in ("user=dan&category=tea", "user=ann&category=gin", "user=cat&category=tea"):
        answer = http("GET", f"/ask?{query}").json()
        assert [answer[name] for name in ("item", "via", "trust", "ticket")] == [None] * 4
        assert not answer["partial"]
    for limit in ("depth=1", "budget=1"):
        answer = http("GET", f"/ask?user=ann&category=tea&{limit}").json()
        assert (answer["item"], answer["asked"]) == (None, 1)


def test_feedback_counts_once_even_when_sent_to_every_node_together(cluster, chain):
    ticket = chain.ask("ann", "tea").ticket

    def send(node):
        try:
            return cluster.client(node).feedback(ticket, 3.2)["trust"]
        except Conflict:
            return None

    with ThreadPoolExecutor(6) as pool:
        (trust,) = filter(None, pool.map(send, cluster.nodes * 2))
    assert trust == pytest.approx(0.7685, abs=1e-4)  # (1 + tanh(6 * 0.1)) / 2
    assert (chain.links("ann")["bob"], chain.ratings("ann")) == (trust, {"green": 3.2})
    assert chain.ask("ann", "tea").item == "black"


def test_a_bad_ticket_or_rating_changes_nothing(chain):
    ticket = chain.ask("ann", "tea").ticket
    for altered in ("x" + ticket, ticket[:-1], "", "é.é"):
        with pytest.raises(Invalid, match="ticket"):
            chain.feedback(altered, 5)
    with pytest.raises(Invalid, match="off the scale"):
        chain.feedback(ticket, 6)
    assert (chain.links("ann")["bob"], chain.ratings("ann")) == (0.5, {})
    assert chain.feedback(ticket, 1)["trust"] < 0.01


def test_a_ticket_dies_with_its_link_its_user_or_the_epoch(chain):
    ticket = chain.ask("ann", "tea").ticket
    chain.feedback(ticket, 5)
    spare = chain.ask("ann", "tea").ticket
    chain.delete_link("ann", "bob")
    with pytest.raises(Conflict, match="deleted"):
        chain.feedback(spare, 5)
    chain.delete_user("ann")
    chain.add_links([("ann", "bob")])
    with pytest.raises(Conflict, match="deleted"):
        chain.feedback(ticket, 5)
    assert chain.links("ann") == {"bob": 0.5}
    chain.reset()
    with pytest.raises(Invalid, match="ticket"):
        chain.feedback(spare, 5)


def test_three_nodes_learn_the_same_trusts_as_the_simulator(client):
    model = Model(agents=12, degree=4, continuous=True, remember=True, categories=4, known=1)
    society = Society(model, seed=0)
    agents = society.agents
    client.configure(scale=[-1, 1], sharpness=model.beta, memory=model.rule.gamma)
    client.add_links((user, friend) for user in agents for friend in agents[user].learned)
    catalogue = agents["agent-0"].tastes
    client.add_items((item, None, [kind]) for kind in catalogue for item in catalogue[kind])
    client.add_ratings(
        (user, *rating)
        for user, agent in agents.items()
        for known in agent.rated.values()
        for rating in known.items()
    )
    client.wait_until_settled(60)

    for purchase in [purchase for _ in range(6) for purchase in society.step()]:
        query = {"user": purchase.user, "category": purchase.category, "seed": purchase.seed}
        advice = client.request("GET", "/ask", query | {"deadline": 30})
        assert advice["responses"] == len(purchase.responses)
        if purchase.chosen:
            assert (advice["item"], advice["via"]) == (purchase.chosen.item, purchase.chosen.via)
            client.feedback(advice["ticket"], purchase.preference)
    for user, trusts in society.trusts.items():
        assert client.links(user) == pytest.approx(trusts, abs=1e-4)
        assert set(trusts.values()) != {0.5}
