import fcntl

import pytest

from node.cluster.members import Member
from node.storage.folder import Folder, Identity
from node.wire.errors import StartError


def leave(path, identity):
    folder = Folder.claim(path)
    folder.remember(identity)
    folder.release()


def test_a_folder_has_one_holder_at_a_time(tmp_path):
    folder = Folder.claim(tmp_path)
    assert Folder.claim(tmp_path) is None
    folder.release()
    assert Folder.is_unclaimed(tmp_path)


def test_a_pool_gives_out_folders_with_data_first_and_never_a_retired_members(tmp_path):
    leave(tmp_path / "0", Identity("a"))
    leave(tmp_path / "10", Identity("b", members=(Member("a", "host:1", retired=True),)))
    leave(tmp_path / "9", Identity("c"))
    folders = [Folder.claim_in_pool(tmp_path) for _ in range(4)]
    assert [folder.path.name for folder in folders] == ["9", "10", "1", "2"]
    for folder in folders:
        folder.release()


def test_a_folder_that_is_discarded_while_it_is_being_claimed_is_not_given_out(
    tmp_path, monkeypatch
):
    adopted, flock = Folder.claim(tmp_path / "0"), fcntl.flock

    def after_the_adopter(*arguments):
        adopted.discard()
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", after_the_adopter)
    assert Folder.claim(tmp_path / "0") is None
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "word"), [("node.json", "damaged"), ("rows.sqlite", "missing")])
def test_rows_are_never_given_a_new_identity(tmp_path, name, word):
    (tmp_path / name).write_text("{")
    folder = Folder.claim(tmp_path)
    with pytest.raises(StartError, match=word):
        folder.identity()
    folder.release()
