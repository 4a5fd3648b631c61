"""A cluster that has all three keys, and callers that hold one of them."""

from contextlib import contextmanager

from loadgen.local import LocalCluster

KEYS = {"read": "look-sesame", "write": "store-sesame", "api": "open-sesame"}


def variable(kind):
    return f"TRUSTMESH_{kind.upper()}_KEY"


def bearer(kind):
    return {"Authorization": f"Bearer {KEYS[kind]}"}


def hold(monkeypatch, kind):
    """Leave only this key in the environment."""
    for other in KEYS:
        monkeypatch.delenv(variable(other), raising=False)
    monkeypatch.setenv(variable(kind), KEYS[kind])


@contextmanager
def keyed_cluster(**environment):
    """One node and a front door. The cluster's `client()` has the API key."""
    keys = {variable(kind): key for kind, key in KEYS.items()}
    with LocalCluster(1, environment=keys | environment) as cluster:
        cluster.wait_ready()
        yield cluster
