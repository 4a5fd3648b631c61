"""One Cyclon shuffle and one T-Man exchange for many users, in one batch for each peer node."""

from dataclasses import dataclass

import numpy as np

from node.arrays import Ints, Keys
from node.arrays.keys import NOBODY
from node.arrays.ragged import ranks, row_numbers
from node.neighbours.cache import Cache
from node.neighbours.cyclon import Views
from node.neighbours.tman import Neighbourhoods
from node.shard.items import ItemShard
from node.shard.ownership import Ownership
from node.wire.codec import Request
from node.wire.errors import Unavailable
from node.wire.fields import CountRows, KeyList, KeyRows, same_length
from node.wire.steps import Steps, ask

INBOX = 8_000_000
"""Candidates that may wait to be scored. More are dropped; gossip offers them again."""
RANDOM_CANDIDATES = 4
"""Entries of the random view that are scored in a round when item homes supply candidates."""


@dataclass(frozen=True)
class Offers:
    """Each row starts with the user who offers it; a row of `NOBODY` means no such user."""

    entries: KeyRows
    ages: CountRows
    neighbours: KeyRows

    def __post_init__(self) -> None:
        if self.entries.shape != self.ages.shape:
            raise ValueError("entries and ages differ in shape")


@dataclass(frozen=True)
class Exchange(Request[Offers]):
    shuffle_peers: KeyList
    tman_peers: KeyList
    offers: Offers
    advertised_to: KeyList
    advertisers: KeyList
    """Each is a candidate for the user at the same place in `advertised_to`."""

    def __post_init__(self) -> None:
        same_length(self.advertised_to, self.advertisers)
        same_length(self.shuffle_peers, self.offers.entries)
        same_length(self.tman_peers, self.offers.neighbours)

    @property
    def light(self) -> bool:
        return len(self.shuffle_peers) + len(self.tman_peers) <= 64


