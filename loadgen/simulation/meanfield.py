"""The expected utility in the special case, calculated and not simulated. Nothing is fitted.

Assumptions:
1. Two opposite profiles, preferences of -1 or +1, a random graph, honest agents.
2. Learning is complete: trust is 1 within a profile and 0 between profiles. So a response weighs
   w = exp(beta) if its whole path lies in the asker's profile ("trusted"), and 1 otherwise.
3. The search is a tree. Each agent who passes the query on reaches a Poisson number of new agents,
   whose mean falls with each level as the population is used up. Each of those knows the category
   with chance q, and has the asker's profile with chance s.

The logit rule gives the utility X / W, where W sums the weights of the responses and X sums weight
times the asker's preference. As 1 / W is the integral of exp(-t W) over t > 0,

    E[X / W] = integral of M(t) dt,    M = E[X exp(-t W)],    L = E[exp(-t W)].

For a Poisson(d) number of independent branches that each have (l, m), L = exp(d (l - 1)) and
M = d m L. A branch is one response with chance q and a subtree otherwise, which gives a recursion
from the last level up to the asker.
"""

from math import exp

import numpy as np

from loadgen.simulation.model import Model


def expected_utility(model: Model) -> float | None:
    """None where the first assumption does not hold."""
    special = model.profiles == 2 and model.graph == "random" and not model.continuous
    if not special or model.rewire or model.selfish or model.malicious or model.remember:
        return None
    first = 0.5 if model.share is None else model.share
    return sum(share * _for_profile(model, share) for share in (first, 1 - first))


def _for_profile(model: Model, s: float) -> float:
    q, w = model.known / model.categories, exp(model.beta)
    levels, asked = _levels(model, s, q)
    # Even steps in log t, from far below 1 / (the largest W) to far above 1 / (the smallest).
    log_t = np.arange(-model.beta - np.log(model.agents) - 15, 4, 0.1)
    t = np.exp(log_t)
    light, heavy = np.exp(-t), np.exp(-t * w)
    trusted_l = other_l = np.ones_like(t)
    trusted_m = other_m = np.zeros_like(t)
    for trusted_degree, other_degree in reversed(levels):
        other_branch_l = q * light + (1 - q) * other_l
        alike_l = q * heavy + (1 - q) * trusted_l
        alike_m = q * w * heavy + (1 - q) * trusted_m
        unlike_m = -q * light + (1 - q) * other_m
        trusted_l = np.exp(trusted_degree * (s * alike_l + (1 - s) * other_branch_l - 1))
        trusted_m = trusted_degree * (s * alike_m + (1 - s) * unlike_m) * trusted_l
        other_l = np.exp(other_degree * (other_branch_l - 1))
        other_m = other_degree * (q * (2 * s - 1) * light + (1 - q) * other_m) * other_l
    return float(np.trapezoid(trusted_m * t, log_t)) - model.cost * asked


def _levels(model: Model, s: float, q: float) -> tuple[list[tuple[float, float]], float]:
    """For each level, the new agents reached by one trusted and by one other agent; and the number
    asked in all. An agent linked to both kinds counts for the trusted, as in the search."""
    unseen = everyone = model.agents - 1.0
    linked = model.degree / everyone
    trusted, others = 1.0, 0.0
    levels = []
    for _ in range(model.depth):
        by_trusted = unseen * (1 - exp(-linked * trusted))
        by_others = (unseen - by_trusted) * (1 - exp(-linked * others))
        levels.append((by_trusted / trusted if trusted else 0, by_others / others if others else 0))
        unseen -= by_trusted + by_others
        trusted, others = (1 - q) * s * by_trusted, (1 - q) * ((1 - s) * by_trusted + by_others)
    return levels, everyone - unseen
