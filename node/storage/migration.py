"""Opens folders of storage format 1.

It had one table of rows and no times, and kept a deleted user's id in the tombstone. The rows move
a partition at a time, in the same file and each in one transaction, so a migration needs little
room and goes on from wherever it was stopped.
"""

import logging
import re
import sqlite3
from collections.abc import Callable
from typing import Any

import orjson

from node.arrays.keys import PARTITIONS
from node.cluster.settings import MAX_ROUNDS
from node.storage.rows import ERASED, Row
from node.storage.schema import INDEXED, table_of

log = logging.getLogger(__name__)

_MADE_UP = re.compile(r"[0-9a-f]{40}")


def upgrade_identity(identity: Any) -> Any:
    """A name that was given stays as the id too, since every node must come to the same one."""
    if isinstance(identity, dict) and "allegiance" in identity:
        old = identity["allegiance"]
        name = None if _MADE_UP.fullmatch(old["cluster"] or "") else old["cluster"]
        cluster = {"id": old["cluster"], "name": name, "has_data": old["firm"]}
        members = [one | {"has_data": one["seasoned"]} for one in identity["members"]]
        return identity | {"cluster": cluster, "members": members}
    return identity


def upgrade_database(db: sqlite3.Connection, merge: Callable[[list[Row]], object]) -> None:
    """Empty the old table into the new ones. `merge` takes tombstones that still hold an id."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'rows'").fetchone():
        return
    log.info("migrating", extra={"from": 1})
    for partition in range(PARTITIONS):
        old = f"FROM rows WHERE partition = {partition}"
        db.execute("BEGIN")
        with db:
            untimed = f"SELECT *, NULL {old}"
            db.execute(f"INSERT INTO {table_of(partition)} {untimed} AND kind != {ERASED}")
            tombstones = db.execute(f"{untimed} AND kind = {ERASED}").fetchall()
            # Format 1 kept the links to a deleted user. At the tombstone's own stamp they stay.
            db.executemany(
                f"UPDATE {table_of(partition)} SET stamp = max(stamp, ?) "
                f"WHERE partition = ? AND key = ? AND {INDEXED}",
                [(row[5], partition, row[1]) for row in tombstones],
            )
            merge(tombstones)
            db.execute(f"DELETE {old}")
    db.execute("BEGIN")
    with db:
        for (text,) in db.execute("SELECT value FROM meta WHERE name = 'charter'").fetchall():
            config = orjson.loads(text)
            if (config["settings"].get("max_rounds") or 0) > MAX_ROUNDS:
                config["settings"]["max_rounds"] = MAX_ROUNDS
            db.execute("REPLACE INTO meta VALUES ('charter', ?)", [orjson.dumps(config)])
        db.execute("DELETE FROM meta WHERE name = 'erased'")
        db.execute("DROP TABLE rows")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    log.info("migrated")
