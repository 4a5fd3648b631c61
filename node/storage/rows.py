"""Everything durable is a stamped row.

The merge rule: of two rows with the same (owner, kind, key) the higher stamp wins. A value of None
is a tombstone. An `ERASED` row also removes all of that user's rows with lower stamps. The rule is
commutative, associative and idempotent, so copies that have seen the same rows are equal.
"""

from typing import Annotated

from pydantic import Field

from node.wire.fields import Number, Partition, Stamp

# The kinds are part of the storage format.
ERASED = 0
"""The owner, a user, was deleted. No key, no value."""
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

Kind = Annotated[int, Field(ge=ERASED, le=ITEM)]
Value = Number | str | None

Row = tuple[Partition, str, Kind, str, Value, Stamp]
"""(the owner's partition, owner, kind, key, value, stamp)"""

Digest = tuple[int, int]
"""Of a set of rows: how many, and a hash of their stamps."""

NOTHING: Digest = (0, 0)
