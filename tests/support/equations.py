"""Chapter 3's equations, read loop by loop. A profile is a dict from item to rating."""

from math import sqrt
from statistics import fmean


def thesis_similarity(mine, theirs, norm_over=None):
    """Equation 3.1."""
    above = sum(rating * theirs.get(item, 0) for item, rating in mine.items())
    left = sum((1 if item in theirs else 0.5) * rating**2 for item, rating in mine.items())
    right = sum(theirs.get(item, 0) ** 2 for item in norm_over or theirs)
    return above / sqrt(left * right) if above else 0


def rated_similarity(mine, theirs):
    return thesis_similarity(mine, theirs, norm_over=mine)


def pearson(mine, theirs):
    common = [item for item in mine if item in theirs]
    if not common:
        return 0
    xs, ys = ([p[item] - fmean(p[i] for i in common) for item in common] for p in (mine, theirs))
    spread = sqrt(sum(x * x for x in xs) * sum(y * y for y in ys))
    return sum(x * y for x, y in zip(xs, ys, strict=True)) / spread if spread > 1e-9 else 0


SIMILARITIES = {"thesis": thesis_similarity, "rated": rated_similarity, "pearson": pearson}


def deviation(profile, item):
    return profile[item] - fmean(profile.values())


def trusts(mine, neighbours, start, highest_rating, iterations):
    """Equations 3.12 and 3.13, with the stopping rule of section 3.2.4."""
    size, constant = len(neighbours), 2 * highest_rating
    rows = [
        [constant + (deviation(n, i) - deviation(mine, i) if i in n else 0) for n in neighbours]
        for i in mine
    ]
    rights = [constant * size * 0.55] * len(rows) + [0.1 * size * 0.55]
    rows.append([0.1] * size)
    weights = list(start)
    for _ in range(iterations):
        lefts = [sum(c * w for c, w in zip(row, weights, strict=True)) for row in rows]
        moved = []
        for n, weight in enumerate(weights):
            above = sum(rights[i] / lefts[i] * row[n] for i, row in enumerate(rows))
            moved.append(min(max(weight * above / sum(row[n] for row in rows), 0.1), 1))
        weights = moved
        if sum(weight in (0.1, 1) for weight in weights) > 0.1 * size:
            break
    return weights


def prediction(profiles, trusts, user, item, ttl, eager):
    """Equation 3.7, path by path and not clipped. `trusts[user]` maps neighbours to trust."""
    circle = {name: trust for name, trust in trusts[user].items() if trust > 0}
    offers = {name: profiles[name][item] for name in circle if item in profiles[name]}
    if ttl and (eager or not offers):
        for name in circle.keys() - offers.keys():
            offer = prediction(profiles, trusts, name, item, ttl - 1, eager)
            if offer is not None:
                offers[name] = offer
    if not offers:
        return None
    above = sum(circle[n] * (offer - fmean(profiles[n].values())) for n, offer in offers.items())
    return fmean(profiles[user].values()) + above / sum(circle[name] for name in offers)
