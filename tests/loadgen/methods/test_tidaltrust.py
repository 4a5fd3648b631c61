import numpy as np
from hypothesis import given
from pytest import approx

from loadgen.methods.links import hops
from loadgen.methods.tidaltrust import TidalTrust, tidal_trust
from tests.support.methods import USERS, any_strengths, predicted, training, with_strengths

EMPTY = training({"a": {"t": 1}})


def trusts(strengths):
    """{source + sink: trust}, for every sink that a source reaches."""
    incoming = with_strengths(EMPTY, strengths).links.T.tocsr()
    distances = hops(incoming, np.arange(len(USERS)))
    rows, sinks = np.nonzero(distances > 0)
    found = tidal_trust(incoming, distances, rows, sinks)
    return {USERS[r] + USERS[s]: t for r, s, t in zip(rows, sinks, found, strict=True)}


def test_worked_example_of_trust():
    # The shortest paths to e have strengths 0.6, 0.7 and 0.4, so the link to d falls under `max`.
    short = {"ab": 0.9, "be": 0.6, "ac": 0.8, "ce": 0.7, "ad": 0.4, "de": 1.0}
    longer = {"af": 1.0, "fg": 1.0, "ge": 1.0}
    assert trusts(short | longer)["ae"] == approx((0.9 * 0.6 + 0.8 * 0.7) / (0.9 + 0.8))


def test_only_the_nearest_raters_count():
    data = training({"c": {"t": 5}, "d": {"t": 2}, "e": {"t": 1}, "f": {"x": 1}}, "ab bc bd de fa")
    assert predicted(TidalTrust(data), data, "at") == approx(3.5)
    assert predicted(TidalTrust(data), data, "ax") is None


def test_graded_links_weigh_the_raters():
    data = training({"a": {"x": 5}, "b": {"x": 5, "t": 4}, "c": {"x": 2, "t": 1}}, "ab ac")
    assert predicted(TidalTrust(data, graded=True), data, "at") == approx((4 + 0.4 * 1) / 1.4)


def by_recursion(strengths, source, sink):
    paths = [source]
    while not any(path[-1] == sink for path in paths):
        paths = [p + f for p in paths for f in USERS if p[-1] + f in strengths and f not in p]
    steps = [[p[k : k + 2] for k in range(len(p) - 1)] for p in paths if p[-1] == sink]
    threshold = max(min(strengths[link] for link in path) for path in steps)
    usable = {link for path in steps for link in path}

    def trust(user):
        if user + sink in usable:
            return strengths[user + sink]
        strong = [link for link in usable if link[0] == user and strengths[link] >= threshold]
        heard = [(t, strengths[link]) for link in strong if (t := trust(link[1]))]
        return sum(t * w for t, w in heard) / sum(w for _, w in heard) if heard else None

    return trust(source)


@given(any_strengths)
def test_trust_is_that_of_the_recursive_definition(strengths):
    found = trusts(strengths)
    assert found == approx({pair: by_recursion(strengths, *pair) for pair in found})
