"""Adds up the nodes' totals into a versioned prior, and paces the steps of a bulk fit.

Every node has one. It acts when the others report to it, which they do to the first owner that
answers them. It keeps nothing that the next one could not gather again, and it fits no row.

The embeddings come from a subspace iteration, which diverges unless each side is whitened by the
totals of the same step. So a bulk fit goes in steps, users and items in turn. A step waits for the
nodes' reports, but only once for a straggler's.
"""

from dataclasses import replace

import numpy as np

from node.model.shared_prior import PriorUpdate, SharedPrior, Side, Totals, TotalsReport
from node.shard.outbox import Outbox, Topic
from node.shard.ownership import Ownership

PERIOD = 120.0
"""Seconds after which even slight changes are reported, and sent out as a prior."""
_NOTABLE = 0.2
"""A prior is sent out sooner if it has moved by this share of what outdates every row."""
_TAIL_SHARE, _TAIL_STEPS = 0.02, 20
"""Steps go on while the rows behind this share of the ratings move, up to so many more."""
STEPS_AT_FULL_PRECISION = 60


def tolerance_after(steps: int) -> float:
    """The tolerance grows after many steps without a new rating, so that learning always ends."""
    return 1.1 ** min(max(steps - STEPS_AT_FULL_PRECISION, 0), 500)


class Aggregator:
    def __init__(
        self, ownership: Ownership, prior: SharedPrior, outbox: Outbox, random: np.random.Generator
    ) -> None:
        self.update: PriorUpdate | None = None
        self._ownership = ownership
        self._prior = prior
        self._outbox = outbox
        self._random = random
        self._reports: dict[str, TotalsReport] = {}
        self._news = self._unsent = False
        self._stragglers: set[str] = set()
        self._waiting_since: float | None = None
        self._majority_at: float | None = None
        self._sent_at = -np.inf
        self._steps_since_full = self._steps_since_rating = self._edits = 0

    @property
    def busy(self) -> bool:
        return self._news or self._stepping

    @property
    def _stepping(self) -> bool:
        return bool(self.update and self.update.step)

    def take(self, node: str, report: TotalsReport) -> None:
        self._reports[node], self._news = report, True
        if self.update and report.version != self.update.version:
            self._outbox.put(Topic.PRIOR, node)

    def forget(self, node: str) -> None:
        self._reports.pop(node, None)

    def resign(self) -> None:
        """Another node adds up now. The reports stay, for nodes that take this one to do so."""
        self.update, self._news, self._unsent = None, bool(self._reports), False

    def tick(self, now: float) -> None:
        if self.busy or (self._unsent and now - self._sent_at > PERIOD):
            placement = self._ownership.placement
            reports = {
                node: report
                for node, report in self._reports.items()
                if not (report.partitions & ~placement.owned_by(node)).any()
            }
            if self._has_enough(reports, now):
                self._decide(list(reports.values()), now)

    def _has_enough(self, reports: dict[str, TotalsReport], now: float) -> bool:
        placement, update = self._ownership.placement, self.update
        owners = set(placement.owners)
        current = {
            node
            for node in owners & reports.keys()
            if (reports[node].partitions == placement.owned_by(node)).all()
            and (not update or not update.step or reports[node].version == update.version)
        }
        began = self._waiting_since = now if self._waiting_since is None else self._waiting_since
        if not current or 2 * len(current) < len(owners):
            return False
        majority = self._majority_at = now if self._majority_at is None else self._majority_at
        if owners - current - self._stragglers:
            allowed = self._outbox.patience + (majority - began if self._stepping else 0)
            if now - majority <= allowed:
                return False
        self._stragglers, self._waiting_since, self._majority_at = owners - current, None, None
        return True

    def _decide(self, reports: list[TotalsReport], now: float) -> None:
        # Ids are spread evenly, so the partitions that were reported stand for the others.
        weight = 1 / sum(report.partitions for report in reports).mean()  # type: ignore[union-attr]
        totals = Totals(
            weight * np.sum([report.totals.users for report in reports], axis=0),
            weight * np.sum([report.totals.items for report in reports], axis=0),
        )
        prior, last = totals.prior(self._ownership.settings.scale), self._prior.value
        edits, before = sum(report.edits for report in reports), self._edits
        self._steps_since_rating = self._steps_since_rating + 1 if edits == before else 0
        self._edits = edits
        everything = prior.moved(self._prior.anchor) > tolerance_after(self._steps_since_rating)
        full = everything or any(report.bulk for report in reports)
        self._steps_since_full = 0 if full else self._steps_since_full + 1
        moving = sum(report.sent for report in reports) > _TAIL_SHARE * prior.count
        tail = self._steps_since_full == 1 or (moving and self._steps_since_full <= _TAIL_STEPS)
        step: Side | None = None
        if full or (self._stepping and tail):
            step = "items" if self.update and self.update.step == "users" else "users"
        self._reports = {
            node: replace(it, sent=0, bulk=False) for node, it in self._reports.items()
        }
        slight = prior.moved(last) < _NOTABLE and now - self._sent_at <= PERIOD
        self._news = False
        self._unsent = bool(slight and self.update and not (step or self._stepping))
        if not self._unsent:
            self.update = PriorUpdate(
                int(self._random.integers(1, 2**62)), totals, step, everything
            )
            self._sent_at = now
            self._outbox.put_for_all(Topic.PRIOR)
