"""Which cluster a server belongs to."""

import secrets
import time
from dataclasses import dataclass
from hashlib import blake2b
from typing import Annotated

from pydantic import Field

Label = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]


@dataclass(frozen=True)
class ClusterId:
    """Only the id makes two servers one cluster. The name can only keep them apart."""

    id: Label | None = None
    """None while the server waits for a cluster. Keys are derived from it, so it is never shown.

    A named cluster that was upgraded from storage format 1 keeps its name as its id.
    """
    name: Label | None = None
    has_data: bool = False
    """Whether any member has ever stored a row, a setting or a vote."""

    @classmethod
    def new(cls, name: str | None) -> "ClusterId":
        """The id is random after a prefix that makes ids sort by age."""
        return cls(f"{time.time_ns():x}{secrets.token_hex(12)}", name)

    def accepts(self, name: str | None) -> bool:
        return self.name in (None, name)

    def yields_to(self, other: "ClusterId") -> bool:
        """Whether to leave for the other cluster. One that has stored anything is never left."""
        if other.id in (None, self.id) or self.has_data or not self.accepts(other.name):
            return False
        return self.id is None or other.has_data or str(other.id) < self.id

    def pseudonym(self, user: str) -> str:
        """The keyed hash that stands for a deleted user. It is part of the storage format."""
        key = str(self.id).encode()
        return blake2b(user.encode(), digest_size=16, key=key, person=b"tombstone").hexdigest()
