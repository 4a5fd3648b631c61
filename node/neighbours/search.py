"""Asking item homes for samples of raters, to find each user's likeliest neighbours."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from node.arrays import Bools, Keys
from node.arrays.keys import PARTITIONS, partitions_of
from node.arrays.profiles import Batch
from node.arrays.ragged import chunks, renumber, sums
from node.neighbours import coraters
from node.shard.items import ItemShard
from node.shard.ownership import Ownership, answered
from node.shard.users import UserShard
from node.wire.codec import Request
from node.wire.errors import Unavailable
from node.wire.fields import KeyList
from node.wire.steps import Steps

_CHUNK = 4_000_000
"""Multiplications between two chances for other work."""
_RUNNERS_UP = 3
"""Candidates beyond 1.25 times `neighbours`, since the estimate is rough and includes the user."""


@dataclass(frozen=True)
class Sample(Request[Batch]):
    """The reply is turned round: a row for each item, and raters for columns."""

    items: KeyList
    size: Annotated[int, Field(ge=1, le=coraters.MAX_SAMPLE)]


def answer_sample(ownership: Ownership, shard: ItemShard, request: Sample) -> Batch:
    ownership.require(request.items)
    if shard.incomplete[partitions_of(request.items)].any():
        raise Unavailable("the ratings of these items have not all come yet")
    raters = shard.raters
    rows = shard.profiles.by_item(shard.items.find(request.items))
    rows.data += shard.profiles.shift
    if ownership.settings.similarity == "thesis":
        rows.data /= raters.norm[rows.indices]
    rows = coraters.sample(rows, request.items, raters.keys, request.size)
    used, columns = renumber(rows.indices, len(raters.keys))
    lengths = np.diff(rows.indptr).astype(np.int32)
    return Batch(request.items, lengths, raters.keys[used], columns, rows.data)


def seek_coraters(
    ownership: Ownership, shard: UserShard, users: Keys
) -> Steps[tuple[Keys, Keys, Bools]]:
    """(user, candidate) pairs; and for each user, whether all of its items' homes answered."""
    mine = shard.profiles.batch(shard.users.find(users))
    population = len(shard.users) / max(ownership.loaded.mean(), 1 / PARTITIONS)
    size = coraters.sample_size(population)
    answers = yield from ownership.ask_owners(mine.items, lambda at: Sample(mine.items[at], size))
    answers = [(at, reply) for at, reply in answers if len(reply.users) == len(at)]
    silent = ~answered(len(mine.items), answers) & (ownership.placement.owner_of(mine.items) >= 0)
    complete = sums(mine.lengths, silent[mine.columns]) == 0
    if not answers:
        return users[:0], users[:0], complete

    joined = Batch.joined([reply for _, reply in answers])
    raters, samples = joined.items, joined.matrix()
    ratings = mine.matrix()[:, np.concatenate([at for at, _ in answers])]
    ratings.data += shard.profiles.shift
    work = sums(np.diff(ratings.indptr), np.diff(samples.indptr)[ratings.indices].astype(float))
    count = ownership.settings.neighbours * 5 // 4 + _RUNNERS_UP
    seekers, found = [], []
    for part in chunks(work.astype(np.int64) + 500, _CHUNK):
        rows, columns = coraters.top_candidates(ratings[part], samples, count)
        seekers.append(users[part][rows])
        found.append(raters[columns])
        yield {}
    return np.concatenate(seekers), np.concatenate(found), complete
