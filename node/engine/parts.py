"""The parts of one node's derived state. Each piece of state belongs to one of them.

The user shard and the copies of items' rows share one index of items, so that rating matrices index
the rows directly. The shard keeps the keys that are rated, and the copies those that are not.
"""

import numpy as np

from node.engine.checkpoint_schedule import CheckpointSchedule
from node.friends.profiles import FriendProfiles
from node.model.learning import Learning
from node.neighbours.rounds import Overlay
from node.query.catalogue import Catalogue
from node.query.lists import KeptLists
from node.query.popular import Popular
from node.shard.items import ItemShard
from node.shard.outbox import Outbox
from node.shard.ownership import Ownership
from node.shard.users import UserShard


class Parts:
    def __init__(self, ownership: Ownership, outbox: Outbox, random: np.random.Generator) -> None:
        self.ownership = ownership
        self.users = UserShard(ownership, outbox)
        self.items = ItemShard(ownership, outbox)
        self.learning = Learning(ownership, self.users, self.items, outbox, random)
        self.overlay = Overlay(ownership, self.users, self.items, random)
        self.friends = FriendProfiles(ownership, self.users)
        self.catalogue = Catalogue(ownership, self.learning.prior)
        self.popular = Popular(ownership, self.items, self.learning, self.catalogue)
        self.lists = KeptLists()
        self.schedule = CheckpointSchedule(
            self.users, self.items, self.learning, lambda: self.overlay
        )
        self.rebuilds_followed = 0
        """`Learning.rebuilds`, as of the last gossip round that began outside a rebuild."""

    @property
    def provisional(self) -> bool:
        """Whether `blend` is being rebuilt, or neighbours' new residuals are yet to be fetched."""
        return self.learning.provisional or self.learning.rebuilds != self.rebuilds_followed
