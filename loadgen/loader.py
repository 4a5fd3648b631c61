"""Reaching a cluster, and sending it data."""

from http import HTTPStatus

import polars as pl

from loadgen.display import Stage
from loadgen.errors import UserError
from node.arrays.keys import keys_of, partitions_of
from trustmesh import (
    Client,
    Error,
    NotSettled,
    Refused,
    Status,
    Unauthorised,
    Unavailable,
    Unreachable,
)

_PROBE_SECONDS = 30.0
_COUNT_SECONDS = 120.0


class NoCluster(UserError):
    """Nothing answers at an address, or something else does."""

    def __init__(self, cause: str, advice: str = "check --cluster") -> None:
        super().__init__(f"{cause}; {advice}")
        self.cause = cause


def connect(url: str) -> tuple[Client, Status]:
    """A client of the cluster at `url`, and its status. A wrong address fails at once."""
    client = Client(url)
    try:
        with Client(url, retries=0, timeout=_PROBE_SECONDS) as probe:
            status = probe.status()
    except Unavailable:
        status = client.status()
    except Unreachable as error:
        raise NoCluster(
            str(error), "start a cluster with `loadgen up`, or give --cluster"
        ) from None
    except Unauthorised as error:
        if error.status == HTTPStatus.FORBIDDEN:
            # Every key may read the status, so the cause is not a weak key.
            raise NoCluster(f"{client.url} refuses the call: {error}") from None
        raise NoCluster(
            f"{client.url} wants one of its keys",
            "set TRUSTMESH_API_KEY (for `loadgen status`, TRUSTMESH_READ_KEY is enough)",
        ) from None
    except Refused as error:
        raise NoCluster(f"{client.url} does not answer as a trustmesh cluster: {error}") from None
    except Error as error:
        raise NoCluster(str(error)) from None
    return client, status


def counted(client: Client, status: Status) -> Status:
    """A status that shows whether there are ratings. A cluster that is starting cannot say yet."""
    if _is_counted(status):
        return status
    with Stage("Waiting for the cluster's nodes") as stage:
        try:
            return client.wait_until(
                _is_counted, _COUNT_SECONDS, progress=lambda now: stage.note(f"{now.nodes} running")
            )
        except NotSettled:
            raise UserError(
                f"cannot tell what {client.url} holds, because nodes are missing or "
                "catching up; `loadgen status` shows which"
            ) from None


def _is_counted(status: Status) -> bool:
    return bool(status.ratings or status.complete or status.empty)


def send(
    client: Client,
    ratings: pl.DataFrame | None,
    links: pl.DataFrame | None = None,
    items: pl.DataFrame | None = None,
    events: pl.DataFrame | None = None,
) -> dict[str, int]:
    """Store what is given, with progress, and count each kind. Repeating it changes nothing."""
    stored = {}
    if ratings is not None and "time" not in ratings.columns:
        # Without a null time, a rating would get the time of its arrival.
        ratings = ratings.with_columns(time=pl.lit(None, pl.Float64))
    for kind, rows, add in (
        ("items", items, client.add_items),
        ("links", links, client.add_links),
        ("events", events, client.add_events),
        ("ratings", ratings, client.add_ratings),
    ):
        if rows is not None:
            with Stage(f"Loading {kind}", rows.height) as stage:
                ordered = rows if kind == "items" else by_partition(rows)
                stored[kind] = add(ordered, progress=stage.advance)
    return stored


def by_partition(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort rows in storage order: by partition, user, and item or friend. The sort is stable.

    A batch then costs a few commits, not one for each partition, and a profile is built once.
    """

    def ranks(ids: pl.Series, order: pl.Series) -> pl.Series:
        return ids.cast(pl.Enum(order)).to_physical().cast(pl.UInt64)

    users, keys = rows["user"], rows["item" if "item" in rows.columns else "friend"]
    names = users.unique().sort()
    names = names.gather(partitions_of(keys_of(names)).argsort(kind="stable"))
    order = ranks(users, names) * 2**32 + ranks(keys, keys.unique().sort())
    return rows.sort(order, maintain_order=True)
