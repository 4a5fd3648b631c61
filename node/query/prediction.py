"""Predictions for the users that this node answers for, and for anonymous visitors."""

from dataclasses import dataclass, fields
from typing import Annotated

import numpy as np
from pydantic import Field

from node.arrays import Bools, Keys
from node.arrays.keys import NOBODY, partitions_of
from node.engine.parts import Parts
from node.model import blend
from node.query.recursion import Deviations, Method, Recursion, cells_held
from node.wire.codec import Request
from node.wire.fields import Counts, Flags, KeyList, ValueRows, Values, indexes, same_length
from node.wire.limits import MAX_TTL
from node.wire.steps import FEW_CELLS, Steps, in_time

BASES = ("none", "global", "user", "item", "recursive", "neighbours", "own")
NONE, GLOBAL, USER, ITEM, RECURSIVE, NEIGHBOURS, OWN = range(len(BASES))
PARTS = ("mean", "user", "item", "taste", "neighbours")

BLEND_TTL = 0
"""Default search range of `blend`. Recursion adds nothing measurable to its accuracy."""
_CHUNKS = (4_000, 2_000, 400, 8)
"""Pairs worked on together, by ttl; each level multiplies the work by the neighbourhood size."""


@dataclass(frozen=True)
class Predictions:
    """One entry a pair. `rating` means nothing where `basis` is `NONE`."""

    rating: Values
    quantiles: ValueRows
    """(pairs, 3): the typical rating and the interval's ends. Only for `blend`."""
    parts: ValueRows
    """(pairs, PARTS), which add up to the rating before it is clipped."""
    basis: Counts
    support: Counts
    partial: Flags

    def __post_init__(self) -> None:
        same_length(*vars(self).values())
        same_length(self.quantiles.T, range(3))
        same_length(self.parts.T, PARTS)
        indexes(self.basis, len(BASES))

    @classmethod
    def missing(cls, count: int) -> "Predictions":
        """What stands for pairs whose owner did not answer, or had no time for them."""
        return cls(
            np.zeros(count, np.float32),
            np.zeros((count, 3), np.float32),
            np.zeros((count, len(PARTS)), np.float32),
            np.zeros(count, np.int32),
            np.zeros(count, np.int32),
            np.ones(count, bool),
        )

    def fill(self, at: np.ndarray | slice, part: "Predictions") -> None:
        for field in fields(self):
            getattr(self, field.name)[at] = getattr(part, field.name)


@dataclass(frozen=True)
class Predict(Request[Predictions]):
    """To the users' owner. An anonymous pair goes to the item's home, with the item as its user."""

    users: KeyList
    items: KeyList
    anonymous: Flags
    method: Method
    ttl: Annotated[int, Field(ge=0, le=MAX_TTL)] | None

    def __post_init__(self) -> None:
        same_length(self.users, self.items, self.anonymous)

    @property
    def light(self) -> bool:
        return len(self.users) <= (256 if (self.ttl or 0) < 2 else 0)


def default_ttl(method: Method, thesis_ttl: int) -> int:
    return BLEND_TTL if method == "blend" else thesis_ttl


