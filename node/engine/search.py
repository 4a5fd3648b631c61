"""Asking item homes for samples of raters, to find each user's likeliest neighbours."""

from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Keys, chunks, renumber, sums
from node.engine.state import State
from node.engine.steps import Steps, ask
from node.overlay import coraters
from node.profiles import Batch
from node.wire.codec import Request
from node.wire.fields import KeyList

_CHUNK = 4_000_000
"""Multiplications between two chances for other work."""
_RUNNERS_UP = 3
"""Candidates beyond a quarter more than fit, for the estimate is rough and includes the user."""


@dataclass(frozen=True)
class Sample(Request[Batch]):
    """The reply is turned round: a row for each item, and raters for columns."""

    items: KeyList


def answer_sample(state: State, request: Sample) -> Batch:
    state.require(request.items)
    raters = state.home.users
    rows = state.by_item[state.home.items.find(request.items)]
    rows.data += state.home.shift
    if state.settings.similarity == "thesis":
        rows.data /= raters.norm[rows.indices]
    size = coraters.sample_size(state.prior.users.size)
    rows = coraters.sample(rows, request.items, raters.keys, size)
    used, columns = renumber(rows.indices, len(raters.keys))
    lengths = np.diff(rows.indptr).astype(np.int32)
    return Batch(request.items, lengths, raters.keys[used], columns, rows.data)


def seek_coraters(state: State, users: Keys) -> Steps[tuple[Keys, Keys, Bools]]:
    """(user, candidate) pairs; and for each user, whether all of its items' homes answered."""
    mine = state.own.batch(state.own.users.find(users))
    shares = dict(state.placement.split(mine.items))
    replies = yield from ask({node: Sample(mine.items[at]) for node, at in shares.items()})
    replies = {n: reply for n, reply in replies.items() if len(reply.users) == len(shares[n])}
    silent = np.zeros(len(mine.items), np.float32)
    for node in shares.keys() - replies.keys():
        silent[shares[node]] = 1
    answered = sums(mine.lengths, silent[mine.columns]) == 0
    if not replies:
        return users[:0], users[:0], answered

    joined = Batch.joined(list(replies.values()))
    raters, samples = joined.items, joined.matrix()
    ratings = mine.matrix()[:, np.concatenate([shares[node] for node in replies])]
    ratings.data += state.own.shift
    work = sums(np.diff(ratings.indptr), np.diff(samples.indptr)[ratings.indices].astype(float))
    count = state.settings.neighbours * 5 // 4 + _RUNNERS_UP
    seekers, found = [], []
    for part in chunks(work.astype(np.int64) + 500, _CHUNK):
        rows, columns = coraters.likeliest(ratings[part], samples, count)
        seekers.append(users[part][rows])
        found.append(raters[columns])
        yield {}
    return np.concatenate(seekers), np.concatenate(found), answered
