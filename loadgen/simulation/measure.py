"""Runs one society, and scores trust against baselines that see the very same responses."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import mul
from statistics import fmean

from loadgen.simulation.society import Society
from node.friends.choice import probabilities
from node.friends.search import Response


def majority(responses: list[Response], beta: float) -> list[float]:
    """Choose the item that is recommended most often. Tied items share the probability."""
    votes = Counter(response.item for response in responses)
    most = max(votes.values(), default=0)
    winning = [votes[response.item] == most for response in responses]
    total = sum(winning)
    return [wins / total for wins in winning]


def without_trust(responses: list[Response], beta: float) -> list[float]:
    """The logit rule with every path trusted in full."""
    return probabilities([Response(r.item, r.preference, 1.0, r.via) for r in responses], beta)


BASELINES: Mapping[str, Callable[[list[Response], float], list[float]]] = {
    "majority": majority,
    "no trust": without_trust,
}
"""Each gives the chance of choosing each response."""


@dataclass(frozen=True)
class Outcome:
    """Means over the honest agents' purchases in the last quarter of a run."""

    preference: dict[str, float]
    """The mean preference for the item bought, under each rule: "trust" and each baseline."""
    asked: float
    answered: float
    """Share of queries with a response."""

    def utility(self, rule: str, cost: float = 0) -> float:
        return self.preference[rule] - cost * self.asked


def run(society: Society) -> Outcome:
    model = society.model
    learning = model.steps * 3 // 4
    for _ in range(learning):
        society.step()
    scores: dict[str, list[float]] = {rule: [] for rule in ("trust", *BASELINES)}
    asked = answered = 0
    for _ in range(learning, model.steps):
        for purchase in society.step():
            agent, responses = society.agents[purchase.user], purchase.responses
            if agent.role != "honest":
                continue
            asked += purchase.asked
            answered += bool(responses)
            scores["trust"].append(purchase.preference)
            values = [agent.tastes[purchase.category][response.item] for response in responses]
            for rule, chances in BASELINES.items():
                scores[rule].append(sum(map(mul, chances(responses, model.beta), values)))
    count = len(scores["trust"])
    means = {rule: fmean(values) for rule, values in scores.items()}
    return Outcome(means, asked / count, answered / count)


def mean_trust(society: Society, alike: bool) -> float | None:
    """Over the links within a profile, or those between profiles; None if there are none."""
    agents = society.agents
    trusts = [
        trust
        for user, links in society.trusts.items()
        for friend, trust in links.items()
        if (agents[user].profile == agents[friend].profile) == alike
    ]
    return fmean(trusts) if trusts else None
