"""An item's statistics and model row: kept by its home, and copied to whoever needs them."""

from dataclasses import dataclass

import numpy as np

from node import blend
from node.arrays import Bools, Ints, Keys, distinct
from node.engine.state import State
from node.engine.steps import Steps, ask
from node.ids import NOBODY, partitions_of
from node.wire.codec import Request
from node.wire.fields import Counts, KeyList, ValueRows, Values, same_length

CACHED_ITEMS = 250_000
"""Items that no own user has rated are all forgotten when there are this many."""
SPARE_ITEMS = 5_000
"""They are forgotten sooner if they outnumber the cluster's rated items twice over, and by this."""


@dataclass(frozen=True)
class ItemRows:
    items: KeyList
    models: ValueRows
    raters: Counts
    means: Values

    def __post_init__(self) -> None:
        same_length(self.items, self.models, self.raters, self.means)
        same_length(self.models.T, range(blend.ITEM_SHARED))


@dataclass(frozen=True)
class ItemFacts:
    rows: ItemRows
    """Of the items that have ratings."""
    complete: bool
    """False while the home is being rebuilt, when a missing item may still have some."""


@dataclass(frozen=True)
class Facts(Request[ItemFacts]):
    items: KeyList

    @property
    def light(self) -> bool:
        return len(self.items) <= 2_000


def item_rows(state: State, slots: Ints) -> ItemRows:
    items = state.home.items
    models = items.model[slots, : blend.ITEM_SHARED]
    return ItemRows(items.keys[slots], models, items.raters[slots], items.mean[slots])


def answer_facts(state: State, request: Facts, fed_in_full: bool) -> ItemFacts:
    state.require(request.items)
    slots = state.home.items.present(request.items)
    fitted = state.home.items.raters[slots] > 0
    return ItemFacts(item_rows(state, slots[fitted]), fed_in_full and bool(fitted.all()))


def store_item_rows(state: State, rows: ItemRows, fed: bool) -> None:
    items = state.own.items
    slots = items.find(rows.items)
    known = slots != NOBODY
    slots, models = slots[known], rows.models[known]
    items.news[slots] |= (items.model.take(slots, axis=0) != models).any(axis=1)
    items.model[slots] = models
    items.raters[slots], items.mean[slots] = rows.raters[known], rows.means[known]
    if fed:
        items.fed[slots] = items.count[slots] > 0


def cached_items_limit(state: State) -> int:
    """Copies of items that have lost their ratings, or never had any, must not pile up."""
    return min(2 * int(state.prior.items.size) + SPARE_ITEMS, CACHED_ITEMS)


def current_items(state: State, keys: Keys) -> Steps[tuple[Ints, Bools]]:
    """Slots in `own.items`, after fetching what is missing or outdated.

    Also says which items' homes did not answer. For those, any earlier copy serves.
    """
    items = state.own.items
    slots = items.find(keys)
    stale = ~items.fed[slots] & (items.revision[slots] != state.item_revisions[partitions_of(keys)])
    if not stale.any():
        return slots, stale
    wanted = distinct(keys[stale])
    revisions = state.item_revisions[partitions_of(wanted)]
    shares = dict(state.placement.split(wanted))
    with items.pinning(keys):
        replies = yield from ask({node: Facts(wanted[at]) for node, at in shares.items()})
        limit = cached_items_limit(state)
        if len(items) > limit and len(spare := items.unpinned(items.count == 0)) > limit:
            items.remove(spare)

    blank = keys[items.find(keys) == NOBODY]
    answered = np.zeros(len(wanted), bool)
    for node, reply in replies.items():
        answered[shares[node]] = True
        if reply.complete:
            blank = np.append(blank, np.setdiff1d(wanted[shares[node]], reply.rows.items, True))
    slots = items.add(blank)
    slots, blank = slots[~items.fed[slots]], blank[~items.fed[slots]]
    items.model[slots] = blend.fresh_items(blank, state.prior)[:, : blend.ITEM_SHARED]
    items.raters[slots] = 0
    for reply in replies.values():
        store_item_rows(state, reply.rows, fed=False)
    items.revision[items.find(wanted[answered])] = revisions[answered]
    stale[stale] = ~answered[wanted.searchsorted(keys[stale])]
    return items.find(keys), stale
