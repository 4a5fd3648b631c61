"""Fetch a data set into a folder. Nothing arrives there until every checksum has matched."""

import logging
import re
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch

from loadgen.data.archives import unpack
from loadgen.data.published import Archive, Published
from loadgen.display import say
from loadgen.errors import UserError

TIMEOUT = 20.0
"""Seconds of silence from the server after which a download is given up."""

_CHANGED = "does not match its checksum: it is damaged, or the publisher has replaced it"


def download(published: Published, folder: Path) -> None:
    pooch.get_logger().setLevel(logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".download-") as scratch:
        files = [file for archive in published.archives for file in _fetch(archive, Path(scratch))]
        # The ratings come last, since a folder that has them is taken to be complete.
        for file in sorted(files, key=lambda file: file.name == published.ratings):
            file.replace(folder / file.name)


def _fetch(archive: Archive, scratch: Path) -> list[Path]:
    say(f"downloading {archive.url}")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=2**16)
    try:
        packed = pooch.retrieve(archive.url, archive.sha256, path=scratch, downloader=downloader)
    except OSError as error:
        raise UserError(f"cannot download {archive.url} ({type(error).__name__})") from error
    except ValueError as error:
        raise UserError(f"{archive.url} {_CHANGED}") from error
    for name, expected in archive.files.items():
        data, _ = unpack(Path(packed), f"^{re.escape(name)}$")
        if expected not in (None, sha256(data).hexdigest()):
            raise UserError(f"{name} in {archive.url} {_CHANGED}")
        (scratch / name).write_bytes(data)
    return [scratch / name for name in archive.files]
