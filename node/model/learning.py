"""Learning the `blend` model: owners fit users, and homes fit items.

A row is refitted when its ratings change or its counterparts move, and is sent to its readers when
it has moved enough. So an ordinary write costs what it touches, no node waits for another, and a
settled cluster sends nothing. Only a bulk fit goes in steps, which the `Aggregator` paces.
"""

from typing import NamedTuple

import numpy as np

from node.arrays import Bools
from node.arrays.keys import partitions_of
from node.arrays.ragged import distinct
from node.model.aggregator import PERIOD, Aggregator, tolerance_after
from node.model.item_copies import FoundItemRows, GetItemRows
from node.model.item_model import ItemModel
from node.model.shared_prior import PriorUpdate, SharedPrior, Side, Totals, TotalsReport
from node.model.user_model import UserModel
from node.shard.items import ItemShard
from node.shard.outbox import Outbox, Topic
from node.shard.ownership import Ownership
from node.shard.users import UserShard
from node.wire.steps import Steps

BULK_SHARE, BULK_EDITS = 0.05, 200
"""New ratings wait for a bulk fit if they are this share of a node's. They must also be so many,
or else half of them."""
_REPORT_SHARE = 0.01
"""Totals are reported ahead of their period when this share of a node's ratings has changed."""
_REPORT_ROWS_SHARE, _REPORT_ROWS = 0.25, 50
"""The same for a share of its rows, if they are at least so many."""
_LONG_FIT = 40
"""A bulk fit can last as long as ratings keep coming. After every so many steps, residuals are
published and a rebuild counts as finished."""


class _Reported(NamedTuple):
    """A node's state when it last reported its totals."""

    served: Bools
    edits: int
    stored: int
    bulk: bool


