"""Recursive prediction as in section 3.1.4, on users who can be spread over three nodes.

Users who share an item are neighbours. Every user's mean is 3 and trusts are equal, so equation 3.7
is the plain average of the suggestions. The ratings of FILM are in brackets:

    gus - ann - bob - dan (5), eve (4)
           |     |
           |    ivy
           |     |
          cat - fay (2)
"""

from itertools import count
from typing import NamedTuple

FILM = "film"
SETTINGS = {"scale": [1, 5], "trust": "equal", "recursion": "lazy"}

PROFILES = {
    "gus": {"gus-ann": 3},
    "ann": {"gus-ann": 3, "ann-bob": 3, "ann-cat": 3},
    "bob": {"ann-bob": 3, "bob-dan-eve": 3, "bob-ivy": 3},
    "cat": {"ann-cat": 3, "cat-fay": 3},
    "ivy": {"bob-ivy": 3, "ivy-fay": 3},
    "dan": {"bob-dan-eve": 3, FILM: 5, "dan's": 1},
    "eve": {"bob-dan-eve": 3, FILM: 4, "eve's": 2},
    "fay": {"cat-fay": 3, "ivy-fay": 3, FILM: 2, "fay's": 4},
}

HOSTS = {"gus": 2, "ann": 0, "bob": 1, "cat": 2, "ivy": 2, "dan": 2, "eve": 0, "fay": 1}
"""A node for each role, such that every step in the picture crosses between two nodes."""


class Expected(NamedTuple):
    """The answer of method `thesis` about FILM."""

    role: str
    ttl: int
    rating: float | None
    basis: str
    support: int


LAZY = [
    Expected("dan", 1, 5, "own", 1),
    Expected("bob", 0, 4.5, "neighbours", 2),
    Expected("cat", 0, 2, "neighbours", 1),
    Expected("ann", 0, None, "none", 0),
    Expected("ann", 1, 3.25, "recursive", 2),
    Expected("gus", 1, None, "none", 0),
    Expected("gus", 2, 3.25, "recursive", 1),
    Expected("ivy", 1, 2, "neighbours", 1),
]

EAGER = [
    Expected("ivy", 0, 2, "neighbours", 1),
    Expected("ivy", 1, 3.25, "neighbours", 2),
    Expected("ann", 1, 3.25, "recursive", 2),
]
"""With `recursion` set to `eager`, ivy asks bob although fay has rated the film."""


def ratings(names=None):
    """(user, item, rating) rows. `names` maps each role to the user id that stands for it."""
    return [
        (names[role] if names else role, item, float(rating))
        for role, profile in PROFILES.items()
        for item, rating in profile.items()
    ]


def names_across(host_of):
    """User ids that land on `HOSTS`, given a function from an id to its owner: 0, 1 or 2."""
    return {
        role: next(name for n in count() if host_of(name := f"{role}{n}") == host)
        for role, host in HOSTS.items()
    }
