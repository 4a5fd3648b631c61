"""Format 1, written out by hand. Every later release must open this folder whole."""

import sqlite3
from contextlib import closing

import pytest

from loadgen.errors import UserError
from loadgen.local import LocalCluster

IDENTITY = """{"id": "0123456789ab", "allegiance": {"cluster": "shop", "firm": true}, "members": [
  {"id": "0123456789ab", "address": "127.0.0.1:1", "generation": 0, "heartbeat": 0,
   "retired": false, "stopped": false, "seasoned": true}]}"""
DATABASE = """
CREATE TABLE rows (
    partition INTEGER NOT NULL, owner TEXT NOT NULL, kind INTEGER NOT NULL, key TEXT NOT NULL,
    value, stamp INTEGER NOT NULL, PRIMARY KEY (partition, owner, kind, key)
) WITHOUT ROWID;
CREATE TABLE meta (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO rows VALUES
    (141, 'ann', 1, 'dune', 9.5, 4000000000000000001),
    (141, 'ann', 1, 'emma', NULL, 4000000000000000002),
    (141, 'ann', 2, 'zoë', 1.0, 4000000000000000003),
    (141, 'ann', 3, 'zoë', 0.25, 4000000000000000004),
    (141, 'ann', 4, 'nonce', 'attempt', 4000000000000000005),
    (82, 'user-306', 2, 'zoë', 1.0, 4000000000000000000),
    (82, 'zoë', 0, '', NULL, 4000000000000000006),
    (82, 'zoë', 1, 'dune', 0.0, 4000000000000000007),
    (81, 'dune', 5, '', '["Dune",["books"]]', 4000000000000000008);
INSERT INTO meta VALUES
    ('latest', CAST('4000000000000000008' AS BLOB)),
    ('whole', CAST('[141,82,81]' AS BLOB)),
    ('charter', CAST('{"epoch":7,"stamp":8,"purpose":"live",
                       "settings":{"scale":[0.0,10.0],"neighbours":30}}' AS BLOB));
"""


def make_folder(path, version):
    path.mkdir()
    (path / "node.json").write_text(IDENTITY)
    with closing(sqlite3.connect(path / "rows.sqlite")) as db:
        db.executescript(f"{DATABASE} PRAGMA user_version = {version};")
    return path / "rows.sqlite"


def test_format_1_opens_whole(tmp_path):
    make_folder(tmp_path / "node-0", 1)
    with LocalCluster(1, tmp_path) as cluster, cluster.client() as client:
        (member,) = cluster.wait_ready().values()
        assert (member.id, client.status().epoch) == ("0123456789ab", "7")
        assert (client.settings()["scale"], client.settings()["neighbours"]) == ([0, 10], 30)
        assert (client.ratings("ann"), client.ratings("zoë")) == ({"dune": 9.5}, {"dune": 0})
        assert client.export()["time"].to_list() == [None, None]
        assert next(client.export_pages("links")) == [
            {"user": "user-306", "friend": "zoë", "learned": None},
            {"user": "ann", "friend": "zoë", "learned": 0.25},
        ]
        assert (client.item("dune").title, list(client.item("dune").categories)) == (
            "Dune",
            ["books"],
        )
        client.rate("ann", "dune", 2)  # above stamps that are decades ahead of the wall clock
        assert client.ratings("ann") == {"dune": 2}


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    database = make_folder(tmp_path / "node-0", 3)
    content = database.read_bytes()
    with LocalCluster(1, tmp_path) as cluster, pytest.raises(UserError, match="has format 3"):
        cluster.wait_ready()
    assert database.read_bytes() == content
