"""Messages are frozen dataclasses; on the wire they are msgpack maps, with arrays as blobs."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar, get_args

import msgpack
import numpy as np
from pydantic import TypeAdapter, ValidationError

from node.wire.errors import Refusal

VERSION = 3
"""The version of the peer protocol. Nodes of different versions refuse each other."""

Reply = TypeVar("Reply")
Message = TypeVar("Message")

_DTYPES = tuple(map(np.dtype, ("<i8", "<i4", "<f4", "<f8", "?")))


class Request(Generic[Reply]):
    """Base of every request. The type argument is what the receiver answers with."""

    by_name: ClassVar[dict[str, type["Request[Any]"]]] = {}
    reply: ClassVar[Any]
    crosses_epochs: ClassVar[bool] = False
    """Whether a node of another epoch or cluster may send it."""
    writes: ClassVar[bool] = False
    """Whether it stores rows, and so must not be repeated after a reset."""

    @property
    def light(self) -> bool:
        """Whether it is quick enough to be worked on in the event loop."""
        return False

    def __init_subclass__(cls) -> None:
        (cls.reply,) = get_args(vars(cls)["__orig_bases__"][0])
        Request.by_name[cls.__name__] = cls


@dataclass(frozen=True)
class Done:
    """An empty reply, which only acknowledges the request."""


class BadMessage(Refusal):
    """A peer sent a message that is malformed or of another protocol version."""


class OtherProtocol(BadMessage):
    pass


def encode(message: object) -> bytes:
    return msgpack.packb([VERSION, message], default=_flatten)


def decode(kind: type[Message], data: bytes) -> Message:
    try:
        version, fields = msgpack.unpackb(data, ext_hook=_array, use_list=False)
        if version != VERSION:
            raise OtherProtocol(
                f"peer protocol version {version!r:.20} is not this server's, {VERSION}"
            )
        return _adapter(kind).validate_python(fields)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        location = ".".join(map(str, first["loc"]))
        raise BadMessage(f"bad {kind.__name__} message: {location}: {first['msg']}") from None
    except (ValueError, TypeError, IndexError, ZeroDivisionError) as error:
        raise BadMessage(f"undecodable {kind.__name__} message: {error!r:.100}") from None


@cache
def _adapter(kind: type[Message]) -> TypeAdapter[Message]:
    return TypeAdapter(kind)


def _flatten(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return vars(value)
    # An eight-byte header holds the row width plus 1, or 0 for a flat array. Its size keeps the
    # data aligned.
    width = value.shape[1] + 1 if value.ndim == 2 else 0
    data = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    return msgpack.ExtType(_DTYPES.index(value.dtype), width.to_bytes(8, "little") + data)


def _array(code: int, data: bytes) -> np.ndarray:
    width = int.from_bytes(data[:8], "little")
    flat = np.frombuffer(data, _DTYPES[code], offset=8)
    return flat.reshape(-1, width - 1) if width else flat