class Learning:
    def __init__(
        self,
        ownership: Ownership,
        users: UserShard,
        items: ItemShard,
        outbox: Outbox,
        random: np.random.Generator,
    ) -> None:
        self.prior = SharedPrior(ownership.settings.scale)
        self.users = UserModel(ownership, users, self.prior, outbox)
        self.items = ItemModel(items, self.prior, outbox)
        self.aggregator = Aggregator(ownership, self.prior, outbox, random)
        self.rebuilding = False
        """Whether stored ratings were loaded without a checkpoint, and have yet to be fitted."""
        self.rebuilds = 0
        """How many rebuilds have begun, on any node."""
        self._rebuilding_nodes: set[str] = set()
        """As their feeds say. A rebuild here is over once this node's feed to itself says so."""
        self.steps = 0
        """The steps of bulk fits so far."""
        self.passes = 0
        """Passes since the last new rating. After many the tolerance grows, so learning ends."""
        self._ownership = ownership
        self._user_shard, self._item_shard = users, items
        self._outbox = outbox
        self._aggregator_node: str | None = None
        self._update: PriorUpdate | None = None
        self._done = self._sent = 0
        """The version of the last update that was carried out, and what its step moved."""
        self._marks: dict[str, int] | None = None
        """What must be delivered before that step is reported."""
        self._must_report = True
        self._reported_at = self._heard_at = -np.inf
        self._reported = _Reported(ownership.served, 0, 0, False)
        self._rebuild_steps = self._fitted_edits = self._seen_edits = 0

    @property
    def busy(self) -> bool:
        if not self._ownership.placement.owners:
            return False
        waiting = self.in_bulk_fit or self.rebuilding or not self.prior.known or self._report_due
        adding = self._aggregator_node == self._ownership.me and self.aggregator.busy
        return waiting or adding or self._item_shard.busy or self.users.busy or self.items.busy

    @property
    def provisional(self) -> bool:
        """Whether the rows here may rest on others that are being rebuilt, on any node."""
        return self.rebuilding_anywhere or not self.prior.known

    @property
    def rebuilding_anywhere(self) -> bool:
        return self.rebuilding or bool(self._rebuilding_nodes)

    @property
    def in_bulk_fit(self) -> bool:
        return bool(self._update and self._update.step) or self.has_bulk

    @property
    def has_bulk(self) -> bool:
        """Whether so many ratings are unfitted that they wait for a bulk fit."""
        new, shard = self._user_shard.edits - self._fitted_edits, self._user_shard
        ratings = shard.users.length.sum()
        many = new > 0 and new >= max(BULK_SHARE * ratings, min(BULK_EDITS, ratings / 2))
        return bool(many) or (self.rebuilding and self._rebuild_steps < 2)

    @property
    def _edits(self) -> int:
        return self._user_shard.edits + self._item_shard.edits

    @property
    def _stored(self) -> int:
        return self.users.rows.stored + self.items.rows.stored

    @property
    def _last_report_is_void(self) -> bool:
        """The aggregator counts only a report of just the partitions that the node owns."""
        return self._must_report or bool((self._reported.served != self._ownership.served).any())

    @property
    def _report_due(self) -> bool:
        users, items = self._user_shard.users, self._item_shard.items
        _, edits, stored, bulk = self._reported
        if self._last_report_is_void or self.has_bulk > bulk:
            return True
        rows = max(_REPORT_ROWS_SHARE * (len(users) + len(items)), _REPORT_ROWS)
        ratings = users.length.sum() + items.count.sum()
        return bool(self._stored - stored >= rows or self._edits - edits > _REPORT_SHARE * ratings)

    def start_empty(self) -> None:
        """The cluster is new, so the prior of no ratings is the right one."""
        self.prior.known = True

    def rebuild(self) -> None:
        self.rebuilding, self._rebuild_steps = True, 0
        self.rebuilds += 1

    def get_item_rows(self, request: GetItemRows) -> FoundItemRows:
        self._ownership.require(request.items)
        partitions = distinct(partitions_of(request.items))
        self._item_shard.item_readers.subscribe(request.reader, partitions)
        return FoundItemRows(self.items.item_rows(request.items), self.rebuilding)

    def take_update(self, node: str, update: PriorUpdate) -> None:
        if node != self._aggregator_node or (
            self._update and update.version == self._update.version
        ):
            return
        self._update, self._marks, self._heard_at = update, None, np.inf
        self.prior.set(update.totals, is_anchor=update.everything)
        if update.everything:
            self.users.outdate_all()
            self.items.outdate_all()
        if not update.step:
            self._done, self._sent = update.version, 0
        self._reported = self._reported._replace(bulk=False)

    def restart_with(self, node: str) -> None:
        """That node has forgotten what this one told it, or has gone."""
        self.aggregator.forget(node)
        self._rebuilding_nodes.discard(node)
        self.report_again_to(node)

    def report_again_to(self, node: str) -> None:
        self._must_report |= node == self._aggregator_node

    def note_rebuilding(self, node: str, rebuilding: bool) -> None:
        if rebuilding:
            self.rebuilds += node not in self._rebuilding_nodes
            self._rebuilding_nodes.add(node)
        else:
            self._rebuilding_nodes.discard(node)

    def follow_passes(self, passes: int) -> None:
        """Rows have come that were moved by a newer rating than any that this node has seen."""
        self.passes = min(self.passes, passes)

    def report(self) -> TotalsReport:
        served = self._ownership.served
        totals = Totals(self.users.rows.totals(served), self.items.rows.totals(served))
        return TotalsReport(served, totals, self._done, self._sent, self.has_bulk, self._edits)

    def tick(self, now: float, synchronised: bool) -> Steps[None]:
        """`synchronised` says that all ratings of the items homed here have come."""
        self._choose_aggregator(now)
        update = self._update
        if update and update.step and update.version != self._done:
            yield from self._step(update.version, update.step, synchronised)
        elif not self.in_bulk_fit and self.prior.known:
            yield from self._fit_changes()
        if update and self._rebuild_steps >= (_LONG_FIT if update.step else 2):
            yield from self.users.publish_residuals()
            self.rebuilding, self._rebuild_steps = False, 0
        self._report_if_due(now, synchronised)
        if self._aggregator_node == self._ownership.me:
            self.aggregator.tick(now)

    def _choose_aggregator(self, now: float) -> None:
        owners = self._ownership.placement.owners
        aggregator = next(
            (node for node in owners if not self._outbox.is_straggler(node, now)), None
        )
        if aggregator != self._aggregator_node:
            self._aggregator_node, self._must_report = aggregator, True
            self.aggregator.resign()

    def _tolerance(self) -> float:
        self.passes = self.passes + 1 if self._edits == self._seen_edits else 0
        self._seen_edits = self._edits
        return tolerance_after(self.passes)

    def _step(self, version: int, side: Side, synchronised: bool) -> Steps[None]:
        if side == "users":
            self._fitted_edits = self._user_shard.edits
        sent = yield from (self.users if side == "users" else self.items).fit(self._tolerance())
        self.steps += 1
        self._rebuild_steps += self.rebuilding and synchronised
        if not self.steps % _LONG_FIT:
            yield from self.users.publish_residuals()
        self._done, self._sent, self._marks = version, sent, self._outbox.marks()
        self._must_report = True

    def _fit_changes(self) -> Steps[None]:
        self._fitted_edits = self._user_shard.edits
        if self.users.busy or self.items.busy or self._item_shard.busy:
            tolerance = self._tolerance()
            yield from self.users.fit(tolerance)
            yield from self.items.fit(tolerance)
            yield from self.users.publish_residuals()

    def _report_if_due(self, now: float, synchronised: bool) -> None:
        outbox, update = self._outbox, self._update
        self._heard_at = min(self._heard_at, now)
        if self._aggregator_node is None or (
            self._marks and not outbox.has_delivered(self._marks, now)
        ):
            return
        if self.in_bulk_fit and now - max(self._heard_at, self._reported_at) > outbox.patience:
            # Only an unanswered message would show that the aggregator has gone silent.
            outbox.put(Topic.HELLO, self._aggregator_node)
            self._heard_at = now
        if update and update.step:
            due = self._last_report_is_void and self._done == update.version
        else:
            late = self._stored != self._reported.stored and now - self._reported_at > PERIOD
            due = (late or self._report_due) and (synchronised or not self.rebuilding)
        if due:
            outbox.put(Topic.TOTALS, self._aggregator_node)
            served = self._ownership.served
            self._reported = _Reported(served, self._edits, self._stored, self.has_bulk)
            self._must_report, self._marks, self._reported_at = False, None, now
