"""The product's two methods, on the node's own engines in an in-memory cluster."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from loadgen.methods.interface import Answers, Training
from loadgen.settings import check
from node.arrays import Ints
from node.cluster.settings import Settings
from node.engine.memory import MemoryCluster
from node.query.prediction import NONE
from node.query.recursion import Method
from node.wire.limits import MAX_NEIGHBOURS, MAX_TTL

Nodes = Annotated[int, Field(ge=1, le=100)]
Neighbours = Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)]
Ttl = Annotated[int, Field(ge=0, le=MAX_TTL)]

NODES = 2


_DEFAULTS = Settings()


class Thesis:
    """Chapter 3: T-Man's neighbours, the trust solver and equation 3.7."""

    def __init__(
        self,
        training: Training,
        *,
        nodes: Nodes = NODES,
        neighbours: Neighbours = _DEFAULTS.neighbours,
        ttl: Ttl = _DEFAULTS.ttl,
        trust: Literal["thesis", "pearson", "equal"] = _DEFAULTS.trust,
    ) -> None:
        settings = {"neighbours": neighbours, "ttl": ttl, "trust": trust}
        self._training, self._cluster = training, loaded_cluster(training, nodes, settings)
        feed_homes(self._cluster)
        finish_gossip(self._cluster)

    def predict(self, users: Ints, items: Ints) -> Answers:
        return ask(self._cluster, self._training, users, items, "thesis")


class Blend:
    """The default method: biases, factors and neighbours' residuals. It also ranks."""

    def __init__(
        self,
        training: Training,
        *,
        nodes: Nodes = NODES,
        neighbours: Neighbours = _DEFAULTS.neighbours,
    ) -> None:
        settings = {"neighbours": neighbours}
        self._training, self._cluster = training, loaded_cluster(training, nodes, settings)
        self._cluster.settle()

    def predict(self, users: Ints, items: Ints) -> Answers:
        return ask(self._cluster, self._training, users, items, "blend")

    def recommend(self, users: Ints, n: int) -> Ints:
        ids = self._training.ids
        codes = {item: code for code, item in enumerate(ids.items)}
        result = np.full((len(users), n), -1)
        lists = self._cluster.recommend(ids.users.gather(users).to_list(), n)
        for row, items in zip(result, lists, strict=True):
            row[: len(items)] = [codes[item] for item in items]
        return result


def loaded_cluster(training: Training, nodes: int, changes: Mapping[str, Any]) -> MemoryCluster:
    """A cluster that holds the training ratings and links, and has done no work on them yet."""
    settings = check({**changes, "scale": training.scale})
    cluster, users = MemoryCluster(nodes, settings, training.seed), training.ids.users
    cluster.rate(training.frame().iter_rows())
    cluster.link(list(zip(*map(users.gather, training.declared.nonzero()), strict=True)))
    return cluster


def feed_homes(cluster: MemoryCluster) -> None:
    """Send the ratings to their homes and fit nothing: `thesis` has no use for `blend`'s model."""
    while any(engine.feeds.busy for engine in cluster.engines.values()):
        cluster.feed()


def finish_gossip(cluster: MemoryCluster) -> None:
    """Gossip until views are stable or `max_rounds` is reached, and trust has been inferred."""
    while any(engine.overlay.busy for engine in cluster.engines.values()):
        cluster.gossip()


def ask(
    cluster: MemoryCluster,
    training: Training,
    users: Ints,
    items: Ints,
    method: Method,
    ttl: int | None = None,
) -> Answers:
    ids = training.ids
    found = cluster.predict(ids.users.gather(users), ids.items.gather(items), method, ttl)
    rating, typical = (
        # The node's float32 can round a rating at the end of the scale to just past it.
        np.where(found.basis == NONE, np.nan, values.astype(np.float64).clip(*training.scale))
        for values in (found.rating, found.quantiles[:, 0])
    )
    return Answers(rating, typical=typical if method == "blend" else None)
