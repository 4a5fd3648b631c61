"""Checkpoints on disk, a file for each. They are a cache, so nothing here syncs or fails."""

import logging
import shutil
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from node.engine.checkpoint import checksum, is_intact

log = logging.getLogger(__name__)

_FREE_SHARE, _FREE_BYTES = 0.25, 64 * 2**20
"""The disk keeps room for this share of the database, and this much more. Rows come first."""


class CheckpointFiles:
    """Its methods block, and may be called from any thread."""

    def __init__(self, folder: Path, database: Path, epoch: int) -> None:
        self.checksums: Mapping[int, int] = {}
        """Of the files that are here. It is replaced, and never changed."""
        self.unwritten: frozenset[int] = frozenset()
        """Those whose last write failed."""
        self._folder = folder
        self._database = database
        self._lock = threading.Lock()
        self.start_epoch(epoch)

    def start_epoch(self, epoch: int) -> None:
        """Delete the files of all other epochs, and unfinished ones."""
        with self._lock:
            self._epoch, found = epoch, {}
            for path in self._folder.glob("*"):
                saved, _, number = path.name.partition("-")
                with suppress(OSError):
                    if saved == str(epoch) and number.isdecimal():
                        with path.open("rb") as file:
                            found[int(number)] = checksum(file.read(4))
                    else:
                        path.unlink()
            self.checksums, self.unwritten = found, frozenset()

    def read(self, numbers: Iterable[int]) -> dict[int, bytes]:
        """The intact ones. Damaged ones are deleted."""
        found, present = {}, self.checksums.keys() & set(numbers)
        for number in present:
            with suppress(OSError):
                if is_intact(data := self._path(number).read_bytes()):
                    found[number] = data
        # One that is no longer listed was deleted on purpose during the reading.
        if damaged := (present - found.keys()) & self.checksums.keys():
            log.warning("checkpoints damaged or missing", extra={"count": len(damaged)})
            self.delete(damaged)
        return found

    def write(self, checkpoints: Mapping[int, bytes], epoch: int) -> None:
        """If a write fails, the old file is deleted, since it may hold an erased user."""
        with self._lock:
            if epoch != self._epoch:
                return
            new = {
                n: data
                for n, data in checkpoints.items()
                if self.checksums.get(n) != checksum(data)
            }
            try:
                self._write(new)
                self.checksums = {**self.checksums, **{n: checksum(it) for n, it in new.items()}}
                self.unwritten = self.unwritten.difference(checkpoints)
                return
            except OSError as error:
                self.unwritten = self.unwritten.union(new)
                log.warning("checkpoint not stored", extra={"reason": str(error)})
        self.delete(new)

    def delete(self, numbers: Iterable[int]) -> None:
        with self._lock:
            gone = set(numbers)
            for number in gone:
                with suppress(OSError):
                    self._path(number).unlink()
            if gone:
                self.checksums = {n: it for n, it in self.checksums.items() if n not in gone}

    def _write(self, checkpoints: Mapping[int, bytes]) -> None:
        self._folder.mkdir(exist_ok=True)
        reserve = _FREE_SHARE * self._database.stat().st_size + _FREE_BYTES
        if shutil.disk_usage(self._folder).free < reserve + sum(map(len, checkpoints.values())):
            raise OSError("the disk is nearly full")
        draft = self._folder / "draft"
        try:
            for number, data in checkpoints.items():
                draft.write_bytes(data)
                draft.replace(self._path(number))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, number: int) -> Path:
        return self._folder / f"{self._epoch}-{number}"