class Exchanges:
    def __init__(
        self,
        ownership: Ownership,
        items: ItemShard,
        cache: Cache,
        neighbourhoods: Neighbourhoods,
        random: np.random.Generator,
    ) -> None:
        self.views = Views(ownership.settings)
        self.waiting = 0
        self._settings = ownership.settings
        self._ownership = ownership
        self._items = items
        self._cache = cache
        self._neighbourhoods = neighbourhoods
        self._random = random
        self._inbox: list[tuple[Keys, Keys]] = []

    def propose(self, users: Keys, candidates: Keys) -> None:
        """Queue candidates for own users: one each, or a padded row each."""
        if candidates.ndim == 2:
            users, candidates = users.repeat(candidates.shape[1]), candidates.ravel()
            users, candidates = users[candidates != NOBODY], candidates[candidates != NOBODY]
        if len(users) and self.waiting < INBOX:
            self._inbox.append((users, candidates))
            self.waiting += len(users)

    def take_proposals(self) -> tuple[Keys, Keys]:
        inbox, self._inbox, self.waiting = self._inbox, [], 0
        users, candidates = zip(*inbox, strict=True)
        return np.concatenate(users), np.concatenate(candidates)

    def introduce(self, users: Keys, friends: list[Keys]) -> None:
        """Friends join each user's random view, and are offered to T-Man."""
        if not friends:
            return
        lengths = np.array([len(keys) for keys in friends])
        everyone, rows = np.concatenate(friends), row_numbers(lengths)
        self.propose(users[rows], everyone)
        first = np.full((len(users), self.views.offer_size), NOBODY, np.int64)
        places = ranks(rows)
        fits = places < first.shape[1]
        first[rows[fits], places[fits]] = everyone[fits]
        ages = np.zeros(first.shape, np.int32)
        self.views.accept(self.views.add(users), first, ages, self._random)

    def run(self, users: Keys, advertisers: Keys, tman: bool = True) -> Steps[None]:
        """Gossip for these own users, and queue the candidates that it turns up.

        `advertisers` also offer themselves to all of their neighbours.
        """
        views, random = self.views, self._random
        self._seed(views.add(users))
        peers = views.pick(views.find(users), random)
        shufflers, shuffle_peers = users[peers != NOBODY], peers[peers != NOBODY]
        entries, ages = views.start(views.find(shufflers), random)
        talkers, tman_peers = self._partners(users, peers) if tman else (users[:0], users[:0])
        neighbours = self._best(talkers)
        members = self._neighbourhoods.members[self._neighbourhoods.find(advertisers)]
        advertised_to = self._cache.users.keys[members[members != NOBODY]]
        advertisers = advertisers.repeat((members != NOBODY).sum(axis=1))

        nowhere = np.zeros(0, np.int64)
        shuffles = dict(self._ownership.placement.split(shuffle_peers))
        talks = dict(self._ownership.placement.split(tman_peers))
        adverts = dict(self._ownership.placement.split(advertised_to))
        requests = {}
        for node in sorted(shuffles | talks | adverts):
            some, others, rest = (part.get(node, nowhere) for part in (shuffles, talks, adverts))
            offers = Offers(entries[some], ages[some], neighbours[others])
            requests[node] = Exchange(
                shuffle_peers[some],
                tman_peers[others],
                offers,
                advertised_to[rest],
                advertisers[rest],
            )
        replies = yield from ask(requests)

        entries, ages = np.full_like(entries, NOBODY), np.zeros_like(ages)
        for node, reply in replies.items():
            some, others = shuffles.get(node, nowhere), talks.get(node, nowhere)
            if reply.entries.shape == entries[some].shape and len(reply.neighbours) == len(others):
                entries[some], ages[some] = reply.entries, reply.ages
                self.propose(talkers[others], reply.neighbours)
        slots = views.find(shufflers)
        still = slots != NOBODY
        views.finish(slots[still], shuffle_peers[still], entries[still], ages[still], random)
        if tman:
            plain = self._settings.candidates == "plain"
            sample = views.entries[views.find(users), : None if plain else RANDOM_CANDIDATES]
            self.propose(users, sample)

    def answer(self, request: Exchange) -> Offers:
        for users in (request.shuffle_peers, request.tman_peers, request.advertised_to):
            self._ownership.require(users)
        offers = request.offers
        if offers.entries.shape[1] != self.views.offer_size:
            raise Unavailable("the sender has other settings")
        slots = self.views.find(request.shuffle_peers)
        entries, ages = self.views.answer(slots, offers.entries, offers.ages, self._random)
        self.propose(request.tman_peers, offers.neighbours)
        self.propose(request.advertised_to, request.advertisers)
        return Offers(entries, ages, self._best(request.tman_peers))

    def _partners(self, users: Keys, strangers: Keys) -> tuple[Keys, Keys]:
        """A neighbour for each user, or failing that the peer from its random view."""
        chosen = self._neighbourhoods.partners(self._neighbourhoods.find(users), self._random)
        partners = np.where(chosen == NOBODY, strangers, self._cache.users.keys[chosen])
        return users[partners != NOBODY], partners[partners != NOBODY]

    def _best(self, users: Keys) -> Keys:
        slots = self._neighbourhoods.find(users)
        members = self._neighbourhoods.members[slots, : self._settings.exchange]
        return np.column_stack([self._neighbourhoods.keys[slots], self._cache.users.keys[members]])

    def _seed(self, slots: Ints) -> None:
        """Top up views that are mostly empty. The raters at an item home come from every node."""
        views, raters = self.views, self._items.raters
        slots = slots[(views.entries[slots] != NOBODY).sum(axis=1) <= views.offer_size]
        if len(slots):
            contacts = np.append(raters.keys[raters.used], views.keys[views.used])
            drawn = self._random.choice(contacts, (len(slots), self._settings.view))
            views.accept(slots, drawn, np.zeros(drawn.shape, np.int32), self._random)
