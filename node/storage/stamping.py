"""How an owner turns a write into rows, so that rows that arrive out of order end in one state.

Copies merge by stamp alone. The rule that the later time wins is applied here, before that: as part
of the merge it would let a copy that had missed a delete bring the deleted row back.
"""

from collections.abc import Iterable
from operator import itemgetter

from node.storage.messages import ARRIVAL, Write
from node.storage.rows import Row

_STAMP = itemgetter(5)


def earliest_given_time(write: Write) -> float | None:
    return min(set(write.times) - {None, ARRIVAL}, default=None)  # type: ignore[type-var]


def stamped_rows(write: Write, stamps: range, now: float, held: Iterable[Row] | None) -> list[Row]:
    """The rows to commit, in the order of their stamps. `held` is None if no time was given.

    An entry whose time is earlier than that of the `held` row gives way to it. That row is sent
    again under its own stamp, so that the acknowledgement still rests on two copies.
    """
    times = [now if time == ARRIVAL else time for time in write.times]
    columns = write.partitions, write.owners, write.kinds, write.keys, write.values
    rows = zip(*columns, stamps, times, strict=True)
    if held is None:
        return list(rows)
    before = {row[1:4]: row for row in sorted(held, key=_STAMP)}
    after: dict[tuple[str, int, str], Row] = {}
    for row, given in zip(rows, write.times, strict=True):
        key = row[1:4]
        other = after.get(key) or before.get(key)
        if other and other[6] is not None and given is not None and ARRIVAL < given < other[6]:
            row = other
        after[key] = row
    return sorted(after.values(), key=_STAMP)
