"""Runs the model. In each step every agent asks, chooses, buys and updates its trust."""

from collections.abc import Container
from dataclasses import dataclass
from random import Random

from loadgen.simulation.model import Model
from loadgen.simulation.world import populate
from node.friends.choice import choose, recommend
from node.friends.search import Recommendation, Reply, Response, Search

DISTRUSTED = 0.1
"""Below this trust a link may be rewired."""


@dataclass(frozen=True)
class Purchase:
    """One query, with all that is needed to play it again against a cluster."""

    user: str
    category: str
    seed: int
    """The choice was drawn with `Random(seed)`."""
    responses: list[Response]
    chosen: Response | None
    preference: float
    """The buyer's preference for the item.

    With no response it is 0, the mean of a random pick, and the agent's state does not change.
    """
    asked: int


class Society:
    def __init__(self, model: Model, seed: int) -> None:
        self.model = model
        self._rule = model.rule
        self._random = Random(seed)
        self.agents = populate(model, self._random)
        self.trusts = {
            name: {friend: self._rule.trust(memory) for friend, memory in agent.learned.items()}
            for name, agent in self.agents.items()
        }
        """User -> friend -> trust; kept in step with each agent's `learned`."""

    def step(self) -> list[Purchase]:
        """The agents take turns, so each sees the trust that those before it have learned."""
        random = self._random
        liars = {
            name
            for name, agent in self.agents.items()
            if agent.role == "malicious" and random.random() < self.model.lying
        }
        # Links are live views, so the replies hold for a whole step unless ratings change.
        replies: dict[str, dict[str, Reply]] = {}
        purchases = []
        for user, agent in self.agents.items():
            category = random.choice(list(agent.tastes))
            if self.model.remember or category not in replies:
                own = agent.rated.get(category, ()) if self.model.remember else ()
                replies[category] = {
                    name: self._reply(name, category, own, name in liars) for name in self.agents
                }
            purchases.append(self._buy(user, category, replies[category]))
        return purchases

    def _reply(self, name: str, category: str, exclude: Container[str], lies: bool) -> Reply:
        agent = self.agents[name]
        if agent.role == "selfish":
            return None
        knowledge = agent.tastes if agent.role == "malicious" else agent.rated
        offer: Recommendation | None = None
        if category in knowledge:
            sign = -1 if lies else 1
            claims = [(item, sign * value) for item, value in knowledge[category].items()]
            offer = recommend(claims, exclude)
        return offer or self.trusts[name].items()

    def _buy(self, user: str, category: str, replies: dict[str, Reply]) -> Purchase:
        search = Search(user, self.trusts[user].items(), self.model.depth)
        while search.frontier:
            search.advance(replies)
        seed = self._random.getrandbits(31)
        chosen = choose(search.responses, self.model.beta, Random(seed))
        preference = 0.0
        if chosen:
            agent = self.agents[user]
            preference = agent.tastes[category][chosen.item]
            self._learn(user, chosen, preference)
            if self.model.remember:
                agent.rated.setdefault(category, {})[chosen.item] = preference
        return Purchase(user, category, seed, search.responses, chosen, preference, search.asked)

    def _learn(self, user: str, chosen: Response, preference: float) -> None:
        learned, trusts, friend = self.agents[user].learned, self.trusts[user], chosen.via
        learned[friend] = self._rule.learn(learned[friend], preference, chosen.preference)
        trusts[friend] = self._rule.trust(learned[friend])
        if trusts[friend] < DISTRUSTED and self._random.random() < self.model.rewire:
            strangers = [name for name in self.agents if name != user and name not in learned]
            if strangers:
                stranger = self._random.choice(strangers)
                del learned[friend], trusts[friend]
                learned[stranger], trusts[stranger] = 0.0, self._rule.trust(0.0)
