"""TidalTrust (Golbeck): only the nearest raters count, and only the strongest paths to them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from loadgen.methods.interface import Answers, Training
from loadgen.methods.links import graded_links, hops
from loadgen.methods.sparse import BLOCK_CELLS, Block, expand, ratio, weighted_means
from node.arrays import Bools, Floats, Ints
from node.arrays.ragged import chunks


class TidalTrust:
    """p(u, i) = Σ t(u, v) · r(v, i) / Σ t(u, v), over the raters v at the least distance from u.

    `graded` gives links the strengths of equation 2.25; otherwise each has strength 1.
    """

    def __init__(self, training: Training, *, graded: bool = False) -> None:
        self._training, self._graded = training, graded
        self._incoming = (graded_links(training) if graded else training.links).T.tocsr()

    def predict(self, users: Ints, items: Ints) -> Answers:
        rating = weighted_means(users, items, self._training.by_item, self._weigh)
        return Answers(np.clip(rating, *self._training.scale))

    def _weigh(self, block: Block) -> Floats:
        distances = hops(self._incoming, block.keys)
        distance = distances[block.key, block.column]
        least = np.full(len(block.queries), distances.shape[1], distance.dtype)
        np.minimum.at(least, block.query[distance > 0], distance[distance > 0])
        nearest = np.flatnonzero(distance == least[block.query])
        weights = np.zeros(len(distance))
        weights[nearest] = 1  # equation 2.23 takes means of strengths, so equal links give 1
        if self._graded:
            # Chunks are sized for the worst case, in which one pair's paths use every link. That is
            # rare, so the budget is generous.
            for part in chunks(np.full(len(nearest), self._incoming.nnz), 100 * BLOCK_CELLS):
                some = nearest[part]
                weights[some] = tidal_trust(
                    self._incoming, distances, block.key[some], block.column[some]
                )
        return weights


@dataclass(frozen=True)
class _Layer:
    """The links that lie on shortest paths, a given number of steps before the sinks."""

    pair: Ints
    """(users,): the (source, sink) pair of each user that these links leave from."""

    is_source: Bools
    start: Ints
    """(links,): a position among this layer's users."""

    end: Ints
    """(links,): a position among the users of the layer that is one step nearer to the sinks."""

    strength: Floats


def tidal_trust(incoming: csr_array, distances: Ints, rows: Ints, sinks: Ints) -> Floats:
    """The trust of the source of `distances[rows[k]]` in `sinks[k]`, which it must reach.

        t(i, s) = Σ t(i, j) · t(j, s) / Σ t(i, j), over i's links with t(i, j) ≥ max

    This is the sound form of equation 2.23. Only shortest paths count; a path is as strong as its
    weakest link, and `max` is the strength of the strongest. A direct link to s stands as it is.
    """
    layers = _shortest_paths(incoming, distances, rows, sinks)
    threshold, widest = np.zeros(len(sinks)), np.full(len(sinks), np.inf)
    for layer in layers:
        through = np.minimum(layer.strength, widest[layer.end])
        widest = np.zeros(len(layer.pair))
        np.maximum.at(widest, layer.start, through)
        threshold[layer.pair[layer.is_source]] = widest[layer.is_source]
    result = np.zeros(len(sinks))
    trust: Floats = np.bincount(layers[0].start, layers[0].strength).astype(np.float64)
    for back, layer in enumerate(layers):
        if back:
            onward = trust[layer.end]
            strong = (layer.strength >= threshold[layer.pair[layer.start]]) & (onward > 0)
            weight = layer.strength * strong
            trust = ratio(
                np.bincount(layer.start, weight * onward), np.bincount(layer.start, weight), 0
            )
        result[layer.pair[layer.is_source]] = trust[layer.is_source]
    return result


def _shortest_paths(incoming: csr_array, distances: Ints, rows: Ints, sinks: Ints) -> list[_Layer]:
    """Walk back from the sinks until every source is met."""
    width = incoming.shape[0]
    pair, user, distance = np.arange(len(sinks)), sinks, distances[rows, sinks]
    layers = []
    for back in range(1, distance.max() + 1):
        end, link = expand(incoming, user)
        before, of_pair = incoming.indices[link], pair[end]
        on_path = distances[rows[of_pair], before] == distance[of_pair] - back
        on_path &= distance[of_pair] >= back
        names, start = np.unique((of_pair * width + before)[on_path], return_inverse=True)
        pair, user = np.divmod(names, width)
        strength = incoming.data[link[on_path]]
        layers.append(_Layer(pair, distance[pair] == back, start, end[on_path], strength))
    return layers
