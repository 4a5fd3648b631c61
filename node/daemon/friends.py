"""An owner's part in recommendation through friends: passing queries on, and taking feedback."""

import asyncio
from collections import defaultdict

from node.cluster.peers import Peers
from node.daemon.ingest import Ingest
from node.daemon.messages import Pass, Passed, Spend, Spent
from node.daemon.owner import Owner, early
from node.engine.friends import favourites
from node.errors import Conflict
from node.ids import key_of, keys_of, partitions_of
from node.social.choice import preference_of
from node.social.trust import TrustRule
from node.storage.database import Database
from node.storage.messages import Write
from node.storage.rows import ERASED, LEARNED, LINK, RATING, TICKET
from node.storage.store import Store
from node.tasks import to_the_end


class Friends:
    def __init__(self, peers: Peers, store: Store, owner: Owner, ingest: Ingest) -> None:
        self._peers = peers
        self._store = store
        self._owner = owner
        self._ingest = ingest
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        peers.handlers |= {Pass: self._pass, Spend: self._spend}

    @property
    def _rule(self) -> TrustRule:
        settings = self._peers.charter.settings
        return TrustRule(settings.memory, settings.gain)

    async def _pass(self, request: Pass, deadline: float) -> Passed:
        keys = keys_of(request.users)
        partitions = partitions_of(keys).tolist()
        self._owner.check(set(partitions))
        offers: dict[str, tuple[str, float]] = {}
        partial = False
        if request.category is not None:
            await self._owner.prepare(keys)
            runner = self._ingest.runner
            state, catalogue = runner.engine.state, runner.engine.catalogue
            steps = favourites(state, catalogue, keys, request.category, request.exclude)
            found = await runner.run(steps, early(deadline))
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
            for user, friend, _ in db.values(passing, LINK):
                links[user].append((friend, learned.get((user, friend), neutral)))
            return dict(links)

        return Passed(offers, await self._store.run(read) if passing else {}, partial)

    async def _spend(self, spend: Spend, deadline: float) -> Spent:
        # Shielded, so that the lock is held until the commit even if the caller has gone.
        return await to_the_end(self._spend_once(spend, deadline))

    async def _spend_once(self, spend: Spend, deadline: float) -> Spent:
        partition = partitions_of(key_of(spend.user))
        async with self._locks[partition]:
            self._owner.check([partition])
            learned = await self._store.run(lambda db: self._learned_after(spend, partition, db))
            write = Write(
                self._peers.clock.now(),
                [partition] * 3,
                [spend.user] * 3,
                [TICKET, LEARNED, RATING],
                [spend.nonce, spend.via, spend.item],
                [spend.attempt, learned, spend.rating],
            )
            await self._owner.write(write, deadline)
        return Spent(self._rule.trust(learned))

    def _learned_after(self, spend: Spend, partition: int, db: Database) -> float:
        wanted = (TICKET, spend.nonce), (LEARNED, spend.via), (LINK, spend.via)
        spent, memory, link = (db.get(partition, spend.user, *key) for key in wanted)
        erasures = (db.get(partition, db.pseudonym(u), ERASED, "") for u in (spend.user, spend.via))
        learned = float(memory[4] or 0) if memory else 0.0
        if spent and spent[4] != spend.attempt:
            raise Conflict("this ticket has been used")
        if not (link and link[4]) or any(row and row[5] > spend.issued for row in erasures):
            raise Conflict("the link that this ticket came through has been deleted")
        if spent:
            return learned
        own = preference_of(spend.rating, self._peers.charter.settings.scale)
        return self._rule.learn(learned, own, spend.preference)
