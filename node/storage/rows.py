"""Everything durable is a stamped row.

The merge rule: of two rows with the same (owner, kind, key) the higher stamp wins. A value of None
is a tombstone. An `ERASED` row also removes, from its partition, the rows with lower stamps that
belong to that user or link to them. The rule is commutative, associative and idempotent, so copies
that have seen the same rows are equal.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from node.arrays.keys import key_of, partitions_of
from node.wire.codec import BadMessage
from node.wire.fields import Number, Partition, Stamp
from node.wire.limits import MAX_EVENT_VALUE, MAX_RATING, MAX_TIME

# The kinds are part of the storage format.
ERASED = 0
"""A user was deleted. The owner is a keyed hash of their id. No key, no value."""
RATING = 1
"""Key: the item. Value: the rating."""
LINK = 2
"""Key: the friend. Value: 1."""
LEARNED = 3
"""Key: the friend. Value: the memory of feedback that trust in the friend is derived from."""
TICKET = 4
"""Key: a spent ticket's nonce. Value: which attempt spent it."""
ITEM = 5
"""The owner is an item. No key. Value: its title and categories as JSON."""
EVENT = 6
"""Key: as `event_key` gives it. Value: a count or an amount."""

Kind = Annotated[int, Field(ge=ERASED, le=EVENT)]
Value = Number | str | None

Seconds = Annotated[float, Field(ge=0, le=MAX_TIME)]

Row = tuple[Partition, str, Kind, str, Value, Stamp, Seconds | None]
"""(the owner's partition, owner, kind, key, value, stamp, time)

The time is when a rating was given or an event happened, if that is known. It plays no part in the
merge rule.
"""

Digest = tuple[int, int]
"""Of a set of rows: how many, and a hash of their stamps."""

NOTHING: Digest = (0, 0)

Pseudonym = Callable[[str], str]
"""Gives the keyed hash that a user's tombstone is filed under."""

_RECORD = TypeAdapter(tuple[str | None, list[str]])


def event_key(name: str, item: str) -> str:
    """The name of an event's type holds no control character."""
    return f"{name}\t{item}"


def split_event_key(key: str) -> tuple[str, str]:
    name, _, item = key.partition("\t")
    return name, item


def anonymised(rows: Iterable[Row], pseudonym: Pseudonym) -> list[Row]:
    """The rows as they are stored, with no id in a deleted user's tombstone."""
    return [(row[0], pseudonym(row[1]), *row[2:]) if row[2] == ERASED else row for row in rows]


def check_rows(
    partitions: Sequence[int], owners: Sequence[str], kinds: Sequence[int], values: Sequence[Value]
) -> list[float]:
    """Refuse columns that no gateway could have made. Once stored, they would spread for good.

    Returns the distinct ratings among them.
    """
    for partition, owner, kind in set(zip(partitions, owners, kinds, strict=True)):
        if kind != ERASED and partition != partitions_of(key_of(owner)):
            raise BadMessage("a row is not in its owner's partition")
    distinct = set(zip(kinds, values, strict=True))
    for kind, value in distinct:
        if value is not None and not _suits(kind, value):
            raise BadMessage(f"a row of kind {kind} has a value of another kind")
    return [float(value) for kind, value in distinct if kind == RATING and value is not None]


def _suits(kind: int, value: float | str) -> bool:
    if not isinstance(value, str):
        if kind == EVENT:
            return 0 <= value <= MAX_EVENT_VALUE
        return kind in (LINK, LEARNED) or (kind == RATING and abs(value) <= MAX_RATING)
    if kind != ITEM:
        return kind == TICKET
    try:
        _RECORD.validate_json(value)
    except ValidationError:
        return False
    return True
