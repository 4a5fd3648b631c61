"""The mathematics of method `blend`: pure functions on rows of numbers. See docs/blend.md."""

from node.model.blend.estimate import Estimate, estimate, residuals
from node.model.blend.fit import (
    fit_items,
    fit_users,
    initial_items,
    initial_users,
    items_moved,
    users_moved,
)
from node.model.blend.prior import Prior
from node.model.blend.rows import (
    ITEM_SHARED,
    ITEM_TOTALS,
    ITEM_WIDTH,
    USER_SHARED,
    USER_TOTALS,
    USER_WIDTH,
    item_totals,
    user_totals,
)
from node.model.blend.trust import DAMPING, friends_correction, residual_trust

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
    "friends_correction",
    "initial_items",
    "initial_users",
    "item_totals",
    "items_moved",
    "residual_trust",
    "residuals",
    "user_totals",
    "users_moved",
]