@dataclass(frozen=True)
class Predictor:
    parts: Parts

    def predict(self, request: Predict) -> Steps[Predictions]:
        self.parts.ownership.require(request.users)
        method, ttl = request.method, request.ttl
        ttl = default_ttl(method, self.parts.ownership.settings.ttl) if ttl is None else ttl
        users = np.where(request.anonymous, NOBODY, request.users)
        size = _CHUNKS[ttl]
        cells = cells_held(min(len(users), size), self.parts.ownership.settings.neighbours, ttl)
        if len(users) <= size:
            if cells > FEW_CELLS and not (yield from in_time(cells)):
                return Predictions.missing(len(users))
            return (yield from self._predict(users, request.items, method, ttl))
        if method == "blend":  # in one exchange, rather than one for each chunk
            yield from self.parts.learning.users.copies.current(request.items)
        result = Predictions.missing(len(users))
        order = request.items.argsort()  # pairs of one item share most of their recursion
        for start in range(0, len(users), size):
            if not (yield from in_time(cells)):
                break
            at = order[start : start + size]
            result.fill(at, (yield from self._predict(users[at], request.items[at], method, ttl)))
        return result

    def _predict(self, users: Keys, items: Keys, method: Method, ttl: int) -> Steps[Predictions]:
        found = yield from Recursion(self.parts, method).deviations(users, items, ttl)
        if method == "blend":
            result = yield from self._blend(users, items, found)
        else:
            result = self._thesis(users, items, found)
        supported = found.support > 0
        result.basis[supported] = (RECURSIVE + found.direct)[supported]
        own = self.parts.users.profiles
        rated, at = own.locate_many(own.users.find(users), own.items.find(items))
        if len(rated):
            result.rating[rated], result.quantiles[rated] = own.ratings[at], own.ratings[at, None]
            result.basis[rated], result.support[rated], result.partial[rated] = OWN, 1, False
        return result

    def _thesis(self, users: Keys, items: Keys, found: Deviations) -> Predictions:
        """Equation 3.7. An anonymous visitor gets the item's mean."""
        own, result = self.parts.users.profiles, Predictions.missing(len(users))
        result.parts[:, PARTS.index("user")] = own.users.mean[own.users.find(users)]
        result.parts[:, PARTS.index("neighbours")] = found.values
        result.support[:], result.partial[:] = found.support, found.partial
        anonymous: Bools = users == NOBODY
        if anonymous.any():  # such pairs are sent to the item's home
            homed = self.parts.items.items
            slots = homed.find(items[anonymous])
            result.parts[anonymous, PARTS.index("item")] = homed.mean[slots]
            result.support[anonymous] = homed.raters[slots]
            result.basis[anonymous] = np.where(homed.raters[slots] > 0, ITEM, NONE)
            if self.parts.learning.rebuilding:
                lacking = self.parts.items.incomplete[partitions_of(items[anonymous])]
                result.partial[anonymous] = lacking | homed.stale[slots]
        result.rating[:] = result.parts.sum(axis=1).clip(*self.parts.ownership.settings.scale)
        return result

    def _blend(self, users: Keys, items: Keys, found: Deviations) -> Steps[Predictions]:
        learning, own, friends = self.parts.learning, self.parts.users, self.parts.friends
        copies, partial = learning.users.copies, found.partial | self.parts.provisional
        partial |= yield from learning.users.fit_at_once(users)
        columns, silent = yield from copies.current(items)
        slots, prior = own.users.find(users), learning.prior.value
        given, received = own.users.length[slots], copies.raters[columns]
        user_rows, item_rows = (
            learning.users.rows.model.take(slots, 0),
            copies.model.take(columns, 0),
        )
        # Rows of newcomers follow the latest prior, and do not depend on the id.
        new = (given == 0) | (learning.users.rows.digest[slots] == 0)
        if new.any():
            user_rows[new] = blend.initial_users(_ANYONE, prior)
        if not friends.warm:
            partial |= friends.incomplete(users)
        if not received.all():
            item_rows[received == 0] = blend.initial_items(_ANYONE, prior)[:, : blend.ITEM_SHARED]
        correction = found.values.astype(np.float32)
        basis = np.where(received > 0, ITEM, np.where(given > 0, USER, GLOBAL)).astype(np.int32)
        if advice := friends.corrections(slots, items):
            correction += advice[0]
            basis[advice[1] > 0] = NEIGHBOURS
        estimate = blend.estimate(user_rows, item_rows, correction, prior)
        support = given + received
        return Predictions(
            estimate.rating.astype(np.float32),
            np.array([estimate.typical, estimate.low, estimate.high], np.float32).T,
            np.array([estimate.parts[name] for name in PARTS], np.float32).T,
            basis,
            np.where(support > 0, support, round(prior.count)).astype(np.int32),
            partial | silent,
        )


_ANYONE = np.zeros(1, np.int64)
