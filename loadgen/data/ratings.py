"""A checked set of ratings, with an account of where it came from."""

from dataclasses import dataclass

import polars as pl

Scale = tuple[float, float]


@dataclass(frozen=True)
class Ratings:
    frame: pl.DataFrame
    """user and item (String), rating (Float64), optionally time (Float64, seconds since 1970).

    A time is null where it is unknown. Each pair has one row, in the file position of the rating
    that was kept.
    """

    label: str
    """What reports call these ratings. It says "synthetic" if they are."""

    scale: Scale
    """The scale that every rating was checked against."""

    duplicates: int = 0
    """Rows dropped for a later rating of the same pair."""

    skipped: int = 0
    """Bad rows dropped on request."""

    reading: str = ""
    """How the file was understood, as lines to print."""

    def __len__(self) -> int:
        return self.frame.height
