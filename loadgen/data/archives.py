"""Get the bytes of one table out of a file, whatever is wrapped around it.

Formats are known by their first bytes, because names mislead: Epinions' .txt.bz2 is a tar.
"""

import bz2
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

from loadgen.data import limits
from loadgen.errors import UserError

STANDARD_INPUT = "-"

_COMPRESSIONS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
}
_READ_ERRORS = (
    *(OSError, EOFError, ValueError, RuntimeError),  # the last is an encrypted or exotic zip
    *(zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile),
)
_WORKBOOK_PARTS = {"xl/workbook.xml", "META-INF/manifest.xml"}  # of xlsx and of ods
_IGNORED_MEMBERS = re.compile(r"(^|/)(__MACOSX/|\.[^/]*$|(readme|licen[cs]e)[^/]*$)", re.IGNORECASE)


def name_of(path: Path) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


def unpack(path: Path, wanted: str) -> tuple[bytes, list[str]]:
    """The innermost bytes, and the layers around them from the outside in.

    Among several members of an archive, the one whose name matches the pattern `wanted` is taken.
    """
    name = name_of(path)
    layers: list[str] = []
    try:
        if str(path) == STANDARD_INPUT:
            data = _read(sys.stdin.buffer, name)
        else:
            limits.check_bytes(name, path.stat().st_size)
            with path.open("rb") as file:
                data = _read(file, name)
        packed = len(data)
        while unpacked := _unpack_layer(data, name, wanted, packed):
            data, layer = unpacked
            layers.append(layer)
            if len(layers) > limits.MAX_LAYERS:
                raise UserError(f"{name} is packed over {limits.MAX_LAYERS} times, the limit")
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"the archive is damaged or locked ({error})"
        raise UserError(f"cannot read {name}: {cause}") from error
    return data, layers


def matching(names: list[str], wanted: str) -> list[str]:
    """The names that match the pattern, or all of them if none does."""
    found = [name for name in names if re.search(wanted, PurePosixPath(name).name, re.IGNORECASE)]
    return found or names


def _unpack_layer(data: bytes, name: str, wanted: str, packed: int) -> tuple[bytes, str] | None:
    source = io.BytesIO(data)

    def inflate(stream: IO[bytes]) -> bytes:
        return _read(stream, name, lambda: min(packed, source.tell()))

    for layer, (magic, open_stream) in _COMPRESSIONS.items():
        if re.match(magic, data):
            with open_stream(source) as stream:
                return inflate(stream), layer
    if data[257:263] in (b"ustar\0", b"ustar "):
        with tarfile.open(fileobj=source, mode="r:") as tar:
            member = _choose([entry.name for entry in tar if entry.isfile()], name, wanted)
            return inflate(tar.extractfile(member) or io.BytesIO()), f"tar member {member!r}"
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with zipfile.ZipFile(source) as archive:
            files = [entry for entry in archive.infolist() if not entry.is_dir()]
            if _WORKBOOK_PARTS.intersection(archive.namelist()):
                limits.check_bytes(name, sum(entry.file_size for entry in files), packed)
                return None
            member = _choose([entry.filename for entry in files], name, wanted)
            with archive.open(member) as stream:
                return inflate(stream), f"zip member {member!r}"
    return None


def _choose(members: list[str], name: str, wanted: str) -> str:
    found = matching([member for member in members if not _IGNORED_MEMBERS.search(member)], wanted)
    if not found:
        raise UserError(f"{name} is an archive with no table in it")
    if len(found) > 1:
        listed = ", ".join(map(repr, found[:6]))
        raise UserError(f"{name} holds several files ({listed}); unpack the one that you mean")
    return found[0]


def _read(stream: IO[bytes], name: str, packed: Callable[[], int | None] = lambda: None) -> bytes:
    """Read in steps, so that an endless or inflating stream stops at the limit.

    `packed` tells how many bytes of the file an inflating stream has used so far.
    """
    held = io.BytesIO()
    while chunk := stream.read(2**22):
        limits.check_bytes(name, held.tell() + len(chunk), packed())
        held.write(chunk)
    return held.getvalue()
