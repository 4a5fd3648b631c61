"""Working out trust, for both methods, in neighbourhoods that have become stable."""

import numpy as np

from node.arrays import Bools, Floats, Ints
from node.arrays.keys import NOBODY
from node.cluster.settings import Settings
from node.model import blend
from node.neighbours import trust
from node.neighbours.cache import Cache
from node.neighbours.tman import Neighbourhoods
from node.neighbours.trust.pairs import NeighbourPairs
from node.wire.steps import Steps


def infer_trust(
    cache: Cache, neighbourhoods: Neighbourhoods, due: Ints, settings: Settings
) -> Steps[None]:
    slots, filled = _occupied(neighbourhoods, due)
    profiles, members = neighbourhoods.profile[slots], neighbourhoods.members[slots][filled]
    users = cache.users
    for block, pairs, overlap in cache.overlaps(profiles, filled.sum(axis=1), members):
        mine, theirs = profiles[block][overlap.owners], members[pairs]
        neighbour_pairs = NeighbourPairs(
            overlap,
            users=users.keys[mine],
            neighbours=users.keys[theirs],
            user_means=users.mean[mine] + cache.shift,
            neighbour_means=users.mean[theirs] + cache.shift,
            neighbour_norms=users.norm[theirs],
            settings=settings,
        )
        neighbourhoods.trust[slots[block]] = _spread(
            filled[block], trust.METRICS[settings.trust](neighbour_pairs)
        )
        yield {}


def infer_residual_trust(cache: Cache, neighbourhoods: Neighbourhoods, due: Ints) -> Steps[None]:
    slots, filled = _occupied(neighbourhoods, due)
    profiles, members = neighbourhoods.profile[slots], neighbourhoods.members[slots][filled]
    for block, _, overlap in cache.overlaps(profiles, filled.sum(axis=1), members, residuals=True):
        trusts = blend.residual_trust(
            overlap.total(None, None),
            overlap.total(overlap.mine, overlap.theirs),
            overlap.total(overlap.mine**2, None),
            overlap.total(None, overlap.theirs**2),
            neighbourhoods.similarity[slots[block]][filled[block]],
        )
        neighbourhoods.residual_trust[slots[block]] = _spread(filled[block], trusts)
        yield {}


def _occupied(neighbourhoods: Neighbourhoods, due: Ints) -> tuple[Ints, Bools]:
    slots = due[neighbourhoods.members[due, 0] != NOBODY]
    return slots, neighbourhoods.members[slots] != NOBODY


def _spread(filled: Bools, values: Floats) -> Floats:
    rows = np.zeros(filled.shape, np.float32)
    rows[filled] = values
    return rows
