"""Ids are text. Derived state refers to them by a 63-bit hash, which every node computes alike."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from node.arrays import Floats, Ints, Keys
from node.arrays.ragged import offsets

PARTITIONS = 256
"""The number of partitions. Rows are stored by partition, so this is part of the storage format."""

NOBODY = -1
"""The padding value for unused entries in an array of keys or slots."""

_POSITIVE = np.int64(2**63 - 1)


@lru_cache(2**16)
def key_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little") & (2**63 - 1)


def keys_of(ids: Iterable[str]) -> Keys:
    return np.fromiter(map(key_of, ids), np.int64)


def partitions_of(keys: Any) -> Any:
    """The partition of one key, or of each key in an array."""
    return keys & (PARTITIONS - 1)


def mix(first: Ints, second: Ints | int) -> Keys:
    """A well-spread, non-negative hash of each ordered pair; the arguments broadcast."""
    state = first * np.int64(0x2545F4914F6CDD1D) + second
    state ^= state >> 31
    state *= np.int64(0x5851F42D4C957F2D)
    state ^= (state >> 29) & np.int64(2**35 - 1)
    return state & _POSITIVE


def digests(lengths: Ints, keys: Keys, values: Floats) -> Keys:
    """A hash of each ragged row of (key, value) pairs, in any order. It is 0 for an empty row."""
    hashes = mix(keys, values.astype(np.float32, copy=False).view(np.int32))
    totals = np.append(0, hashes.cumsum())
    return np.diff(totals[offsets(lengths)]) & _POSITIVE


def uniform(first: Ints, second: Ints | int) -> Floats:
    """A number in [0, 1) that depends only on the pair."""
    return (mix(first, second) >> 10) / 2.0**53
