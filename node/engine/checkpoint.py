"""A partition's derived state as bytes, from which another engine can go on.

A checkpoint is a cache. One that is damaged, or of another format or scale, is ignored, and what
it held is rebuilt. One that is out of date shows it by its digests, and is brought up to date. It
holds users' hashed keys, but no id of a user and no rating.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from node.arrays import Bools
from node.arrays.keys import NOBODY, PARTITIONS, partitions_of
from node.arrays.table import objects
from node.cluster.settings import Scale, Settings
from node.engine.parts import Parts
from node.model.blend.rows import COUNT
from node.model.fitted_rows import SavedRows
from node.model.shared_prior import Totals
from node.model.user_model import SavedResiduals
from node.neighbours.saved import SavedNeighbourhoods
from node.shard.items import SavedItems
from node.wire.codec import BadMessage, decode, encode

T = TypeVar("T")

FORMAT = 1
"""Raise it whenever the meaning of anything that is saved changes."""
PRIOR = PARTITIONS
"""The number under which a node keeps the prior, beside its partitions' checkpoints."""
STALE_SHARE = 0.1
"""Checkpoints count as lost if about this share of the ratings has changed since."""

OVERLAY_SETTINGS = {"neighbours", "similarity", "candidates", "fill", "exchange", "stable_rounds"}
OVERLAY_SETTINGS |= {"view", "healing", "swap", "peer"}
TRUST_SETTINGS = {"trust", "trust_iterations", "trust_stride"}


@dataclass(frozen=True)
class Checkpoint:
    """Each of the saved tables has a column `keys`, which gives a row's partition."""

    users: SavedRows
    residuals: SavedResiduals
    neighbourhoods: SavedNeighbourhoods
    items: SavedItems
    item_rows: SavedRows
    overlay_settings: str
    rebuilding: bool
    has_all_neighbourhoods: bool
    mid_fit: bool
    """Whether it was made during a bulk fit, so that only a node in that fit can go on."""


_TABLES = "users", "residuals", "neighbourhoods", "items", "item_rows"


def save(parts: Parts, partitions: Bools) -> dict[int, bytes]:
    if not partitions.any():
        return {}
    learning, users = parts.learning, parts.users.users.slots_in(partitions)
    settings = parts.ownership.settings
    whole = Checkpoint(
        learning.users.rows.save(users),
        learning.users.save_residuals(users),
        parts.overlay.save(partitions),
        parts.items.save(partitions),
        learning.items.rows.save(parts.items.items.slots_in(partitions)),
        _overlay_settings(settings),
        learning.rebuilding,
        parts.overlay.complete,
        learning.in_bulk_fit,
    )
    numbers = np.flatnonzero(partitions).tolist()
    tables = {name: _split(getattr(whole, name), numbers) for name in _TABLES}
    return {
        number: _pack(
            replace(whole, **{name: tables[name][at] for name in _TABLES}), settings.scale
        )
        for at, number in enumerate(numbers)
    }


def save_prior(parts: Parts) -> dict[int, bytes]:
    prior = parts.learning.prior
    return {PRIOR: _pack(prior.totals, parts.ownership.settings.scale)} if prior.known else {}


def restore_prior(parts: Parts, data: bytes) -> None:
    totals = _unpack(Totals, data, parts.ownership.settings.scale)
    if totals and not parts.learning.prior.known:
        parts.learning.prior.set(totals)


def restore(parts: Parts, partitions: Bools, saved: Mapping[int, bytes], live: bool) -> None:
    """Go on from whatever is sound. The partitions' stored rows have just been taken in.

    `live` says that the checkpoints were made just now, by the owner that is handing them over.
    """
    learning, settings = parts.learning, parts.ownership.settings
    found = {
        number: checkpoint
        for number in np.flatnonzero(partitions).tolist()
        if (checkpoint := _unpack(Checkpoint, saved.get(number, b""), settings.scale))
    }
    lost = len(found) < partitions.sum() or any(one.rebuilding for one in found.values())
    lost |= not live and any(one.mid_fit for one in found.values())
    usable = [it for it in found.values() if it.overlay_settings == _overlay_settings(settings)]
    if found:
        rows, residuals, items, item_rows = (
            _joined([getattr(one, name) for one in found.values()])
            for name in ("users", "residuals", "items", "item_rows")
        )
        learning.users.rows.restore(rows)
        learning.users.restore_residuals(residuals)
        parts.items.restore(items)
        learning.items.rows.restore(item_rows)
        if not live and _is_stale(parts, np.isin(np.arange(PARTITIONS), list(found)), rows):
            lost, usable = True, []
    if lost:
        learning.rebuild()
    else:
        parts.items.rely_on_checkpoint(partitions)
    neighbourhoods = _joined([one.neighbourhoods for one in usable]) if usable else None
    # Users whom a complete and live checkpoint lacks are new, and have nothing to rebuild.
    complete = sum(one.has_all_neighbourhoods for one in usable) == partitions.sum()
    parts.overlay.load(partitions, neighbourhoods, lost=not (live and complete))


def checksum(data: bytes) -> int:
    return int.from_bytes(data[:4], "little")


def is_intact(data: bytes) -> bool:
    return len(data) > 4 and checksum(data) == zlib.crc32(memoryview(data)[4:])


def _is_stale(parts: Parts, partitions: Bools, restored: SavedRows) -> bool:
    users, slots = parts.users.users, parts.users.users.slots_in(partitions)
    rows = parts.learning.users.rows
    # The difference in length stands for the ratings that have changed.
    counts = rows.model[slots, COUNT]
    edits = np.maximum(
        np.abs(users.length[slots] - counts), rows.digest[slots] != users.digest[slots]
    )
    departed = restored.models[users.find(restored.keys) == NOBODY, COUNT].sum()
    return bool(edits.sum() + departed > STALE_SHARE * users.length[slots].sum())


def _overlay_settings(settings: Settings) -> str:
    return settings.model_dump_json(include=OVERLAY_SETTINGS | TRUST_SETTINGS)


def _header(scale: Scale) -> bytes:
    return f"{FORMAT} {scale[0]!r} {scale[1]!r}\n".encode()


def _pack(value: object, scale: Scale) -> bytes:
    body = _header(scale) + encode(value)
    return zlib.crc32(body).to_bytes(4, "little") + body


def _unpack(kind: type[T], data: bytes, scale: Scale) -> T | None:
    header = _header(scale)
    if not is_intact(data) or not data.startswith(header, 4):
        return None
    try:
        return decode(kind, data[4 + len(header) :])
    except BadMessage:
        return None


def _split(table: Any, partitions: Sequence[int]) -> list[Any]:
    """A table for each of the partitions, which are in order and cover all of its rows."""
    owners = partitions_of(table.keys)
    order = owners.argsort(kind="stable")
    pieces = np.split(order, owners[order].searchsorted(partitions[1:]))
    columns = [objects(it) if isinstance(it, list) else it for it in vars(table).values()]
    return [
        type(table)(*(it[at].tolist() if it.dtype == object else it[at] for it in columns))
        for at in pieces
    ]


def _joined(tables: list[Any]) -> Any:
    def join(name: str) -> Any:
        pieces = [getattr(table, name) for table in tables]
        if isinstance(pieces[0], list):
            return [entry for piece in pieces for entry in piece]
        return np.concatenate(pieces)

    return type(tables[0])(*(join(field.name) for field in fields(tables[0])))
