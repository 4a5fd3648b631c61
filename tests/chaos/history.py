"""What the clients did and saw, and the check of it.

A user has one operation under way at a time, so each user's history is a plain sequence. A read
must give, for each item, the outcome of the last acknowledged change or of a failed one since.
"""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Change:
    """No rating means a delete, and no item a delete of the user. No rating is written twice."""

    user: str
    item: str | None
    rating: float | None
    acknowledged: bool = True


@dataclass(frozen=True)
class Read:
    user: str
    ratings: dict[str, float]
    exact: bool = True
    """False while a link is cut or several nodes are out, when a read may be out of date."""


@dataclass(frozen=True)
class Rewind:
    """The cluster went back to its state after this many steps, by a restore or a reset."""

    steps: int


@dataclass
class Verdict:
    lost: set[Change] = field(default_factory=set)
    undone: set[tuple[str, str, float]] = field(default_factory=set)
    invented: set[tuple[str, str, float]] = field(default_factory=set)
    stale_reads: int = 0

    @property
    def sound(self):
        return not (self.lost or self.undone or self.invented)


@dataclass
class _Cell:
    last: Change | None = None
    allowed: set[float | None] = field(default_factory=lambda: {None})
    ever: set[float | None] = field(default_factory=lambda: {None})

    def apply(self, change):
        if change.acknowledged:
            self.last, self.allowed = change, set()
        self.allowed.add(change.rating)
        self.ever.add(change.rating)


def check(history):
    verdict = Verdict()
    users = defaultdict(lambda: defaultdict(_Cell))
    earlier = {step.steps: None for step in history if isinstance(step, Rewind)}
    for number, step in enumerate(history):
        if number in earlier:
            earlier[number] = deepcopy(users)
        if isinstance(step, Rewind):
            _rewind(users, earlier[step.steps])
            continue
        cells = users[step.user]
        if isinstance(step, Read):
            _check_read(step, cells, verdict)
        else:
            for item in list(cells) if step.item is None else [step.item]:
                cells[item].apply(step)
    return verdict


def _rewind(users, earlier):
    for user, cells in users.items():
        for item, cell in cells.items():
            was = earlier[user][item]
            cell.last, cell.allowed = was.last or Change(user, item, None), set(was.allowed)


def _check_read(read, cells, verdict):
    stale = False
    for item in cells.keys() | read.ratings.keys():
        cell, seen = cells[item], read.ratings.get(item)
        if seen in cell.allowed:
            continue
        if seen not in cell.ever:
            verdict.invented.add((read.user, item, seen))
        elif not read.exact:
            stale = True
        elif cell.last.rating is None:
            verdict.undone.add((read.user, item, seen))
        else:
            verdict.lost.add(cell.last)
    verdict.stale_reads += stale
