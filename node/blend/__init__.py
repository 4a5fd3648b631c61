"""The mathematics of method `blend`: pure functions on rows of numbers. See docs/blend.md."""

from node.blend.estimate import Estimate, estimate, residuals
from node.blend.fit import fit_items, fit_users, fresh_items, fresh_users, items_moved, users_moved
from node.blend.prior import Prior
from node.blend.rows import (
    ITEM_SHARED,
    ITEM_TOTALS,
    ITEM_WIDTH,
    USER_SHARED,
    USER_TOTALS,
    USER_WIDTH,
    item_totals,
    user_totals,
)
from node.blend.trust import DAMPING, friends_correction, residual_trust

__all__ = [
    "DAMPING",
    "ITEM_SHARED",
    "ITEM_TOTALS",
    "ITEM_WIDTH",
    "USER_SHARED",
    "USER_TOTALS",
    "USER_WIDTH",
    "Estimate",
    "Prior",
    "estimate",
    "fit_items",
    "fit_users",
    "fresh_items",
    "fresh_users",
    "friends_correction",
    "item_totals",
    "items_moved",
    "residual_trust",
    "residuals",
    "user_totals",
    "users_moved",
]
