"""The layout of the SQLite file.

Rows are spread over tables by partition. A table shares no page with another, so rewriting it
removes every trace of what was deleted from it, in a small part of the file's room and time.
"""

from node.arrays.keys import PARTITIONS
from node.storage.rows import ERASED, LEARNED, LINK

FORMAT = 2
TABLES = 32
PER_TABLE = PARTITIONS // TABLES

INDEXED = f"kind IN ({ERASED}, {LINK}, {LEARNED})"
"""The rows that can be found by their key. A query must repeat these words to use the index."""

META = "CREATE TABLE meta (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID"


def table_of(partition: int) -> str:
    return f"rows_{partition // PER_TABLE}"


NAMES = [table_of(partition) for partition in range(0, PARTITIONS, PER_TABLE)]


def create_table(name: str) -> str:
    return f"""CREATE TABLE {name} (
        partition INTEGER NOT NULL, owner TEXT NOT NULL, kind INTEGER NOT NULL, key TEXT NOT NULL,
        value, stamp INTEGER NOT NULL, time REAL,
        PRIMARY KEY (partition, owner, kind, key)
    ) WITHOUT ROWID"""


def create_index(name: str, table: str) -> str:
    return f"CREATE INDEX {name}_keys ON {table} (partition, key) WHERE {INDEXED}"
