"""Times as callers give them, turned into the Unix seconds that the API takes."""

from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Real

from trustmesh.errors import BadArgument


def seconds_of(time: object, prefix: str = "") -> float:
    """A time without a zone is in UTC, so that it means the same on every machine."""
    if isinstance(time, Real) and not isinstance(time, bool):
        return float(time)
    if isinstance(time, str | date):
        with suppress(ValueError):
            moment = time if isinstance(time, datetime) else datetime.fromisoformat(str(time))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise BadArgument(f"{prefix}{time!r} is not a valid time")
