"""deploy/kubernetes/make-secret.sh, run in a copy of its folder."""

import stat

import pytest

from tests.containers.release import copy_manifests
from tests.containers.stack import run

NAMES = ["TRUSTMESH_SECRET", "TRUSTMESH_API_KEY", "TRUSTMESH_WRITE_KEY", "TRUSTMESH_READ_KEY"]


@pytest.fixture
def file(tmp_path):
    return copy_manifests(tmp_path) / "secret.env"


def make_secret(file):
    run(file.with_name("make-secret.sh"))
    return file.read_text()


def test_it_makes_four_different_values_once_and_for_the_owner_only(file):
    text = make_secret(file)
    values = dict(line.split("=") for line in text.splitlines())
    assert list(values) == NAMES
    assert [len(value) for value in set(values.values())] == [64] * 4
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert make_secret(file) == text


@pytest.mark.parametrize("end", ["\n", ""], ids=["whole last line", "unended last line"])
def test_it_adds_only_what_is_missing(file, end):
    kept = ["# TRUSTMESH_READ_KEY=old", "TRUSTMESH_SECRET=first,second", "TRUSTMESH_API_KEY=mine"]
    file.write_text("\n".join(kept) + end)
    lines = make_secret(file).splitlines()
    assert lines[:3] == kept
    assert [line.split("=")[0] for line in lines[3:]] == NAMES[2:]
