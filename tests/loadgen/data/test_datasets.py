import os
import threading
import zipfile
from dataclasses import replace
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from loadgen.data import datasets
from loadgen.data.datasets import load_dataset
from loadgen.data.published import PUBLISHED, Archive, Published
from loadgen.data.split import split
from loadgen.errors import UserError

FILES = {"ratings.txt": b"a x 4\nb x 2\n", "trust.txt": b"a b 1\n"}
HASHES = {name: sha256(data).hexdigest() for name, data in FILES.items()}


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The user's own folder and the cache folder of the set `toy`."""
    monkeypatch.setenv("TRUSTMESH_DATASETS", str(tmp_path / "own"))
    monkeypatch.setattr(datasets, "user_cache_path", lambda _: tmp_path / "cache")
    return tmp_path / "own" / "toy", tmp_path / "cache" / "datasets" / "toy"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / "toy.zip", "w") as archive:
        for name, data in FILES.items():
            archive.writestr(f"toy/{name}", data)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as http:
        thread = threading.Thread(target=http.serve_forever, args=[0.01])
        thread.start()
        yield http
        http.shutdown()
        thread.join()


@pytest.fixture
def publish(server, folders, monkeypatch):
    def publish(file="toy.zip", **changes):
        archive = replace(
            Archive(f"http://127.0.0.1:{server.server_port}/{file}", HASHES), **changes
        )
        toy = Published((1, 5), "ratings.txt", "trust.txt", "absent.txt", (archive,))
        monkeypatch.setitem(PUBLISHED, "toy", toy)

    return publish


def test_a_set_is_downloaded_once_and_the_users_folder_comes_first(publish, folders, tmp_path):
    own, cache = folders
    publish(sha256=sha256((tmp_path / "toy.zip").read_bytes()).hexdigest())
    data = load_dataset("toy")
    assert (len(data.ratings), data.links.rows(), data.items) == (2, [("a", "b")], None)
    assert {path.name: path.read_bytes() for path in cache.iterdir()} == FILES

    (tmp_path / "toy.zip").unlink()
    assert len(load_dataset("toy").ratings) == 2

    own.mkdir(parents=True)
    (own / "ratings.txt").write_text("c y 5\n")
    assert load_dataset("toy").ratings.frame.rows() == [("c", "y", 5)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sha256": "0" * 64}, "checksum"),
        ({"files": HASHES | {"trust.txt": "0" * 64}}, "checksum"),
        ({"file": "gone.zip"}, "cannot download"),
    ],
)
def test_a_failed_download_keeps_nothing(publish, folders, changes, cause):
    publish(**changes)
    with pytest.raises(UserError, match=cause):
        load_dataset("toy")
    assert not list(folders[1].iterdir())


def test_offline_the_message_says_where_to_put_the_file(publish, folders, server):
    publish()
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=f"ConnectionError.*put ratings.txt in {folders[0]}"):
        load_dataset("toy")


def test_yahoo_is_read_only_from_a_file_that_the_user_supplies(folders):
    with pytest.raises(UserError, match=r"by agreement only.*ydata"):
        load_dataset("yahoo-r3")
    folder = folders[0].with_name("yahoo-r3")
    folder.mkdir(parents=True)
    (folder / PUBLISHED["yahoo-r3"].ratings).write_text("1\t14\t5\n")
    assert load_dataset("yahoo-r3").ratings.frame.rows() == [("1", "14", 5)]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UserError, match="epinions, filmtrust"):
        load_dataset("netflix")


@pytest.mark.parametrize(
    ("name", "ratings", "hidden", "links", "items"),
    [
        ("epinions", 664_824, 132920, 487_002, None),
        ("filmtrust", 35_494, 7112, 1_853, None),
        ("ml-latest-small", 100_836, 20302, None, 9_742),
    ],
)
def test_real_sets(name, ratings, hidden, links, items):
    folder = os.environ.get("TRUSTMESH_DATASETS")
    if not folder or not Path(folder, name, PUBLISHED[name].ratings).is_file():
        pytest.skip(f"{name} is not in TRUSTMESH_DATASETS")
    data = load_dataset(name)
    assert (len(data.ratings), split(data.ratings, "holdout", 0).test.height) == (ratings, hidden)
    assert [None if table is None else len(table) for table in (data.links, data.items)] == [
        links,
        items,
    ]
