"""What nodes ask of one another's storage."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from node.storage.rows import Digest, Kind, Row, Seconds, Value
from node.wire.codec import Done, Request
from node.wire.fields import Number, Partition, Stamp, same_length

ARRIVAL = -1.0
"""In place of a time in a `Write`: the owner is to use its own clock."""


@dataclass(frozen=True)
class Write(Request[Done]):
    """To the owner, which stamps the rows and answers after two commits."""

    writes = True
    sent: Stamp
    """The sender's clock at this attempt."""
    partitions: list[Partition]
    owners: list[str]
    kinds: list[Kind]
    keys: list[str]
    values: list[Value]
    times: list[Seconds | Annotated[float, Field(ge=ARRIVAL, le=ARRIVAL)] | None]

    def __post_init__(self) -> None:
        same_length(self.partitions, self.owners, self.kinds, self.keys, self.values, self.times)


@dataclass(frozen=True)
class Erase(Request[Done]):
    """To every owner: remove a user's rows, and the links to them, from these partitions."""

    writes = True
    sent: Stamp
    user: str
    partitions: list[Partition]


@dataclass(frozen=True)
class Copied:
    earlier: list[tuple[Partition, Stamp]]
    """The highest stamp that each partition had before."""


@dataclass(frozen=True)
class Copy(Request[Copied]):
    """To a holder, which answers after its commit."""

    rows: list[Row]
    is_repair: bool = False
    """Otherwise a write waits for this copy, which must then pass the checks of a write."""


@dataclass(frozen=True)
class Values:
    rows: list[tuple[str, str, Number | str, Seconds | None]]
    """(owner, key, value, time)"""


@dataclass(frozen=True)
class Read(Request[Values]):
    """To the owner: the living rows of one user or item, or of the whole partition."""

    partition: Partition
    owner: str | None
    kind: Kind


@dataclass(frozen=True)
class Digests:
    digests: list[Digest]
    whole: list[Partition]


@dataclass(frozen=True)
class Compare(Request[Digests]):
    partitions: list[Partition]


@dataclass(frozen=True)
class Difference:
    rows: list[Row]
    """Of the owners whose digests differ."""
    owners: list[str]
    """Those owners."""


@dataclass(frozen=True)
class Differ(Request[Difference]):
    partition: Partition
    owners: dict[str, Digest]
    send_rows: bool
