"""Distances along declared links, and strengths for them."""

import numpy as np
from scipy.sparse import csr_array

from loadgen.methods.agreement import agreements
from loadgen.methods.interface import Training
from loadgen.methods.sparse import with_values
from node.arrays import Ints

WORD = 64


def hops(incoming: csr_array, sources: Ints, limit: float = np.inf) -> Ints:
    """(sources, users): the length of the shortest path; -1 if there is none.

    `incoming` is the transpose of the links. Each bit of a word is one source's breadth-first
    search, so 64 searches cost about as much as one.
    """
    users = incoming.shape[0]
    linked = np.flatnonzero(np.diff(incoming.indptr))
    result = np.full((users, len(sources)), -1, np.int32)
    result[sources, np.arange(len(sources))] = 0
    for start in range(0, len(sources), WORD):
        group = sources[start : start + WORD]
        seen = np.zeros(users, "<u8")
        np.bitwise_or.at(seen, group, np.uint64(1) << np.arange(len(group), dtype=np.uint64))
        distance = 0
        while distance < limit:
            distance += 1
            reached = np.bitwise_or.reduceat(seen[incoming.indices], incoming.indptr[linked])
            fresh = (reached & ~seen[linked]).astype("<u8", copy=False)
            if not fresh.any():
                break
            seen[linked] |= fresh
            words = fresh[fresh != 0].view(np.uint8).reshape(-1, WORD // 8)
            bits = np.unpackbits(words, axis=1, count=len(group), bitorder="little")
            result[linked[fresh != 0], start : start + WORD] += bits * np.int32(distance + 1)
    return result.T


def graded_links(training: Training) -> csr_array:
    """Each link's strength is its users' agreement, or the links' mean if they share no item."""
    strengths = agreements(training, training.links).data
    known = strengths[strengths > 0]
    usual = known.mean() if len(known) else 1.0
    return with_values(training.links, np.where(strengths > 0, strengths, usual))
