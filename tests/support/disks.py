"""A real file system that is small enough to fill."""

import shutil
import subprocess

import pytest

SIZE = 32 * 2**20


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "tmpfs", disk]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs leave to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill_up(disk, leaving=0):
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))
