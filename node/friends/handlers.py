"""An owner's part in recommendation through friends: passing queries on, and taking feedback."""

import asyncio
from collections import defaultdict

from node.arrays.keys import key_of, keys_of, partitions_of
from node.cluster.peers import Peers
from node.concurrency.tasks import shielded
from node.friends.choice import preference_of
from node.friends.favourites import favourites
from node.friends.messages import ForwardedQuery, ForwardQuery, Redeemed, RedeemTicket
from node.friends.trust import TrustRule
from node.server.ingest import Ingest
from node.server.owner import Owner, peer_deadline
from node.storage.database import Database
from node.storage.messages import ARRIVAL, Write
from node.storage.rows import ERASED, LEARNED, LINK, RATING, TICKET
from node.storage.store import Store
from node.wire.errors import Conflict


class Friends:
    def __init__(self, peers: Peers, store: Store, owner: Owner, ingest: Ingest) -> None:
        self._peers = peers
        self._store = store
        self._owner = owner
        self._ingest = ingest
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def _rule(self) -> TrustRule:
        settings = self._peers.config.settings
        return TrustRule(settings.memory, settings.gain)

    async def forward_query(self, request: ForwardQuery, deadline: float) -> ForwardedQuery:
        keys = keys_of(request.users)
        partitions = partitions_of(keys).tolist()
        self._owner.check(set(partitions))
        offers: dict[str, tuple[str, float]] = {}
        partial = False
        if request.category is not None:
            await self._owner.prepare(keys)
            runner = self._ingest.runner
            parts = runner.engine.ownership, runner.engine.users, runner.engine.catalogue
            steps = favourites(*parts, keys, request.category, request.exclude)
            found = await runner.run(steps, peer_deadline(deadline))
            pairs = zip(request.users, found.offers, strict=True)
            offers, partial = {user: offer for user, offer in pairs if offer}, found.partial
        passing: dict[int, list[str]] = defaultdict(list)
        for user, partition in zip(request.users, partitions, strict=True):
            if request.wants_links and user not in offers:
                passing[partition].append(user)
        rule = self._rule

        def read(db: Database) -> dict[str, list[tuple[str, float]]]:
            learned = {row[:2]: rule.trust(row[2]) for row in db.values(passing, LEARNED)}
            links, neutral = defaultdict(list), rule.trust(0)
            for user, friend, _, _ in db.values(passing, LINK):
                links[user].append((friend, learned.get((user, friend), neutral)))
            return dict(links)

        return ForwardedQuery(offers, await self._store.run(read) if passing else {}, partial)

    async def redeem_ticket(self, request: RedeemTicket, deadline: float) -> Redeemed:
        # Shielded, so that the lock is held until the commit even if the caller has gone.
        return await shielded(self._redeem_once(request, deadline))

    async def _redeem_once(self, request: RedeemTicket, deadline: float) -> Redeemed:
        partition = partitions_of(key_of(request.user))
        async with self._locks[partition]:
            self._owner.check([partition])
            learned = await self._store.run(lambda db: self._learned_after(request, partition, db))
            write = Write(
                self._peers.clock.now(),
                [partition] * 3,
                [request.user] * 3,
                [TICKET, LEARNED, RATING],
                [request.nonce, request.via, request.item],
                [request.attempt, learned, request.rating],
                [None, None, ARRIVAL],
            )
            await self._owner.write(write, deadline)
        return Redeemed(self._rule.trust(learned))

    def _learned_after(self, request: RedeemTicket, partition: int, db: Database) -> float:
        wanted = (TICKET, request.nonce), (LEARNED, request.via), (LINK, request.via)
        spent, memory, link = (db.get(partition, request.user, *key) for key in wanted)
        erasures = (
            db.get(partition, db.pseudonym(u), ERASED, "") for u in (request.user, request.via)
        )
        learned = float(memory[4] or 0) if memory else 0.0
        if spent and spent[4] != request.attempt:
            raise Conflict("this ticket has been used")
        if not (link and link[4]) or any(row and row[5] > request.issued for row in erasures):
            raise Conflict("the link that this ticket came through has been deleted")
        if spent:
            return learned
        own = preference_of(request.rating, self._peers.config.settings.scale)
        return self._rule.learn(learned, own, request.preference)
