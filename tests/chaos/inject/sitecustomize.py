"""Python runs this at the start of a rig's processes. It is how tests reach inside them.

FAULT_SKEW moves the wall clock by that many seconds. FAULT_BUILD breaks the node on purpose.
FAULT_MIGRATION kills it in the middle of the migration of that partition.
"""

import os
import signal
import time


def skew_clock(seconds):
    time_ns = time.time_ns
    time.time_ns = lambda: time_ns() + int(seconds * 1e9)
    time.time = lambda: time.time_ns() / 1e9


def keep_one_copy():
    """Acknowledge after the owner's own commit, and leave the copies to the repair loop."""
    from node.storage.replication import Replication

    async def spread(self, rows, partitions, epoch):
        await self.commit(rows, epoch)
        return []

    Replication._spread = spread


def keep_no_tombstones():
    from node.storage.database import Database
    from node.storage.schema import table_of

    merge = Database.merge

    def merge_and_forget(self, rows):
        owners = merge(self, rows)
        for table in set(map(table_of, owners)):
            self._db.execute(f"DELETE FROM {table} WHERE value IS NULL")
        return owners

    Database.merge = merge_and_forget


def die_while_migrating(partition):
    from node.storage.database import Database

    merge, calls = Database.merge, iter(range(partition))

    def merge_or_die(self, rows):
        if next(calls, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return merge(self, rows)

    Database.merge = merge_or_die


if partition := os.environ.get("FAULT_MIGRATION"):
    die_while_migrating(int(partition))
if seconds := os.environ.get("FAULT_SKEW"):
    skew_clock(float(seconds))
if build := os.environ.get("FAULT_BUILD"):
    {"one-copy": keep_one_copy, "no-tombstones": keep_no_tombstones}[build]()
