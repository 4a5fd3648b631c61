"""The breadth-first search for users who know a category. It does no I/O:

    search = Search(asker, links_of(asker))
    while search.frontier:
        search.advance({user: reply_of(user) for user in search.frontier})

Rules:
- A user is asked once, at its shortest distance from the asker. The asker is never asked.
- Of several shortest paths the most trusted counts; a tie goes to the smallest first hop.
- A level that would overrun the budget keeps its most trusted users.
So the result depends on what was replied and never on the order of replies or of links.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

DEPTH = 6
"""Default hops from the asker. Each costs one round of messages."""

BUDGET = 2_000
"""Default number of users that one search may ask."""


class Recommendation(NamedTuple):
    item: str
    preference: float
    """The recommender's preference for the item, in [-1, 1]."""


Links: TypeAlias = Iterable[tuple[str, float]]
"""(friend, trust in [0, 1]) for each link of one user."""

Reply: TypeAlias = Recommendation | Links | None
"""A user's recommendation, or their links if they forward the query, or None for no reply."""


class Response(NamedTuple):
    """A recommendation as the asker sees it: the recommender stays anonymous."""

    item: str
    preference: float
    trust: float
    """The product of the trusts along the path."""
    via: str
    """The asker's friend at the start of the path."""


_Path: TypeAlias = tuple[float, str]
"""(minus the product of trusts, first hop), so that the better path is the smaller."""


class Search:
    def __init__(self, asker: str, links: Links, depth: int = DEPTH, budget: int = BUDGET) -> None:
        self.frontier: list[str] = []
        """The users to ask next, sorted; empty when the search is over."""
        self.responses: list[Response] = []
        self.levels = 0
        """Levels answered so far."""
        self.asked = 0
        self.silent = 0
        """Users asked who gave no reply."""
        self.truncated = False
        """Whether the budget left out a user within the depth limit."""
        self._depth = depth
        self._budget = budget
        self._seen = {asker}
        self._paths: dict[str, _Path] = {}
        if depth > 0:
            self._open({friend: (-trust, friend) for friend, trust in links if friend != asker})

    @property
    def wants_links(self) -> bool:
        """False on the last level, where links are ignored and need not be sent."""
        return self.levels + 1 < self._depth and not self.truncated

    def advance(self, replies: Mapping[str, Reply]) -> None:
        """Take the replies of the whole frontier. A user left out counts as silent."""
        seen, onward = self._seen, self.wants_links
        reached: dict[str, _Path] = {}
        for user in self.frontier:
            reply = replies.get(user)
            negated, via = self._paths[user]
            if reply is None:
                self.silent += 1
            elif isinstance(reply, Recommendation):
                self.responses.append(Response(reply.item, reply.preference, -negated, via))
            elif onward:
                for friend, trust in reply:
                    if friend not in seen:
                        path = (negated * trust, via)
                        if friend not in reached or path < reached[friend]:
                            reached[friend] = path
        self.levels += 1
        self.asked += len(self.frontier)
        self._open(reached)

    def _open(self, reached: dict[str, _Path]) -> None:
        users = sorted(reached)
        room = max(self._budget - self.asked, 0)
        if len(users) > room:
            self.truncated = True
            users = sorted(sorted(users, key=lambda user: reached[user][0])[:room])
        self.frontier = users
        self._paths = reached
        self._seen.update(users)
