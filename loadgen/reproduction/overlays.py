"""Grow one overlay in the in-memory cluster, and measure it under each trust metric."""

from collections.abc import Callable

import numpy as np

from loadgen.evaluation.metrics import overlay_quality
from loadgen.methods.inmemory import NODES, ask, feed_homes, loaded_cluster
from loadgen.methods.odonovan import THRESHOLD
from loadgen.reproduction.experiment import RANGES, USUAL_RANGE, Fold, Row
from node.arrays import Floats, Keys
from node.arrays.keys import NOBODY, keys_of
from node.neighbours.exact import exact_neighbours
from node.neighbours.inference import infer_trust
from node.neighbours.trust.solver import HIGHEST, LOWEST
from node.query.inspection import BRACKETS

TRUSTS = ("thesis", "pearson", "odonovan")
QUALITY_SAMPLE = 200
"""Users whose neighbourhoods are compared with the exact ones."""


def sweep(fold: Fold, distance: str, neighbours: int, progress: Callable[[int], None]) -> list[Row]:
    """Grow one overlay, and measure it.

    The last round is measured at every search range if the distance is the thesis's. At the default
    neighbourhood size, earlier checkpoints are measured too, at the default range.
    """
    experiment = fold.experiment
    overlay = GrowingOverlay(fold, distance, neighbours)
    usual = neighbours == experiment.neighbours
    rows = []
    for rounds in experiment.checkpoints if usual else [experiment.rounds]:
        overlay.gossip_until(rounds, progress)
        final = rounds == experiment.rounds and distance == "thesis"
        point = {"distance": distance, "neighbours": neighbours, "rounds": rounds}
        quality = overlay.quality()
        for trust in TRUSTS if final else TRUSTS[:2]:
            overlay.use_trust(trust)
            for ttl in RANGES if final else [USUAL_RANGE]:
                scores = fold.score(overlay.predict(ttl)) | {"overlay_quality": quality}
                rows.append({**point, "trust": trust, "ttl": ttl, **scores})
            if final and usual and trust == "thesis":
                rows += [{**point, "trust": trust, **row} for row in overlay.histogram()]
    return rows


class GrowingOverlay:
    """A node infers trust only once views are stable. Here it is inferred at any round."""

    def __init__(self, fold: Fold, distance: str, neighbours: int) -> None:
        training = self._training = fold.training
        settings = fold.experiment.settings(distance, neighbours)
        self._fold, self._rounds = fold, 0
        self.cluster = loaded_cluster(training, NODES, settings)
        feed_homes(self.cluster)
        self._sample = fold.users[training.profile_sizes[fold.users] > 0][:QUALITY_SAMPLE]
        _, self._exact = exact_neighbours(
            training.ratings, self._sample, neighbours, distance, training.scale
        )

    def gossip_until(self, rounds: int, progress: Callable[[int], None]) -> None:
        while self._rounds < rounds:
            self.cluster.gossip()
            self._rounds += 1
            progress(self._rounds)

    def use_trust(self, trust: str) -> None:
        for node, engine in self.cluster.engines.items():
            cache, neighbourhoods = engine.overlay.cache, engine.overlay.neighbourhoods
            if trust == "odonovan":
                trusts = self._odonovan(cache.users.keys)[neighbourhoods.members]
                neighbourhoods.trust[:] = np.where(neighbourhoods.members == NOBODY, 0, trusts)
            else:
                settings = self.cluster.settings.model_copy(update={"trust": trust})
                self.cluster.run(
                    node,
                    infer_trust(
                        cache, neighbourhoods, np.flatnonzero(neighbourhoods.used), settings
                    ),
                )

    def predict(self, ttl: int) -> Floats:
        fold = self._fold
        return ask(self.cluster, self._training, fold.users, fold.items, "thesis", ttl).rating

    def quality(self) -> float | None:
        found = [
            max(neighbour.similarity, 0)
            for user in self._training.ids.users.gather(self._sample)
            for neighbour in self.cluster.neighbours(user).neighbours
        ]
        return overlay_quality(np.array(found), self._exact)

    def histogram(self) -> list[Row]:
        """The share of all trusts in each bracket, which is named by its lower end."""
        tables = [engine.overlay.neighbourhoods for engine in self.cluster.engines.values()]
        trusts = np.concatenate(
            [neighbourhoods.trust[neighbourhoods.members != NOBODY] for neighbourhoods in tables]
        )
        counts, edges = np.histogram(trusts.clip(LOWEST, HIGHEST), BRACKETS, (LOWEST, HIGHEST))
        return [
            {"bracket": round(float(edge), 1), "share": int(count) / max(len(trusts), 1)}
            for edge, count in zip(edges, counts, strict=False)
        ]

    def _odonovan(self, keys: Keys) -> Floats:
        """Profile-level trust with its filter. It is global, so no node could work it out."""
        profile = self._fold.odonovan.profile
        known = keys_of(self._training.ids.users).tolist()
        trusts = dict(zip(known, profile * (profile > THRESHOLD), strict=True))
        return np.array([trusts.get(key, 0.0) for key in keys.tolist()])
