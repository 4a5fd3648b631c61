"""Where each public data set is published, and what its files must hash to."""

from collections.abc import Mapping
from dataclasses import dataclass

from loadgen.data.ratings import Scale


@dataclass(frozen=True)
class Archive:
    url: str

    files: Mapping[str, str | None]
    """The SHA-256 of each file to extract, or None where the archive's other hashes suffice."""

    sha256: str | None = None


@dataclass(frozen=True)
class Published:
    scale: Scale
    ratings: str
    links: str | None = None
    items: str | None = None

    archives: tuple[Archive, ...] = ()
    """Empty if the set is given out by agreement only."""


_CORNAC = "https://static.preferred.ai/cornac/datasets/epinions"
_GROUPLENS = "https://files.grouplens.org/datasets/movielens"

_EPINIONS_RATINGS = "6da14f79369cf882911a271efd5f4575bc4292d0497ccf3190b6421a6d198e42"
_EPINIONS_TRUST = "7562075fdcc27d04cd1d88d592e04f4fa57e5d7043246187789d0ccc3e1985f0"
_FILMTRUST_RATINGS = "241167424e24d588e8871d68641e94ead98d5b3a4f0db01ef3181a74ad35e7a1"
_FILMTRUST_TRUST = "64573a033add72b988a0fb140fdbc0ad3464cb9821f940007aff6fda44b09603"
_100K_RATINGS = "06416e597f82b7342361e41163890c81036900f418ad91315590814211dca490"
_1M_ARCHIVE = "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20"
_SMALL_RATINGS = "aa289ca83157595d0df6aea1be6a4ded676ddc4385472e8313a8ed9805352646"
_SMALL_MOVIES = "5a5f32dd9bb3797b8e728a1b98958789d2b13f294a69fdfbc5727f8a9611aa07"

PUBLISHED = {
    "epinions": Published(
        (1.0, 5.0),
        "ratings_data.txt",
        links="trust_data.txt",
        archives=(
            Archive(f"{_CORNAC}/ratings_data.zip", {"ratings_data.txt": _EPINIONS_RATINGS}),
            Archive(f"{_CORNAC}/trust_data.zip", {"trust_data.txt": _EPINIONS_TRUST}),
        ),
    ),
    "filmtrust": Published(
        (0.5, 4.0),
        "ratings.txt",
        links="trust.txt",
        archives=(
            Archive(
                "https://guoguibing.github.io/librec/datasets/filmtrust.zip",
                {"ratings.txt": _FILMTRUST_RATINGS, "trust.txt": _FILMTRUST_TRUST},
            ),
        ),
    ),
    "ml-100k": Published(
        (1.0, 5.0),
        "u.data",
        items="u.item",
        archives=(Archive(f"{_GROUPLENS}/ml-100k.zip", {"u.data": _100K_RATINGS, "u.item": None}),),
    ),
    "ml-1m": Published(
        (1.0, 5.0),
        "ratings.dat",
        items="movies.dat",
        archives=(
            Archive(
                f"{_GROUPLENS}/ml-1m.zip", {"ratings.dat": None, "movies.dat": None}, _1M_ARCHIVE
            ),
        ),
    ),
    "ml-latest-small": Published(
        (0.5, 5.0),
        "ratings.csv",
        items="movies.csv",
        archives=(
            Archive(
                f"{_GROUPLENS}/ml-latest-small.zip",
                {"ratings.csv": _SMALL_RATINGS, "movies.csv": _SMALL_MOVIES},
            ),
        ),
    ),
    "yahoo-r3": Published((1.0, 5.0), "ydata-ymusic-rating-study-v1_0-train.txt"),
}
