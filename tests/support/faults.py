"""Ratings to put through faults, and ways to look for them afterwards."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from random import Random
from threading import Event

from node.arrays.keys import key_of, partitions_of
from node.cluster.placement import Placement


def fill(rig, users=200):
    """Empty the cluster and store ten ratings a user. Returns them by (user, item)."""
    random = Random(users)
    ratings = {
        (f"user-{user}", f"item-{item}"): float(random.randint(1, 5))
        for user in range(users)
        for item in random.sample(range(40), 10)
    }
    with rig.client() as client:
        client.reset()
        store(client, ratings)
        client.wait_until_settled(60)
    return ratings


def rows_of(ratings):
    return [{"user": user, "item": item, "rating": r} for (user, item), r in ratings.items()]


def store(client, ratings):
    client.request("POST", "/ratings", body=rows_of(ratings))


def exported(process):
    with process.client() as client:
        rows = [row for page in client.export_pages() for row in page]
    ratings = {(row["user"], row["item"]): row["rating"] for row in rows}
    assert len(ratings) == len(rows)
    return ratings


def everything(client):
    """All that a cluster stores, in a form that can be compared."""
    stored = {"settings": client.settings()}
    for kind in ("ratings", "links", "items"):
        stored[kind] = sorted((row for page in client.export_pages(kind) for row in page), key=repr)
    return stored


def stays(condition, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        assert condition()
        time.sleep(0.2)


def without(ratings, user):
    return {pair: rating for pair, rating in ratings.items() if pair[0] != user}


def holders(nodes, user):
    """The owner first."""
    by_id = {node.id: node for node in nodes}
    placement = Placement.of(frozenset(by_id), frozenset(by_id))
    return [by_id[node] for node in placement.holders[partitions_of(key_of(user))]]


def user_held_by(nodes, *first):
    """A user whose holders begin with these, in this order."""
    users = (f"user-{number}" for number in count())
    return next(user for user in users if holders(nodes, user)[: len(first)] == list(first))


def files_holding(folder, text):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in _content(path)]


def _content(path):
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


@contextmanager
def repeatedly(step, threads=2):
    """Call `step` with 0, 1, 2, ... in the background. What it raises is raised on leaving."""
    stop, numbers = Event(), count()

    def loop():
        while not stop.wait(0.02):
            step(next(numbers))

    with ThreadPoolExecutor(threads) as pool:
        loops = [pool.submit(loop) for _ in range(threads)]
        try:
            yield
        finally:
            stop.set()
    for done in loops:
        done.result()
