"""Working out trust, for both methods, in neighbourhoods that have become stable."""

import numpy as np

from node import blend, trust
from node.arrays import Bools, Floats, Ints
from node.engine.cache import Cache
from node.engine.steps import Steps
from node.ids import NOBODY
from node.overlay.tman import Neighbourhoods
from node.settings import Settings
from node.trust.circle import Circles


def infer_trust(cache: Cache, hoods: Neighbourhoods, due: Bools, settings: Settings) -> Steps[None]:
    slots, filled = _occupied(hoods, due)
    profiles, members = hoods.profile[slots], hoods.members[slots][filled]
    users = cache.users
    for block, pairs, overlap in cache.overlaps(profiles, filled.sum(axis=1), members):
        mine, theirs = profiles[block][overlap.owners], members[pairs]
        circles = Circles(
            overlap,
            users=users.keys[mine],
            neighbours=users.keys[theirs],
            user_means=users.mean[mine] + cache.shift,
            neighbour_means=users.mean[theirs] + cache.shift,
            neighbour_norms=users.norm[theirs],
            settings=settings,
        )
        hoods.trust[slots[block]] = _spread(filled[block], trust.METRICS[settings.trust](circles))
        yield {}


def infer_residual_trust(cache: Cache, hoods: Neighbourhoods, due: Bools) -> Steps[None]:
    slots, filled = _occupied(hoods, due)
    profiles, members = hoods.profile[slots], hoods.members[slots][filled]
    for block, _, overlap in cache.overlaps(profiles, filled.sum(axis=1), members, residuals=True):
        trusts = blend.residual_trust(
            overlap.total(None, None),
            overlap.total(overlap.mine, overlap.theirs),
            overlap.total(overlap.mine**2, None),
            overlap.total(None, overlap.theirs**2),
            hoods.similarity[slots[block]][filled[block]],
        )
        hoods.residual_trust[slots[block]] = _spread(filled[block], trusts)
        yield {}


def _occupied(hoods: Neighbourhoods, due: Bools) -> tuple[Ints, Bools]:
    slots = np.flatnonzero(due & (hoods.members[:, 0] != NOBODY))
    return slots, hoods.members[slots] != NOBODY


def _spread(filled: Bools, values: Floats) -> Floats:
    rows = np.zeros(filled.shape, np.float32)
    rows[filled] = values
    return rows
