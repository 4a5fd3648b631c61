import shutil
import zlib
from types import SimpleNamespace

import pytest

from node.storage.checkpoint_files import CheckpointFiles


def with_checksum(body):
    return zlib.crc32(body).to_bytes(4, "little") + body


@pytest.fixture
def opened(tmp_path):
    (database := tmp_path / "rows.sqlite").touch()
    return lambda epoch=1: CheckpointFiles(tmp_path / "checkpoints", database, epoch)


def test_files_outlast_a_restart_and_not_a_reset(opened, tmp_path):
    opened().write({3: with_checksum(b"three")}, epoch=1)
    assert opened().read([3, 4]) == {3: with_checksum(b"three")}
    files = opened(epoch=2)
    files.write({4: with_checksum(b"late")}, epoch=1)
    assert (files.read([3, 4]), list((tmp_path / "checkpoints").iterdir())) == ({}, [])


def test_a_damaged_file_is_deleted_so_that_it_is_copied_again(opened, tmp_path):
    opened().write({3: with_checksum(b"three")}, epoch=1)
    (path,) = (tmp_path / "checkpoints").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    files = opened()
    assert (files.read([3]), files.checksums, path.exists()) == ({}, {}, False)


def test_on_a_tight_disk_the_old_checkpoint_goes_and_no_new_one_is_written(opened, monkeypatch):
    files = opened()
    files.write({3: with_checksum(b"old")}, epoch=1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
    files.write({3: with_checksum(b"new")}, epoch=1)
    assert opened().read([3]) == {}
