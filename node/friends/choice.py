"""What a user recommends, and which of the responses the asker takes."""

from collections.abc import Container, Iterable, Sequence
from math import exp
from random import Random

from node.friends.search import Recommendation, Response

BETA = 6.0
"""Default sharpness of the choice: 0 picks any response, a large value only the best."""


def preference_of(rating: float, scale: tuple[float, float]) -> float:
    """Map the scale linearly onto [-1, 1]. A scale with only one value maps to 0."""
    low, high = scale[0] / 2, scale[1] / 2
    if high <= low:
        return 0.0
    return min(max((rating - (low + high)) / (high - low), -1.0), 1.0)


def recommend(
    preferences: Iterable[tuple[str, float]], exclude: Container[str] = ()
) -> Recommendation | None:
    """The best liked of a user's (item, preference) pairs in one category.

    A tie goes to the smallest id. Returns None if there is nothing to offer, in which case the user
    forwards the query.
    """
    offers = [(-preference, item) for item, preference in preferences if item not in exclude]
    if not offers:
        return None
    negated, item = min(offers)
    return Recommendation(item, -negated)


def probabilities(responses: Sequence[Response], beta: float) -> list[float]:
    """The logit rule: P(r) = exp(beta trust_r preference_r) / (the sum of that over all r)."""
    scores = [beta * response.trust * response.preference for response in responses]
    top = max(scores, default=0.0)  # subtracted so that no beta overflows
    weights = [exp(score - top) for score in scores]
    total = sum(weights)
    return [weight / total for weight in weights]


def choose(responses: Sequence[Response], beta: float, random: Random) -> Response | None:
    """Draw by the logit rule. `Random(seed)` gives the same choice in every process."""
    if not responses:
        return None
    return random.choices(responses, probabilities(responses, beta))[0]
