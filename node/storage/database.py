"""The SQLite file. Every method blocks, and only one thread may use it at a time."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from node.errors import StartError
from node.storage.rows import ERASED, RATING, TICKET, Digest, Row

FORMAT = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE rows (
    partition INTEGER NOT NULL, owner TEXT NOT NULL, kind INTEGER NOT NULL, key TEXT NOT NULL,
    value, stamp INTEGER NOT NULL,
    PRIMARY KEY (partition, owner, kind, key)
) WITHOUT ROWID;
CREATE TABLE meta (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_UPSERT = """
INSERT INTO rows VALUES {}
ON CONFLICT (partition, owner, kind, key)
DO UPDATE SET value = excluded.value, stamp = excluded.stamp WHERE excluded.stamp > stamp
"""
_AT_ONCE = 128
"""Rows in one statement. Each statement must win the interpreter's lock back from other threads."""
_UPSERT_ONE, _UPSERT_MANY = (_UPSERT.format(",".join(["(?,?,?,?,?,?)"] * n)) for n in (1, _AT_ONCE))
_LIVING = "AND kind = {:d} AND value IS NOT NULL"
_OWNERS = "owner IN (SELECT value FROM json_each(:owners))"
# The product makes the sum tell {1, 4} from {2, 3}; each term is below 2^40, so it cannot overflow.
_DIGEST = "count(*), coalesce(sum((stamp % 2147483629) * (stamp % 2147483587) % 1099511627689), 0)"

Owners = Mapping[int, Collection[str] | None]
"""By partition: some of its owners, or None for all."""


class Database:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(path)
            self.erased: bool = self.meta("erased", False)
            """Whether the file is due to be rebuilt. Any thread may read this."""
        except BaseException:
            self._db.close()
            raise

    def _prepare(self, path: Path) -> None:
        # Exclusive locking keeps the WAL index in memory, and other connections out.
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise StartError(f"{path} has format {found}, and this release reads up to {FORMAT}")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA secure_delete = ON")
        self._db.execute("PRAGMA cache_size = -16384")
        if found == 0:
            self._db.executescript(_SCHEMA)
        (verdict,) = self._db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            error = sqlite3.DatabaseError(verdict)
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error

    def close(self) -> None:
        self._db.close()

    def meta(self, name: str, default: Any) -> Any:
        found = self._db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
        return orjson.loads(found[0]) if found else default

    def set_meta(self, name: str, value: object) -> None:
        self._db.execute("REPLACE INTO meta VALUES (?, ?)", (name, orjson.dumps(value)))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN")
        with self._db:
            yield

    def merge(self, rows: Sequence[Row]) -> dict[int, set[str]]:
        """Apply the merge rule, within a transaction. Returns the rows' owners by partition."""
        owners: dict[int, set[str]] = defaultdict(set)
        for partition, owner in {row[:2] for row in rows}:
            owners[partition].add(owner)
        most = len(rows) - len(rows) % _AT_ONCE
        fields = chain.from_iterable(rows[:most])
        self._db.executemany(_UPSERT_MANY, zip(*[fields] * (6 * _AT_ONCE), strict=True))
        self._db.executemany(_UPSERT_ONE, rows[most:])
        erased = self._select("partition, owner, stamp", owners, f"AND kind = {ERASED}")
        self._erase(
            "DELETE FROM rows WHERE partition = ? AND owner = ? AND stamp < ? "
            f"AND kind > {ERASED} AND kind <= {TICKET}",
            erased,
        )
        return owners

    def rows(self, owners: Owners, after: int = -1) -> list[Row]:
        """Those stamped above `after`, tombstones included."""
        return self._select("*", owners, f"AND stamp > {after:d}")

    def values(self, owners: Owners, kind: int) -> list[tuple[str, str, Any]]:
        """(owner, key, value) of the living rows of one kind, each owner's together."""
        return self._select("owner, key, value", owners, _LIVING.format(kind))

    def lists(self, owners: Owners, kind: int) -> dict[str, tuple[list[str], list[Any]]]:
        """The same as each owner's keys and values, the numbers to 15 digits. It is far quicker."""
        both = "json_array(json_group_array(key), json_group_array(value))"
        found = self._select(f"owner, {both}", owners, f"{_LIVING.format(kind)} GROUP BY owner")
        return {owner: tuple(orjson.loads(text)) for owner, text in found}

    def get(self, partition: int, owner: str, kind: int, key: str) -> Row | None:
        query = "SELECT * FROM rows WHERE partition = ? AND owner = ? AND kind = ? AND key = ?"
        return self._db.execute(query, (partition, owner, kind, key)).fetchone()

    def digest(self, partition: int) -> Digest:
        return self._select(_DIGEST, {partition: None})[0]

    def owner_digests(self, partition: int) -> dict[str, Digest]:
        found = self._select(f"owner, {_DIGEST}", {partition: None}, "GROUP BY owner")
        return {owner: (count, total) for owner, count, total in found}

    def has_data(self) -> bool:
        query = "SELECT 1 FROM rows WHERE value IS NOT NULL LIMIT 1"
        return self._db.execute(query).fetchone() is not None

    def extremes(self) -> tuple[float, float] | None:
        query = f"SELECT min(value), max(value) FROM rows WHERE kind = {RATING}"
        low, high = self._db.execute(query).fetchone()
        return None if low is None else (low, high)

    def drop(self, partitions: Iterable[int]) -> None:
        self._erase("DELETE FROM rows WHERE partition = ?", [(p,) for p in partitions])

    def rebuild(self) -> bool:
        """Rewrite the file, if rows have been erased since the last time.

        `secure_delete` misses the copies of a row that splitting pages has left behind.
        """
        if erased := self.erased:
            self._db.execute("PRAGMA temp_store = MEMORY")
            self._db.execute("VACUUM")
            self.set_meta("erased", False)
            self.erased = False
        return erased

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds what was deleted."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _erase(self, statement: str, arguments: list[Any]) -> None:
        if self._db.executemany(statement, arguments).rowcount > 0:
            self.set_meta("erased", True)
            self.erased = True

    def _select(self, what: str, owners: Owners, rest: str = "") -> list[Any]:
        found = []
        for partition, names in owners.items():
            some = "" if names is None else f"AND {_OWNERS}"
            query = f"SELECT {what} FROM rows WHERE partition = :partition {some} {rest}"
            listed = None if names is None else orjson.dumps(list(names)).decode()
            found += self._db.execute(query, {"partition": partition, "owners": listed}).fetchall()
        return found


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
