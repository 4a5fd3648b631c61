"""A node's data folder: its lock, its identity file and the place of its database."""

import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from node.cluster.clock import Reading
from node.cluster.cluster_id import ClusterId
from node.cluster.members import Member, NodeId
from node.cluster.votes import Vote
from node.storage.migration import upgrade_identity
from node.wire.errors import StartError


@dataclass(frozen=True)
class Identity:
    """Kept outside the database, so that a node whose database is damaged can still rejoin."""

    id: NodeId = field(default_factory=lambda: secrets.token_hex(6))
    cluster: ClusterId = field(default_factory=ClusterId)
    members: tuple[Member, ...] = ()
    vote: Vote | None = None
    clock: Reading | None = None

    @property
    def retired(self) -> bool:
        return any(member.retired for member in self.members if member.id == self.id)


_IDENTITY: TypeAdapter[Identity] = TypeAdapter(
    Annotated[Identity, BeforeValidator(upgrade_identity)]
)


class Folder:
    """Holding one means holding its lock, which the kernel frees when the process ends."""

    def __init__(self, path: Path, lock: int) -> None:
        self.path = path
        self.database = path / "rows.sqlite"
        self.next_database = path / "next.sqlite"
        self.checkpoints = path / "checkpoints"
        self._identity = path / "node.json"
        self._lock = lock

    @classmethod
    def claim(cls, path: Path) -> "Folder | None":
        """None if another process has it."""
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Between opening and locking, an adopter may have deleted it.
            if os.path.samestat(os.fstat(lock), path.stat()):
                return cls(path, lock)
        except (BlockingIOError, FileNotFoundError):
            pass
        os.close(lock)
        return None

    @classmethod
    def claim_in_pool(cls, pool: Path) -> "Folder":
        """The first free numbered folder. Those of retired members are left to be adopted.

        Those with data come first, and get a second try, since a running node may have locked one
        for a moment to see whether it is free.
        """
        identities = read_identities(numbered(pool))
        retired = {m.id for one in identities.values() for m in one.members if m.retired}
        spent = {path for path, identity in identities.items() if identity.id in retired}
        new = (pool / str(number) for number in count())
        paths = chain(numbered(pool), numbered(pool), new)
        return next(filter(None, (cls.claim(path) for path in paths if path not in spent)))

    @classmethod
    def is_unclaimed(cls, path: Path) -> bool:
        folder = cls.claim(path)
        if folder:
            folder.release()
        return folder is not None

    def release(self) -> None:
        os.close(self._lock)

    def prepare(self) -> None:
        """Close the node's files to other users, and finish a replacement that was cut short."""
        for pattern in ("node.*", "*.sqlite*", "checkpoints", "damaged-*", "reset-*"):
            for path in self.path.glob(pattern):
                # Only a file's owner may change its mode, and a volume may be shared by group.
                if (status := path.stat()).st_uid == os.geteuid() or not os.geteuid():
                    path.chmod(status.st_mode & 0o700)
        if self.next_database.exists() and not self.database.exists():
            self.next_database.rename(self.database)

    def identity(self) -> Identity | None:
        try:
            return _IDENTITY.validate_json(self._identity.read_bytes())
        except FileNotFoundError:
            if self.database.exists():
                raise StartError(f"{self._identity} is missing beside its database") from None
            return None
        except ValidationError:
            raise StartError(f"{self._identity} is damaged") from None

    def sibling_with_data(self) -> Identity | None:
        """Of another folder of this one's pool, if any has stored something."""
        siblings = read_identities(numbered(self.path.parent)).values()
        return next((identity for identity in siblings if identity.cluster.has_data), None)

    def remember(self, identity: Identity) -> None:
        draft = self._identity.with_suffix(".new")
        with draft.open("wb") as file:
            file.write(_IDENTITY.dump_json(identity, indent=1))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._identity)
        os.fsync(self._lock)

    def set_database_aside(self, reason: Literal["damaged", "reset"]) -> Path:
        aside = self.path / f"{reason}-{time.time_ns()}"
        aside.mkdir()
        for file in self.path.glob(f"{self.database.name}*"):
            file.rename(aside / file.name)
        return aside

    def remove_next_database(self) -> None:
        for file in self.path.glob(f"{self.next_database.name}*"):
            file.unlink()

    def replace_database(self, keep: bool) -> Path | None:
        """Put the next database in the place of the closed one. Returns where that was kept."""
        aside = self.set_database_aside("reset") if keep else None
        self.database.with_name(f"{self.database.name}-wal").unlink(missing_ok=True)
        self.next_database.replace(self.database)
        os.fsync(self._lock)
        return aside

    def damaged(self) -> list[Path]:
        return list(self.path.glob("damaged-*"))

    def kept_from_resets(self) -> list[Path]:
        return list(self.path.glob("reset-*"))

    def move_aside(self) -> Path:
        """Take the folder out of its pool, and keep it."""
        aside = self.path.rename(self.path.with_name(f"reset-{time.time_ns()}"))
        self.release()
        return aside

    def discard(self) -> None:
        """Renaming first means that nobody can claim a half-deleted folder."""
        self.path.rename(self.path.with_name(f"retired-{secrets.token_hex(6)}"))
        self.release()
        for path in self.path.parent.glob("retired-*"):  # also what a crash here left behind
            shutil.rmtree(path, ignore_errors=True)


def numbered(pool: Path) -> list[Path]:
    paths = [path.parent for path in pool.glob("*/node.json") if path.parent.name.isdigit()]
    return sorted(paths, key=lambda path: int(path.name))


def read_identities(folders: Iterable[Path]) -> dict[Path, Identity]:
    """Of those folders that have a sound one. They need not be claimed."""
    identities = {}
    for path in folders:
        with suppress(OSError, ValidationError):
            identities[path] = _IDENTITY.validate_json((path / "node.json").read_bytes())
    return identities
