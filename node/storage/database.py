"""The SQLite file. Every method blocks, and only one thread may use it at a time."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson

from node.storage import schema
from node.storage.migration import upgrade_database
from node.storage.rows import (
    ERASED,
    ITEM,
    LEARNED,
    LINK,
    RATING,
    Digest,
    Pseudonym,
    Row,
    anonymised,
)
from node.storage.schema import FORMAT, INDEXED, table_of
from node.wire.errors import StartError

_AT_ONCE = 128
"""Rows in one statement. Each statement must win the interpreter's lock back from other threads."""
_LIVING = "AND kind = {:d} AND value IS NOT NULL"
_OWNERS = "owner IN (SELECT value FROM json_each(:owners))"
_OF_USER = f"owner = :user AND kind NOT IN ({ERASED}, {ITEM})"
_TO_USER = f"key = :user AND {INDEXED}"
# The product makes the sum tell {1, 4} from {2, 3}; each term is below 2^40, so it cannot overflow.
_DIGEST = "count(*), coalesce(sum((stamp % 2147483629) * (stamp % 2147483587) % 1099511627689), 0)"
_SHRINK_PAGES = 1_024

Owners = Mapping[int, Collection[str] | None]
"""By partition: some of its owners, or None for all."""


class Database:
    def __init__(self, path: Path, pseudonym: Pseudonym) -> None:
        self.pseudonym = pseudonym
        self._db = sqlite3.connect(
            path, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        try:
            self._prepare(path)
            self.unclean: frozenset[str] = frozenset(self.meta("unclean", []))
            """The tables that are due to be rewritten. Any thread may read this."""
            upgrade_database(self._db, lambda rows: self.merge(anonymised(rows, pseudonym)))
        except BaseException:
            self._db.close()
            raise

    def _prepare(self, path: Path) -> None:
        # Exclusive locking keeps the WAL index in memory, and other connections out.
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise StartError(f"{path} has format {found}, and this release reads up to {FORMAT}")
        if found == 0:
            self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA secure_delete = ON")
        self._db.execute("PRAGMA cache_size = -16384")
        (verdict,) = self._db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            error = sqlite3.DatabaseError(verdict)
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error
        if found < FORMAT:
            with self.transaction():
                if found == 0:
                    self._db.execute(schema.META)
                for name in schema.NAMES:
                    self._db.execute(schema.create_table(name))
                    self._db.execute(schema.create_index(name, name))
                self._db.execute(f"PRAGMA user_version = {FORMAT}")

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
        """Apply the merge rule, within a transaction.

        Returns the rows' partitions, each with the users and items that may have changed.
        """
        changed = {}
        for partition, group in groupby(sorted(rows, key=itemgetter(0)), itemgetter(0)):
            part, table = list(group), table_of(partition)
            most = len(part) - len(part) % _AT_ONCE
            if most:
                fields = chain.from_iterable(part[:most])
                blocks = zip(*[fields] * (7 * _AT_ONCE), strict=True)
                self._db.executemany(_upsert(table, _AT_ONCE), blocks)
            self._db.executemany(_upsert(table, 1), part[most:])
            owners = {row[1] for row in part if row[2] != ERASED}
            changed[partition] = owners | self._apply_tombstones(partition, part, owners)
        return changed

    def rows(self, owners: Owners, after: int = -1) -> list[Row]:
        """Those stamped above `after`, tombstones included."""
        return self._select("*", owners, "AND stamp > :after", after=after)

    def later_than(self, owners: Owners, time: float) -> list[Row]:
        return self._select("*", owners, "AND time > :time", time=time)

    def values(self, owners: Owners, kind: int) -> list[tuple[str, str, Any, float | None]]:
        """(owner, key, value, time) of the living rows of one kind, each owner's together."""
        return self._select("owner, key, value, time", owners, _LIVING.format(kind))

    def counts(self, owners: Owners, kind: int) -> dict[str, int]:
        """How many living rows of one kind each owner has."""
        rest = f"{_LIVING.format(kind)} GROUP BY owner"
        return dict(self._select("owner, count(*)", owners, rest))

    def lists(self, owners: Owners, kind: int) -> dict[str, tuple[list[str], list[Any]]]:
        """Each owner's keys and values, the numbers to 15 digits. It is quicker than `values`."""
        both = "json_array(json_group_array(key), json_group_array(value))"
        found = self._select(f"owner, {both}", owners, f"{_LIVING.format(kind)} GROUP BY owner")
        return {owner: tuple(orjson.loads(text)) for owner, text in found}

    def get(self, partition: int, owner: str, kind: int, key: str) -> Row | None:
        where = "partition = ? AND owner = ? AND kind = ? AND key = ?"
        query = f"SELECT * FROM {table_of(partition)} WHERE {where}"
        return self._db.execute(query, (partition, owner, kind, key)).fetchone()

    def linking_to(self, user: str, partitions: Iterable[int]) -> list[int]:
        """Those of these partitions in which somebody has or had a link to the user."""
        found = []
        for table, group in groupby(sorted(partitions), table_of):
            where = f"partition IN (SELECT value FROM json_each(:partitions)) AND {_TO_USER}"
            query = f"SELECT DISTINCT partition FROM {_by_key(table)} WHERE {where}"
            given = {"partitions": _listed(group), "user": user}
            found += [partition for (partition,) in self._db.execute(query, given)]
        return found

    def digest(self, partition: int) -> Digest:
        return self._select(_DIGEST, {partition: None})[0]

    def owner_digests(self, partition: int) -> dict[str, Digest]:
        found = self._select(f"owner, {_DIGEST}", {partition: None}, "GROUP BY owner")
        return {owner: (count, total) for owner, count, total in found}

    def has_data(self) -> bool:
        query = "SELECT 1 FROM {} WHERE value IS NOT NULL LIMIT 1"
        return any(self._db.execute(query.format(name)).fetchone() for name in schema.NAMES)

    def extremes(self) -> tuple[float, float] | None:
        query = f"SELECT min(value), max(value) FROM {{}} WHERE kind = {RATING}"
        found = (self._db.execute(query.format(name)).fetchone() for name in schema.NAMES)
        ends = [end for end in chain.from_iterable(found) if end is not None]
        return (min(ends), max(ends)) if ends else None

    def drop(self, partition: int) -> None:
        query = f"DELETE FROM {table_of(partition)} WHERE partition = ?"
        if self._db.execute(query, [partition]).rowcount:
            self._mark_unclean(partition)

    def rewrite(self, table: str) -> None:
        """Copy a table to fresh pages, and blank the old ones.

        `secure_delete` alone misses the copies of a row that splitting pages has left behind.
        """
        with self.transaction():
            self._db.execute(f"DROP INDEX {table}_keys")
            self._db.execute(schema.create_table("fresh"))
            self._db.execute(schema.create_index(table, "fresh"))
            self._db.execute(f"INSERT INTO fresh SELECT * FROM {table}")
            self._db.execute(f"DROP TABLE {table}")
            self._db.execute(f"ALTER TABLE fresh RENAME TO {table}")
            self.set_meta("unclean", sorted(self.unclean - {table}))
        self.unclean -= {table}

    def shrink(self) -> bool:
        """Give some pages back to the disk, if many are free. Returns whether it did."""
        free, pages = self._pragma("freelist_count"), self._pragma("page_count")
        if not self._pragma("auto_vacuum") or free <= max(pages // 8, _SHRINK_PAGES // 4):
            return False
        self._db.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
        return True

    def empty_log(self) -> None:
        """The write-ahead log still holds what was deleted, and what was rolled back."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _apply_tombstones(self, partition: int, rows: list[Row], owners: set[str]) -> set[str]:
        """Apply new tombstones to old rows, and old ones to new. Returns the owners affected."""
        table = table_of(partition)
        indexed = f"FROM {_by_key(table)} WHERE partition = ? AND {INDEXED}"
        if any(row[2] == ERASED for row in rows):
            everyone = self._select("DISTINCT owner", {partition: None}, f"AND kind != {ERASED}")
            friends = self._db.execute(f"SELECT DISTINCT key {indexed}", [partition]).fetchall()
            users = {user for (user,) in everyone + friends}
        elif self._db.execute(f"SELECT 1 {indexed} AND key = '' LIMIT 1", [partition]).fetchone():
            users = owners | {row[3] for row in rows if row[2] in (LINK, LEARNED)}
        else:
            return set()
        named = {self.pseudonym(user): user for user in users}
        changed = set()
        for name, stamp in self._select("owner, stamp", {partition: named}, f"AND kind = {ERASED}"):
            given = {"partition": partition, "user": named[name], "stamp": stamp}
            for source, rule in ((table, _OF_USER), (_by_key(table), _TO_USER)):
                where = f"FROM {source} WHERE partition = :partition AND stamp < :stamp AND {rule}"
                found = self._db.execute(f"SELECT DISTINCT owner {where}", given)
                changed |= {owner for (owner,) in found}
                self._db.execute(f"DELETE {where}", given)
        if changed:
            self._mark_unclean(partition)
        return changed

    def _mark_unclean(self, partition: int) -> None:
        self.unclean |= {table_of(partition)}
        self.set_meta("unclean", sorted(self.unclean))

    def _pragma(self, name: str) -> int:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def _select(self, what: str, owners: Owners, rest: str = "", **given: object) -> list[Any]:
        found = []
        for partition, names in owners.items():
            some = "" if names is None else f"AND {_OWNERS}"
            source = table_of(partition)
            query = f"SELECT {what} FROM {source} WHERE partition = :partition {some} {rest}"
            given |= {"partition": partition, "owners": None if names is None else _listed(names)}
            found += self._db.execute(query, given).fetchall()
        return found


@cache
def _upsert(table: str, count: int) -> str:
    return (
        f"INSERT INTO {table} VALUES {','.join(['(?,?,?,?,?,?,?)'] * count)} "
        "ON CONFLICT (partition, owner, kind, key) "
        "DO UPDATE SET value = excluded.value, stamp = excluded.stamp, time = excluded.time "
        "WHERE excluded.stamp > stamp"
    )


def _by_key(table: str) -> str:
    return f"{table} INDEXED BY {table}_keys"


def _listed(values: Iterable[object]) -> str:
    return orjson.dumps(list(values)).decode()


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
